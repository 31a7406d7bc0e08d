// SPDX-License-Identifier: MIT
/* The module's device and rings. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/sources/source.h"
#include "record/syscalls/output_buffers.h"
#include "util/alloc.h"
#include "util/clock.h"

#define ALL_RINGS_BUDGET (16 << 20)
#define LARGEST_DEFAULT_RING (1 << 20) /* clearing and mapping it is part of each start */
#define MAX_ATTEMPTS 8
/* The caller has signals and --duration to attend to. */
#define LONGEST_DRAIN_NS (50 * NS_PER_MS)
#define CHUNKS_PER_CLOCK 4
#define MODPROBE "/sbin/modprobe"

struct ring {
	const struct tiptoe_position *head;
	const uint8_t *data; /* mapped twice in a row, so that no chunk wraps */
	uint64_t tail;
};

struct module_source {
	struct source source;
	uint32_t ring_size;
	size_t page_size;
	int ring_count;
	struct ring *rings;
	struct tiptoe_position *tails;
	int last_ring;
	uint64_t next_sequence;
	uint64_t instructions; /* that have been passed on */
	bool awaits_newcomers;
};

static struct module_source *module_of(struct source *source)
{
	return (struct module_source *)source;
}

static void load_module(void)
{
	char *arguments[] = { MODPROBE, "--quiet", "tiptoe", NULL };
	pid_t pid;

	if (!posix_spawn(&pid, MODPROBE, NULL, NULL, arguments, environ))
		waitpid(pid, NULL, 0);
}

static int open_device(void)
{
	int fd = open(TIPTOE_DEVICE, O_RDWR | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT && !geteuid()) {
		load_module();
		fd = open(TIPTOE_DEVICE, O_RDWR | O_CLOEXEC);
	}
	if (fd >= 0)
		return fd;
	if (errno == EACCES || errno == EPERM || geteuid()) {
		report_error("cannot record: recording needs root (CAP_SYS_ADMIN)");
		return report_hint(
			"run it with sudo, or add --vm to record in a guest without root");
	}
	if (errno != ENOENT)
		return report_error("cannot record: %s: %m", TIPTOE_DEVICE);
	report_error(
		"cannot record: the tiptoe module is not loaded, and modprobe could not load it");
	return report_hint(
		"build it with 'make module' and load it with insmod; 'tiptoe doctor' says what is in the way; --vm and --syscalls-only work without it");
}

char *source_abi_mismatch(int fd, const struct tiptoe_version *loaded)
{
	int schema;

	if (loaded->major != TIPTOE_ABI_MAJOR || loaded->minor < TIPTOE_ABI_MINOR)
		return xasprintf("ABI %u.%u, but this program needs %u.%u", loaded->major,
				 loaded->minor, TIPTOE_ABI_MAJOR, TIPTOE_ABI_MINOR);
	schema = ioctl(fd, TIPTOE_IOC_SCHEMA);
	return schema == TIPTOE_SCHEMA ? NULL :
					 xasprintf("record schema %d, but this program needs %d",
						   schema, TIPTOE_SCHEMA);
}

static int check_abi(int fd)
{
	struct tiptoe_version loaded;
	char *mismatch;

	if (ioctl(fd, TIPTOE_IOC_VERSION, &loaded))
		return report_error("cannot record: %s is not tiptoe's device: %m", TIPTOE_DEVICE);
	mismatch = source_abi_mismatch(fd, &loaded);
	if (!mismatch)
		return 0;
	report_error("cannot record: the loaded module has %s", mismatch);
	free(mismatch);
	return report_hint(
		"load the module that was built with this program: sudo rmmod tiptoe && sudo modprobe tiptoe");
}

static uint32_t flags_for(const struct record_options *options)
{
	return (options->follow_children ? TIPTOE_FOLLOW_CHILDREN : 0) |
	       (options->run_ahead ? TIPTOE_RUN_AHEAD : 0) |
	       (record_has_filter(options) ? TIPTOE_FILTERED : 0) |
	       (locations_have_trigger(&options->locations) ? TIPTOE_TRIGGERED : 0) |
	       (options->starts_all ? TIPTOE_START_ALL : 0) |
	       (options->parallel ? TIPTOE_PARALLEL : 0) |
	       (options->run_outside ? TIPTOE_RUN_OUTSIDE : 0) |
	       (options->all_syscalls ? TIPTOE_ALL_SYSCALLS : 0) |
	       (options->snapshot ? TIPTOE_UPCALL_BEFORE_FIRST : 0);
}

static int start(struct module_source *module, const struct record_options *options,
		 const struct arch *arch)
{
	uint64_t share = ALL_RINGS_BUDGET / get_nprocs_conf();
	struct tiptoe_output *outputs = xcalloc(TIPTOE_MAX_OUTPUTS, sizeof(*outputs));
	struct tiptoe_start config = {
		.size = sizeof(config),
		.flags = flags_for(options),
		.max_stall_ms = options->max_stall_ms,
		.max_instructions = options->max_instructions,
		.outputs = (uintptr_t)outputs,
		.output_count = syscall_outputs_list(outputs),
		.skip_hits = options->skip_hits,
		.max_hits = options->max_hits,
	};

	config.ring_size = module->ring_size =
		source_ring_size(options->buffer_size, MIN(share, LARGEST_DEFAULT_RING));
	for (int nr = 0; nr < TIPTOE_SYSCALL_NUMBERS; nr++)
		config.strings[nr] = arch_syscall_strings(arch, nr);
	module->ring_count = ioctl(module->source.poll_fd, TIPTOE_IOC_START, &config);
	free(outputs);
	if (module->ring_count > 0)
		return 0;
	module->ring_count = 0;
	report_error("cannot start recording with %u bytes for each CPU: %m", config.ring_size);
	return report_hint(errno == ENOMEM ?
				   "give a smaller --buffer-size" :
				   "'tiptoe doctor' or the kernel log (dmesg) has the cause");
}

/* The ioctl's errno, or ENOMEM if that is what has stopped the recording. */
static int cause_of_failure(int fd)
{
	struct tiptoe_status status = {};
	int error = errno;

	ioctl(fd, TIPTOE_IOC_COLLECT, &status);
	return status.stop_reason == TIPTOE_STOP_NO_MEMORY ? ENOMEM : error;
}

/* Returns 0 or an errno, unless the hook is silent. */
static int be_stepped(unsigned long hook)
{
	const struct tiptoe_start config = {
		.size = sizeof(config),
		.ring_size = 2 * TIPTOE_MIN_RING,
		.max_stall_ms = 1000,
	};
	int fd = open(TIPTOE_DEVICE, O_RDWR), proven;

	/* No core file. */
	if (fd < 0 || prctl(PR_SET_DUMPABLE, 0) || ioctl(fd, TIPTOE_IOC_START, &config) < 0)
		return errno;
	if (ioctl(fd, TIPTOE_IOC_PROVE_HOOK, hook) < 0)
		return errno;
	proven = ioctl(fd, TIPTOE_IOC_PROVE_HOOK, hook);
	if (proven < 0)
		return cause_of_failure(fd);
	return proven ? 0 : ECANCELED;
}

static int try_hook(unsigned long hook)
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(be_stepped(hook));
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return errno;
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	return WTERMSIG(status) == SIGTRAP ? ENODEV : EINTR;
}

/* The daemon's part of TIPTOE_IOC_PROVE_HOOK: a throwaway process for each hook, until one lives. */
static int try_hooks(void)
{
	int error = ENODEV;

	for (unsigned long hook = 1; error == ENODEV; hook++) {
		error = EAGAIN;
		for (int attempt = 0; error == EAGAIN && attempt < MAX_ATTEMPTS; attempt++)
			error = try_hook(hook);
	}
	return error;
}

/* Sees that the module behind @fd, which has started, can catch steps. Reports a failure. */
static int prove_hook(int fd)
{
	int error;

	/* Where no proof is needed, there is no such ioctl. */
	if (ioctl(fd, TIPTOE_IOC_PROVE_HOOK, 0))
		return 0;
	error = flock(fd, LOCK_EX) ? errno : try_hooks();
	flock(fd, LOCK_UN);
	if (!error)
		return 0;
	if (error == ECANCELED) {
		report_error("cannot record: the process that tests the step hook met a uprobe");
		return report_hint("remove the uprobes from tiptoe and its libraries for a moment");
	}
	errno = error;
	if (error != ERANGE)
		return report_error("cannot record: testing the step hook failed: %m");
	report_error("cannot record: no hook catches single steps on this kernel");
	return report_hint("the kernel log (dmesg) may say why; --syscalls-only needs no hook");
}

static size_t ring_span(const struct module_source *module)
{
	return module->page_size + 2 * (size_t)module->ring_size;
}

static int map_ring(struct module_source *module, int index)
{
	size_t area = module->page_size + module->ring_size;
	off_t offset = TIPTOE_TAILS_SPAN + (off_t)(index * area);
	uint8_t *base =
		mmap(NULL, ring_span(module), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = module->source.poll_fd;

	if (base == MAP_FAILED)
		return -1;
	module->rings[index].head = (const struct tiptoe_position *)base;
	module->rings[index].data = base + module->page_size;
	if (mmap(base, area, PROT_READ, MAP_SHARED | MAP_FIXED, fd, offset) == MAP_FAILED ||
	    mmap(base + area, module->ring_size, PROT_READ, MAP_SHARED | MAP_FIXED, fd,
		 offset + (off_t)module->page_size) == MAP_FAILED)
		return -1;
	return madvise(base, ring_span(module), MADV_DONTFORK);
}

static int map_rings(struct module_source *module)
{
	void *tails = mmap(NULL, module->ring_count * sizeof(*module->tails),
			   PROT_READ | PROT_WRITE, MAP_SHARED, module->source.poll_fd, 0);

	if (tails == MAP_FAILED)
		return report_error("cannot map the rings: %m");
	module->tails = tails;
	module->rings = xcalloc(module->ring_count, sizeof(*module->rings));
	for (int i = 0; i < module->ring_count; i++)
		if (map_ring(module, i))
			return report_error("cannot map the rings: %m");
	return 0;
}

/* Each ring is in order, so the next chunk is at the tail of one, or is still being written. */
static const struct tiptoe_chunk *find_next_chunk(struct module_source *module)
{
	for (int tried = 0; tried < module->ring_count; tried++) {
		const struct ring *ring = &module->rings[module->last_ring];
		const struct tiptoe_chunk *chunk =
			(const void *)(ring->data + (ring->tail & (module->ring_size - 1)));

		/* Pairs with the module's release of the head. */
		if (__atomic_load_n(&ring->head->bytes, __ATOMIC_ACQUIRE) != ring->tail &&
		    chunk->sequence == module->next_sequence)
			return chunk;
		module->last_ring = (module->last_ring + 1) % module->ring_count;
	}
	return NULL;
}

static void allow(struct source *source, int64_t more)
{
	const int64_t allowance = (int64_t)module_of(source)->instructions + more;

	ioctl(source->poll_fd, TIPTOE_IOC_ALLOW, allowance < 0 ? 0 : allowance);
}

static int drain(struct source *source)
{
	struct module_source *module = module_of(source);
	struct tiptoe_status status;
	uint64_t bytes = 0, until_ns = clock_ns() + LONGEST_DRAIN_NS;
	int count = 0;

	if (ioctl(source->poll_fd, TIPTOE_IOC_COLLECT, &status))
		return report_error("cannot collect from the module: %m");
	source->status.stop_reason = status.stop_reason;
	source->status.waits = status.waits;
	ioctl(source->poll_fd, TIPTOE_IOC_COUNTERS, &source->status.counters);

	/* Comes back early and often, as only COLLECT wakes the threads that wait for room. */
	while (module->next_sequence < status.chunks && bytes < module->ring_size / 4) {
		const struct tiptoe_chunk *chunk = find_next_chunk(module);
		struct ring *ring = &module->rings[module->last_ring];

		if (!chunk)
			break;
		/* First, so that the thread runs on while its chunk is written. */
		if (source_reply_to_decode(source, chunk) ||
		    source->sink.consume(source->sink.context, chunk))
			return -1;
		bytes += chunk->size;
		module->instructions += chunk->instructions;
		ring->tail += chunk->size;
		/* Pairs with the module's acquire of the tail. */
		__atomic_store_n(&module->tails[module->last_ring].bytes, ring->tail,
				 __ATOMIC_RELEASE);
		module->next_sequence++;
		if (!(++count % CHUNKS_PER_CLOCK) && clock_ns() > until_ns)
			break;
	}
	source->status.finished = !status.streams && module->next_sequence == status.chunks &&
				  (!module->awaits_newcomers || status.stop_reason);
	return count;
}

static int add_target(struct source *source, unsigned long request, void *argument)
{
	for (int attempt = 1; ioctl(source->poll_fd, request, argument); attempt++)
		if (errno != EAGAIN || attempt == MAX_ATTEMPTS)
			return errno;
	return 0;
}

static int trace_exec(struct source *source)
{
	return add_target(source, TIPTOE_IOC_TRACE_EXEC, NULL);
}

static int attach(struct source *source, struct tiptoe_target *target)
{
	int error = add_target(source, TIPTOE_IOC_ATTACH, target);

	module_of(source)->awaits_newcomers = target->kind > TIPTOE_TARGET_THREAD;
	/* An earlier thread has ended the recording already, and drain() will say why. */
	return error == ESHUTDOWN ? 0 : error;
}

static int reply(struct source *source, const struct tiptoe_reply *reply)
{
	if (!ioctl(source->poll_fd, TIPTOE_IOC_REPLY, reply) || errno == ESRCH)
		return 0;
	return report_error("the module does not take its filter table: %m");
}

static void stop(struct source *source)
{
	ioctl(source->poll_fd, TIPTOE_IOC_STOP);
}

static int open_file(struct source *source, uint32_t file)
{
	return file ? ioctl(source->poll_fd, TIPTOE_IOC_OPEN_FILE, (unsigned long)file) : -1;
}

static void release(struct source *source)
{
	struct module_source *module = module_of(source);

	for (int i = 0; module->rings && i < module->ring_count; i++)
		if (module->rings[i].head)
			munmap((void *)module->rings[i].head, ring_span(module));
	if (module->tails)
		munmap(module->tails, module->ring_count * sizeof(*module->tails));
	close(source->poll_fd);
	free(module->rings);
}

struct source *source_open_module(const struct record_options *options, const struct arch *arch)
{
	static const struct source_operations operations = {
		trace_exec, attach, drain, stop, reply, open_file, allow, release,
	};
	struct module_source *module;
	int fd = open_device();

	if (fd < 0)
		return NULL;
	module = xcalloc(1, sizeof(*module));
	module->source = (struct source){
		.operations = &operations,
		.engine = options->run_ahead ? "fast" : "step",
		.has_instructions = true,
		.has_runs = options->run_ahead,
		.poll_fd = fd,
	};
	module->page_size = getpagesize();
	if (check_abi(fd) || start(module, options, arch) || prove_hook(fd) || map_rings(module) ||
	    source_describe_usual(&module->source)) {
		release(&module->source);
		free(module);
		return NULL;
	}
	return &module->source;
}
