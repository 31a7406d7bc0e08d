// SPDX-License-Identifier: MIT
/* System calls alone, from the BPF program. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/targets/attach.h"
#include "record/targets/program.h"
#include "syscalls.skel.h"
#include "uapi/bpf_hooks.h"
#include "util/alloc.h"
#include "util/clock.h"

#define DEFAULT_BUFFER (8 << 20)
#define CHUNKS_PER_DRAIN 4096
#define KERNEL_MINOR_BITS 20
#define LAST_EVENT_WAIT_NS NS_PER_SECOND

struct bpf_source {
	struct source source;
	struct syscalls_bpf *program;
	struct ring_buffer *ring;
	int count;
	int copies; /* of each hook, that are loaded */
	struct hook_copy {
		struct bpf_program *program;
		uint64_t skips;
	} hooks[HOOKS][HOOK_COPIES];
	uint64_t unconfirmed; /* of the events that may have been missed */
	bool failed;
	uint64_t stopped_ns; /* or 0 */
	bool awaits_newcomers;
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

static uint64_t new_skips(struct hook_copy *copy)
{
	struct bpf_prog_info info = {};
	uint64_t before = copy->skips;
	uint32_t size = sizeof(info);

	if (!bpf_obj_get_info_by_fd(bpf_program__fd(copy->program), &info, &size))
		copy->skips = info.recursion_misses;
	return copy->skips - before;
}

/*
 * An event is missed if every copy is skipped, but the kernel says neither when each was nor for
 * whom. Syscalls are so frequent that their share counts only once a target's has lacked a half.
 */
static void count_missed(struct bpf_source *bpf)
{
	for (int hook = 0; hook < HOOKS && bpf->copies > 1; hook++) {
		uint64_t fewest = UINT64_MAX;

		for (int copy = 0; copy < bpf->copies; copy++) {
			uint64_t skips = new_skips(&bpf->hooks[hook][copy]);

			fewest = MIN(fewest, skips);
		}
		if (hook == HOOK_SYSCALL_ENTRY || hook == HOOK_SYSCALL_EXIT)
			bpf->unconfirmed += fewest;
		else
			bpf->source.status.missed += fewest;
	}
	if (__atomic_load_n(&bpf->program->bss->saw_half_a_call, __ATOMIC_RELAXED)) {
		bpf->source.status.missed += bpf->unconfirmed;
		bpf->unconfirmed = 0;
	}
}

static void update_lost(struct bpf_source *bpf)
{
	bpf->source.status.lost = bpf->source.status.missed +
				  __atomic_load_n(&bpf->program->bss->lost, __ATOMIC_RELAXED);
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
	/* This may end a trace, long after the drain began. */
	if (chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE)
		count_missed(bpf);
	update_lost(bpf);
	bpf->failed = bpf->source.sink.consume(bpf->source.sink.context, chunk);
	return ++bpf->count == CHUNKS_PER_DRAIN || bpf->failed ? -1 : 0;
}

/* A stop does not wait for a hook that is half way through an event, which hides all later ones. */
static bool awaits_last_events(struct bpf_source *bpf)
{
	struct pollfd ring = { bpf_map__fd(bpf->program->maps.events), POLLIN, 0 };

	if (!bpf->stopped_ns || poll(&ring, 1, 0) <= 0)
		return false;
	if (bpf->count || clock_ns() - bpf->stopped_ns < LAST_EVENT_WAIT_NS)
		return true;
	bpf->source.status.missed++;
	update_lost(bpf);
	return false;
}

static int drain(struct source *source)
{
	struct bpf_source *bpf = bpf_of(source);
	/* Read first: a thread sends its last event before it leaves the count. */
	bool over = bpf->stopped_ns ||
		    (!bpf->awaits_newcomers &&
		     !__atomic_load_n(&bpf->program->bss->live_threads, __ATOMIC_ACQUIRE));

	bpf->count = 0;
	count_missed(bpf);
	update_lost(bpf);
	ring_buffer__consume(bpf->ring);
	source->status.finished = over && bpf->count < CHUNKS_PER_DRAIN && !awaits_last_events(bpf);
	return bpf->failed ? -1 : bpf->count;
}

/* The program follows our next child by itself. */
static int trace_exec(struct source *source)
{
	(void)source;
	return 0;
}

/*
 * The program takes a wanted thread at its next syscall, and forgets its id when it exits. One that
 * exited just before is forgotten here, so that its id cannot come to mean another.
 */
static bool want_thread(struct syscalls_bpf *program, uint32_t tid)
{
	uint32_t yes = true;

	errno = 0;
	__atomic_add_fetch(&program->bss->live_threads, 1, __ATOMIC_SEQ_CST);
	if (bpf_map__update_elem(program->maps.wanted, &tid, sizeof(tid), &yes, sizeof(yes),
				 BPF_NOEXIST) ||
	    (!attach_process_of(tid) &&
	     !bpf_map__delete_elem(program->maps.wanted, &tid, sizeof(tid), 0))) {
		__atomic_sub_fetch(&program->bss->live_threads, 1, __ATOMIC_SEQ_CST);
		return errno == EEXIST;
	}
	return true;
}

/* A thread that is made meanwhile is listed later, or its parent is wanted already. */
static bool want_process(struct syscalls_bpf *program, uint32_t pid)
{
	char *path = xasprintf("/proc/%u/task", pid);
	DIR *tasks = opendir(path);
	const struct dirent *entry;
	bool any = false;

	free(path);
	while (tasks && (entry = readdir(tasks)))
		if (entry->d_name[0] != '.')
			any |= want_thread(program, strtoul(entry->d_name, NULL, 10));
	if (tasks)
		closedir(tasks);
	return any;
}

static int attach(struct source *source, struct tiptoe_target *target)
{
	struct syscalls_bpf *program = bpf_of(source)->program;
	uint32_t zero = 0;

	if (target->kind == TIPTOE_TARGET_CGROUP &&
	    bpf_map__update_elem(program->maps.cgroup, &zero, sizeof(zero), &target->id,
				 sizeof(target->id), BPF_ANY))
		return errno;
	if (target->kind <= TIPTOE_TARGET_THREAD &&
	    attach_process_of(target->id) == (uint32_t)getpid())
		return EDEADLK;
	if (target->kind <= TIPTOE_TARGET_THREAD && program_is_32_bit(target->id))
		return ENOEXEC;
	bpf_of(source)->awaits_newcomers = target->kind > TIPTOE_TARGET_THREAD;
	program->bss->wanted_uid = target->id;
	program->bss->target_kind = target->kind;
	__atomic_store_n(&program->bss->is_attaching, true, __ATOMIC_SEQ_CST);
	if (bpf_of(source)->awaits_newcomers)
		return 0;
	return (target->kind == TIPTOE_TARGET_THREAD ? want_thread : want_process)(program,
										   target->id) ?
		       0 :
		       ESRCH;
}

static void stop(struct source *source)
{
	__atomic_store_n(&bpf_of(source)->program->bss->has_stopped, true, __ATOMIC_SEQ_CST);
	syscalls_bpf__detach(bpf_of(source)->program);
	bpf_of(source)->stopped_ns = clock_ns();
}

static void release(struct source *source)
{
	struct bpf_source *bpf = bpf_of(source);

	ring_buffer__free(bpf->ring);
	syscalls_bpf__destroy(bpf->program);
}

static int choose_copies(struct bpf_source *bpf)
{
	struct bpf_program *program = NULL;
	struct utsname system;

	uname(&system);
	bpf->copies = strtol(system.release, NULL, 10) >= FIRST_PREEMPTING_LINUX ? HOOK_COPIES : 1;
	for (int hook = 0; hook < HOOKS; hook++) {
		for (int copy = 0; copy < HOOK_COPIES; copy++) {
			program = bpf_object__next_program(bpf->program->obj, program);
			bpf->hooks[hook][copy].program = program;
			bpf_program__set_autoload(program, copy < bpf->copies);
		}
	}
	return bpf_map__set_max_entries(bpf->program->maps.scratches, HOOKS * bpf->copies);
}

static int configure(struct syscalls_bpf *program, const struct record_options *options,
		     const struct arch *arch)
{
	struct stat namespace;

	/* Without CONFIG_PID_NS, the only namespace has no link. All of them share a device. */
	if (stat("/proc/self/ns/pid", &namespace)) {
		if (stat("/proc/self/ns/mnt", &namespace))
			return -1;
		namespace.st_ino = FIRST_PID_NAMESPACE;
	}
	program->rodata->namespace_device =
		(__u64)major(namespace.st_dev) << KERNEL_MINOR_BITS | minor(namespace.st_dev);
	program->rodata->namespace_inode = namespace.st_ino;
	program->rodata->follow_children = options->follow_children;
	for (int nr = 0; nr < TIPTOE_SYSCALL_NUMBERS; nr++)
		program->rodata->strings[nr] = arch_syscall_strings(arch, nr);
	program->rodata->recorder = getpid();
	program->bss->is_launching = options->command;
	return bpf_map__set_max_entries(program->maps.events,
					source_ring_size(options->buffer_size, DEFAULT_BUFFER));
}

struct source *source_open_bpf(const struct record_options *options, const struct arch *arch)
{
	static const struct source_operations operations = {
		trace_exec, attach, drain, stop, .release = release,
	};
	struct bpf_source *bpf = xcalloc(1, sizeof(*bpf));

	if (!getenv("TIPTOE_BPF_LOG"))
		libbpf_set_print(NULL);
	bpf->source = (struct source){ .operations = &operations, .engine = "syscalls" };
	bpf->program = syscalls_bpf__open();
	if (bpf->program && !choose_copies(bpf) && !configure(bpf->program, options, arch) &&
	    !syscalls_bpf__load(bpf->program) && !syscalls_bpf__attach(bpf->program))
		bpf->ring = ring_buffer__new(bpf_map__fd(bpf->program->maps.events), take_event,
					     bpf, NULL);
	if (bpf->ring) {
		bpf->source.poll_fd = ring_buffer__epoll_fd(bpf->ring);
		return &bpf->source;
	}
	if (errno == EPERM && geteuid()) {
		report_error("cannot record: loading the BPF program needs root");
		report_hint("run it with sudo, or add --vm to record in a guest without root");
	} else {
		report_error("cannot load the BPF program: %m");
		report_hint(
			"'tiptoe doctor' says what the kernel lacks; TIPTOE_BPF_LOG=1 shows libbpf's messages");
	}
	release(&bpf->source);
	free(bpf);
	return NULL;
}
