// SPDX-License-Identifier: MIT
/* System calls alone, from the BPF program. */
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "record/source.h"
#include "syscalls.skel.h"

#define DEFAULT_BUFFER (8 << 20)
#define CHUNKS_PER_DRAIN 4096
#define KERNEL_MINOR_BITS 20

struct bpf_source {
	struct source source;
	struct syscalls_bpf *program;
	struct ring_buffer *ring;
	int count;
	bool failed;
	bool stopped;
};

static struct bpf_source *bpf_of(struct source *source)
{
	return (struct bpf_source *)source;
}

/* BPF cannot see which signal killed a process, but we can ask about our own child. */
static uint32_t wait_status_of(const struct tiptoe_chunk *chunk)
{
	siginfo_t info;

	if (chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE &&
	    !waitid(P_PID, chunk->pid, &info, WEXITED | WNOWAIT) && info.si_code != CLD_EXITED)
		return W_EXITCODE(0, info.si_status);
	return chunk->wait_status;
}

/* A negative result ends libbpf's loop, with this event taken. */
static int take_event(void *context, void *data, size_t size)
{
	const struct tiptoe_chunk *chunk = data;
	struct bpf_source *bpf = context;
	struct tiptoe_chunk last;

	(void)size;
	if (chunk->end == TIPTOE_THREAD_EXITED && !WIFEXITED(chunk->wait_status)) {
		last = *chunk;
		last.wait_status = wait_status_of(chunk);
		chunk = &last;
	}
	bpf->failed = bpf->source.consume(bpf->source.context, chunk);
	return ++bpf->count == CHUNKS_PER_DRAIN || bpf->failed ? -1 : 0;
}

static int drain(struct source *source)
{
	struct bpf_source *bpf = bpf_of(source);
	/* Read first: a thread sends its last event before it leaves the count. */
	bool over = bpf->stopped ||
		    !__atomic_load_n(&bpf->program->bss->live_threads, __ATOMIC_ACQUIRE);

	bpf->count = 0;
	source->status.lost = __atomic_load_n(&bpf->program->bss->lost, __ATOMIC_RELAXED);
	ring_buffer__consume(bpf->ring);
	source->status.finished = over && bpf->count < CHUNKS_PER_DRAIN;
	return bpf->failed ? -1 : bpf->count;
}

/* The program follows our next child by itself. */
static int trace_exec(struct source *source)
{
	(void)source;
	return 0;
}

static void stop(struct source *source)
{
	syscalls_bpf__detach(bpf_of(source)->program);
	bpf_of(source)->stopped = true;
}

static int open_file(struct source *source, uint32_t file)
{
	(void)source, (void)file;
	return -1;
}

static void close_source(struct source *source)
{
	struct bpf_source *bpf = bpf_of(source);

	ring_buffer__free(bpf->ring);
	syscalls_bpf__destroy(bpf->program);
	free(bpf);
}

static int configure(struct syscalls_bpf *program, const struct record_options *options,
		     const struct arch *arch)
{
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace))
		return -1;
	program->rodata->namespace_device =
		(__u64)major(namespace.st_dev) << KERNEL_MINOR_BITS | minor(namespace.st_dev);
	program->rodata->namespace_inode = namespace.st_ino;
	program->rodata->follow_children = options->follow_children;
	for (int nr = 0; nr < TIPTOE_CALL_NUMBERS; nr++)
		program->rodata->strings[nr] = arch_syscall_strings(arch, nr);
	program->bss->launcher = getpid();
	return bpf_map__set_max_entries(program->maps.events,
					source_ring_size(options->buffer_size, DEFAULT_BUFFER));
}

struct source *bpf_source_open(const struct record_options *options, const struct arch *arch)
{
	static const struct source_operations operations = {
		trace_exec, drain, stop, open_file, close_source,
	};
	struct bpf_source *bpf = xcalloc(1, sizeof(*bpf));

	if (!getenv("TIPTOE_BPF_LOG"))
		libbpf_set_print(NULL);
	bpf->source = (struct source){ .operations = &operations, .engine = "syscalls" };
	bpf->program = syscalls_bpf__open();
	if (bpf->program && !configure(bpf->program, options, arch) &&
	    !syscalls_bpf__load(bpf->program) && !syscalls_bpf__attach(bpf->program))
		bpf->ring = ring_buffer__new(bpf_map__fd(bpf->program->maps.events), take_event,
					     bpf, NULL);
	if (bpf->ring) {
		bpf->source.poll_fd = ring_buffer__epoll_fd(bpf->ring);
		return &bpf->source;
	}
	if (errno == EPERM) {
		report_error("cannot record: loading the BPF program needs root");
		report_hint("run it with sudo, or add --vm to record in a guest without root");
	} else {
		report_error("cannot load the BPF program: %m");
		report_hint(
			"the kernel needs CONFIG_BPF_EVENTS; TIPTOE_BPF_LOG=1 shows libbpf's messages");
	}
	close_source(&bpf->source);
	return NULL;
}
