// SPDX-License-Identifier: MIT
/* The host's side of a guest's life: its streams, its signals and its verdict. */
#include "vm/vm.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/exit_status.h"
#include "vm/channel.h"
#include "vm/console.h"
#include "vm/machine.h"
#include "vm/qemu.h"

/* How long a command has to finish its files once it has been asked to end. */
#define GRACE_SECONDS 10

/* How long --accel auto waits for KVM. Emulation would have booted by then. */
#define KVM_BOOT_SECONDS 15

struct guest {
	struct qemu qemu;
	struct images images;
	struct console console;
	struct share shares[SHARE_COUNT];
	char *directory;
	char *const *environment; /* or NULL */
	char *missing_library; /* as its loader has said */
	char *const *command;
	int boot_timer; /* or -1 */
	bool kvm_failed, started, wants_input, signalled, output_failed;
	bool output_closed[STDERR_FILENO + 1];
	int status; /* -1 until the command ends */
	struct message message;
};

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGALRM };
static volatile sig_atomic_t stop_signal, abandoned, qemu_pid;

/* The first signal is for the command. The second, or the end of its grace, ends the guest. */
static void on_stop_signal(int number)
{
	if (!stop_signal) {
		stop_signal = number;
		alarm(GRACE_SECONDS);
	} else if (qemu_pid) {
		abandoned = true;
		kill(qemu_pid, SIGKILL);
	}
}

static void take_signals(uint64_t timeout_ms)
{
	struct sigaction action = { .sa_handler = on_stop_signal }, before;
	struct itimerval timer = { .it_value = { (time_t)(timeout_ms / 1000),
						 (suseconds_t)(timeout_ms % 1000 * 1000) } };

	sigfillset(&action.sa_mask);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++) {
		sigaction(stop_signals[i], NULL, &before);
		/* nohup, and a shell's "&", mean it. */
		if (before.sa_handler != SIG_IGN || stop_signals[i] == SIGALRM)
			sigaction(stop_signals[i], &action, NULL);
	}
	signal(SIGPIPE, SIG_IGN);
	/* In the background, the terminal then reads as empty instead of stopping us. */
	signal(SIGTTIN, SIG_IGN);
	setitimer(ITIMER_REAL, &timer, NULL);
}

/* A failure shows soon enough, as the end of the channel. */
static void send_text(struct guest *guest, enum message_type type, uint32_t value, const char *text)
{
	channel_send(guest->qemu.channel, type, value, text, strlen(text));
}

static void start_command(struct guest *guest)
{
	for (const struct share *share = guest->shares; share < guest->shares + SHARE_COUNT;
	     share++) {
		if (!share->path)
			continue;
		send_text(guest, MESSAGE_SHARE, share->writable, share->tag);
		if (!strcmp(share->tag, SHARE_SYSROOT))
			send_text(guest, MESSAGE_BIND, 0, "/");
		else if (share >= guest->shares + OWN_SHARES)
			send_text(guest, MESSAGE_BIND, 0, share->path);
	}
	for (char *const *variable = guest->environment; variable && *variable; variable++)
		send_text(guest, MESSAGE_VARIABLE, 0, *variable);
	for (char *const *argument = guest->command; *argument; argument++)
		send_text(guest, MESSAGE_ARGUMENT, 0, *argument);
	send_text(guest, MESSAGE_START, 0, guest->directory);
	guest->started = true;
	if (guest->kvm_failed)
		report_warning(
			"the guest did not start under KVM, so it is emulated; --accel tcg saves the attempt, and --accel kvm shows the cause");
}

static void pass_input(struct guest *guest)
{
	ssize_t count = read(STDIN_FILENO, guest->message.data, STREAM_CHUNK);

	if (count < 0 && (errno == EINTR || errno == EAGAIN))
		return;
	channel_send(guest->qemu.channel, MESSAGE_INPUT, 0, guest->message.data,
		     count < 0 ? 0 : count);
	guest->wants_input = false;
}

/* As the loaders of glibc, musl and bionic say it. */
static void note_missing_library(struct guest *guest, const char *text)
{
	static const char *const leads[] = { "error while loading shared libraries: ",
					     "Error loading shared library ", "\": library \"" };

	for (size_t i = 0; i < ARRAY_SIZE(leads) && !guest->missing_library; i++) {
		const char *name = strstr(text, leads[i]);

		if (name && (strstr(name, "No such file") || strstr(name, "not found"))) {
			name += strlen(leads[i]);
			guest->missing_library =
				xasprintf("%.*s", (int)MIN(strcspn(name, ":\"\n"), NAME_MAX), name);
		}
	}
}

static void pass_output(struct guest *guest, int fd, const char *data, size_t size)
{
	if (fd == STDERR_FILENO)
		note_missing_library(guest, data);
	while (size && !abandoned && !guest->output_closed[fd]) {
		ssize_t count = write(fd, data, size);

		if (count >= 0) {
			data += count;
			size -= count;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			if (errno != EPIPE) {
				report_error("cannot write the command's output: %m");
				guest->output_failed = true;
			}
			guest->output_closed[fd] = true;
			send_text(guest, MESSAGE_CLOSE, fd, "");
		}
	}
}

/* Returns whether the guest has more to say. It may be running anything, so is not trusted. */
static bool take_message(struct guest *guest)
{
	const struct message_header *header = &guest->message.header;

	if (!channel_receive(guest->qemu.channel, &guest->message))
		return false;
	/* A warning is shown before any output that came after it. */
	console_drain(&guest->console);
	switch (header->type) {
	case MESSAGE_READY:
		start_command(guest);
		return true;
	case MESSAGE_WANT_INPUT:
		guest->wants_input = true;
		return true;
	case MESSAGE_OUTPUT:
		pass_output(guest, header->value == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO,
			    guest->message.data, header->size);
		return true;
	case MESSAGE_EXIT:
		guest->status = (uint8_t)header->value;
		return false;
	default:
		return false;
	}
}

/* Signals are held back from the check until the wait, so that none falls between them. */
static void wait_for_events(const struct guest *guest, struct pollfd *fds, size_t count)
{
	sigset_t all, usual;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &usual);
	if (!stop_signal || guest->signalled)
		ppoll(fds, count, NULL, &usual);
	sigprocmask(SIG_SETMASK, &usual, NULL);
}

static void serve(struct guest *guest)
{
	for (;;) {
		struct pollfd fds[] = {
			{ .fd = guest->console.fd, .events = POLLIN },
			{ .fd = guest->wants_input ? STDIN_FILENO : -1, .events = POLLIN },
			{ .fd = guest->qemu.channel, .events = POLLIN },
			{ .fd = guest->started ? -1 : guest->boot_timer, .events = POLLIN },
		};

		wait_for_events(guest, fds, ARRAY_SIZE(fds));
		if (stop_signal && !guest->signalled) {
			if (!guest->started)
				return;
			send_text(guest, MESSAGE_SIGNAL,
				  stop_signal == SIGALRM ? SIGTERM : stop_signal, "");
			guest->signalled = true;
		}
		if (fds[0].revents)
			console_drain(&guest->console);
		if (fds[1].revents)
			pass_input(guest);
		if (fds[2].revents && !take_message(guest))
			return;
		if (fds[3].revents && !guest->started)
			return;
	}
}

static int verdict(struct guest *guest)
{
	if (guest->console.trouble)
		return EXIT_GUEST_KERNEL;
	if (stop_signal == SIGALRM) {
		report_error("time ran out %s", guest->started ? "before the command ended" :
								 "while the guest was booting");
		return EXIT_TIMED_OUT;
	}
	if (guest->output_failed || guest->console.log_failed)
		return EXIT_OUR_FAILURE;
	if (guest->status >= 0)
		return guest->status;
	if (stop_signal)
		return 128 + stop_signal;
	report_error("the guest %s; its last messages follow",
		     guest->started ? "stopped before the command ended" : "did not start");
	console_show(&guest->console);
	return EXIT_OUR_FAILURE;
}

/* One life of QEMU. */
static int boot_and_serve(struct guest *guest, const struct vm_options *options, bool kvm)
{
	if (qemu_start(&guest->qemu, options, &guest->images, guest->shares, kvm))
		return -1;
	qemu_pid = guest->qemu.pid;
	guest->console.fd = guest->qemu.console;

	serve(guest);

	kill(guest->qemu.pid, SIGKILL);
	qemu_pid = 0;
	TEMP_FAILURE_RETRY(waitpid(guest->qemu.pid, NULL, 0));
	console_drain(&guest->console);
	close(guest->qemu.channel);
	if (guest->console.fd >= 0)
		close(guest->console.fd);
	return 0;
}

/* Why this guest cannot use KVM, or NULL if it is worth a try. */
static const char *kvm_obstacle(const struct vm_options *options)
{
	const struct arch *arch = machine_by_arch(options->arch)->arch;

	if (arch != arch_native())
		return "the guest's architecture is not this machine's";
	if (access("/dev/kvm", F_OK))
		return "this machine has no /dev/kvm";
	if (access("/dev/kvm", R_OK | W_OK))
		return "you may not open /dev/kvm, which as a rule is for the group kvm";
	/* Other back ends, such as PVM, accept an ordinary kernel and then never get it going. */
	if (arch == &arch_x86_64 && access("/sys/module/kvm_intel", F_OK) &&
	    access("/sys/module/kvm_amd", F_OK))
		return "this machine's KVM has neither Intel's nor AMD's hardware support";
	return NULL;
}

/* Only emulation gives exactly the CPU that was asked for. */
static bool kvm_is_preferred(const struct vm_options *options)
{
	return (!options->cpu || !strncasecmp(options->cpu, "host", strlen("host"))) &&
	       !kvm_obstacle(options);
}

static int try_kvm(struct guest *guest, const struct vm_options *options)
{
	const struct itimerspec patience = { .it_value.tv_sec = KVM_BOOT_SECONDS };
	int result;

	guest->boot_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (guest->boot_timer < 0)
		return report_error("cannot time the guest's boot: %m");
	timerfd_settime(guest->boot_timer, 0, &patience, NULL);
	result = boot_and_serve(guest, options, true);
	close(guest->boot_timer);
	guest->boot_timer = -1;
	if (result || guest->started || stop_signal)
		return result;

	guest->kvm_failed = true;
	guest->console = (struct console){ .log_fd = guest->console.log_fd };
	return boot_and_serve(guest, options, false);
}

static int run(struct guest *guest, const struct vm_options *options)
{
	bool insists = options->accel == VM_ACCEL_KVM;
	const char *obstacle = insists ? kvm_obstacle(options) : NULL;
	int result;

	if (obstacle) {
		report_error("cannot use KVM: %s", obstacle);
		report_hint("without --accel kvm, the guest is emulated");
		return EXIT_OUR_FAILURE;
	}
	take_signals(options->timeout_ms);
	if (options->accel == VM_ACCEL_AUTO && kvm_is_preferred(options))
		result = try_kvm(guest, options);
	else
		result = boot_and_serve(guest, options, insists);
	alarm(0);
	return result ? EXIT_OUR_FAILURE : verdict(guest);
}

/* A closed standard stream would give its number to one of our own descriptors. */
static void fill_standard_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close(fd);
}

int vm_run(const struct vm_options *options, char *const command[], bool *has_ended)
{
	struct guest *guest = xcalloc(1, sizeof(*guest));
	static const char tags[VM_MAX_SHARES][2] = { "1", "2", "3", "4", "5", "6", "7", "8" };
	struct vm_options settled = *options;
	int status = EXIT_OUR_FAILURE;

	fill_standard_streams();
	guest->command = command;
	guest->status = -1;
	guest->boot_timer = -1;
	guest->console.log_fd = -1;
	guest->directory = getcwd(NULL, 0);
	guest->shares[0] = (struct share){ SHARE_CURRENT, guest->directory, options->writable };
	guest->shares[1] = (struct share){ SHARE_OUTPUT, options->output_dir, true };
	guest->shares[2] = (struct share){ SHARE_PROGRAM, options->program_dir, false };
	guest->shares[3] = (struct share){ SHARE_SYSROOT, options->sysroot, false };
	for (size_t i = 0; i < options->share_count; i++)
		guest->shares[OWN_SHARES + i] =
			(struct share){ tags[i], options->shares[i], false };
	guest->environment = options->environment;
	if (!guest->directory) {
		report_error("cannot share the current directory with the guest: %m");
		goto out;
	}
	if (options->console_log) {
		guest->console.log_fd =
			open(options->console_log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
		if (guest->console.log_fd < 0) {
			report_error("cannot write the console log %s: %m", options->console_log);
			goto out;
		}
	}
	if (!images_find(&guest->images, &settled))
		status = run(guest, &settled);
	if (status && guest->missing_library)
		report_hint(
			"the guest lacks %s: give --sysroot DIR for a tree that has it, or --share DIR --env LD_LIBRARY_PATH=DIR",
			guest->missing_library);
	free(guest->missing_library);
	images_free(&guest->images);
	if (options->console_log)
		close(guest->console.log_fd);
out:
	*has_ended = guest->status >= 0;
	free(guest->directory);
	free(guest);
	return status;
}
