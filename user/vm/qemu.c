// SPDX-License-Identifier: MIT
#include "vm/qemu.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/exit_status.h"
#include "vm/machine.h"

#define DEFAULT_CPUS 2
#define DEFAULT_MEMORY (UINT64_C(2) << 30)

/*
 * loglevel=5: warnings show while booting, and nothing else takes time on the serial port.
 * panic=-1: a panic ends QEMU.
 */
#define KERNEL_ARGUMENTS "loglevel=5 panic=-1 oops=panic cryptomgr.notests audit=0"

/* A list of strings that it owns, with a NULL after the last. */
struct words {
	char **items;
	size_t count, capacity;
};

static void keep(struct words *words, char *word)
{
	words->items = xgrow(words->items, &words->capacity, words->count + 2, sizeof(char *));
	words->items[words->count++] = word;
	words->items[words->count] = NULL;
}

static void add_option(struct words *words, const char *name, char *value)
{
	keep(words, xstrdup(name));
	keep(words, value);
}

/* Frees @prefix. In QEMU's lists of settings a comma is written twice. */
static char *with_path(char *prefix, const char *path)
{
	char *text = xcalloc(strlen(prefix) + 2 * strlen(path) + 1, 1);
	char *out = stpcpy(text, prefix);

	for (; *path; path++) {
		*out++ = *path;
		if (*path == ',')
			*out++ = ',';
	}
	free(prefix);
	return text;
}

/* QEMU wants lower case, but for the models that it lists otherwise, such as x86's Haswell. */
static char *spell_cpu(const char *program, const char *given)
{
	char *cpu = xstrdup(given), word[64];
	size_t length = strcspn(cpu, ",");
	FILE *list;

	/* Through the environment, the path needs no quoting. */
	setenv("QEMU", program, 1);
	/* NOLINTNEXTLINE(cert-env33-c): fixed text */
	list = popen("\"$QEMU\" -cpu help 2>/dev/null", "re");
	for (char *letter = cpu; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	/* A line is the name, with or without "x86" before it, and a description. */
	while (list && fscanf(list, " %63s", word) == 1) {
		if (!strcmp(word, "x86"))
			continue;
		if (strlen(word) == length && !strncasecmp(word, cpu, length))
			memcpy(cpu, word, length);
		if (fscanf(list, "%*[^\n]") == EOF)
			break;
	}
	if (list)
		pclose(list);
	return cpu;
}

static void add_machine(struct words *words, const struct machine *machine,
			const struct vm_options *options, bool kvm)
{
	char *cpu = options->cpu ? spell_cpu(words->items[0], options->cpu) :
				   xstrdup(kvm ? "host" : machine->emulated_cpu);
	unsigned int cpus = options->cpus ? options->cpus : DEFAULT_CPUS;
	uint64_t memory = options->memory ? options->memory : DEFAULT_MEMORY;
	bool takes_turns = machine->takes_turns && options->accel != VM_ACCEL_MTTCG;
	bool emulates_max = !kvm && (!strcmp(cpu, "max") || !strncmp(cpu, "max,", strlen("max,")));

	add_option(words, "-accel",
		   kvm ? xstrdup("kvm") :
			 xasprintf("tcg,thread=%s", takes_turns ? "single" : "multi"));
	add_option(words, "-machine", machine->board(cpus, emulates_max, kvm));
	add_option(words, "-cpu",
		   xasprintf("%s%s", cpu,
			     emulates_max && !strstr(cpu, machine->max_topic) ?
				     machine->max_setting :
				     ""));
	add_option(words, "-smp", xasprintf("%u", cpus));
	add_option(words, "-m", xasprintf("%" PRIu64 "M", memory >> 20));
	add_option(words, "-append",
		   xasprintf(KERNEL_ARGUMENTS " %s %s", machine->kernel_arguments,
			     options->append ? options->append : ""));
	free(cpu);
}

static void add_share(struct words *words, const struct share *share)
{
	char *settings =
		xasprintf("local,id=share-%s,security_model=none,multidevs=remap,readonly=%s,path=",
			  share->tag, share->writable ? "off" : "on");

	add_option(words, "-fsdev", with_path(settings, share->path));
	add_option(words, "-device",
		   xasprintf("virtio-9p-pci,fsdev=share-%s,mount_tag=%s", share->tag, share->tag));
}

static _Noreturn void become_qemu(const struct machine *machine, char **argv, pid_t parent,
				  int channel, int console)
{
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_OUR_FAILURE);
	/* Out of the terminal's reach: Ctrl-C is for the command. */
	setpgid(0, 0);
	fcntl(channel, F_SETFD, 0);
	dup2(nothing, STDIN_FILENO);
	dup2(console, STDOUT_FILENO);
	dup2(console, STDERR_FILENO);
	execvp(argv[0], argv);
	report_error("cannot run %s: %m", argv[0]);
	report_hint("Debian has it in %s", machine->qemu_package);
	_exit(EXIT_OUR_FAILURE);
}

static int spawn(struct qemu *qemu, const struct machine *machine, struct words *words)
{
	int channel[2], console[2];
	pid_t parent = getpid();

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) ||
	    pipe2(console, O_CLOEXEC))
		return report_error("cannot connect to QEMU: %m");
	add_option(words, "-chardev", xasprintf("socket,id=channel,fd=%d", channel[1]));
	qemu->pid = fork();
	if (qemu->pid == 0)
		become_qemu(machine, words->items, parent, channel[1], console[1]);
	if (qemu->pid < 0)
		return report_error("cannot start QEMU: %m");
	close(channel[1]);
	close(console[1]);
	fcntl(console[0], F_SETFL, O_NONBLOCK);
	qemu->channel = channel[0];
	qemu->console = console[0];
	return 0;
}

int qemu_start(struct qemu *qemu, const struct vm_options *options, const struct images *images,
	       const struct share *shares, bool kvm)
{
	/* clang-format off */
	static const char *const fixed[] = {
		"-nodefaults", "-no-user-config", "-no-reboot",
		"-display", "none",
		"-nic", "none",
		"-serial", "stdio",
		"-device", "virtio-serial-pci,max_ports=2",
		"-device", "virtserialport,chardev=channel",
		"-device", "virtio-blk-pci,drive=root",
	};
	/* clang-format on */
	const struct machine *machine = machine_by_arch(options->arch);
	struct words words = {};
	int result;

	keep(&words, xstrdup(images->qemu));
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		keep(&words, xstrdup(fixed[i]));
	add_machine(&words, machine, options, kvm);
	for (size_t i = 0; i < SHARE_COUNT; i++)
		if (shares[i].path)
			add_share(&words, &shares[i]);
	add_option(&words, "-kernel", xstrdup(images->kernel));
	add_option(&words, "-initrd", xstrdup(images->initramfs));
	add_option(
		&words, "-drive",
		with_path(xstrdup("if=none,id=root,format=raw,readonly=on,file="), images->root));
	result = spawn(qemu, machine, &words);
	for (size_t i = 0; i < words.count; i++)
		free(words.items[i]);
	free(words.items);
	return result;
}
