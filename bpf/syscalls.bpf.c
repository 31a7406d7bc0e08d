// SPDX-License-Identifier: GPL-2.0-only
/*
 * The system calls of the targets and their descendants, as the module's own chunks and
 * records. It cannot wait for room, so it counts what it drops. It reads no kernel structure but
 * the saved registers, so it needs no BTF.
 */
#include <asm/unistd.h>
#include <linux/bpf.h>
#include <linux/errno.h>
#include <linux/sched.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "uapi/bpf_hooks.h"
#include "registers.h"

#define MAX_THREADS 32768
#define KILLED_BY_UNKNOWN_SIGNAL 0x7f /* neither an exit nor a signal to WIFEXITED() and its kin */
/* The first and the last of the kernel's own errors that ask for a restart. */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

enum phase {
	AWAITING_EXEC,
	RETURNING_FROM_EXEC,
	RETURNING_FROM_CLONE,
	JUST_ADOPTED,
	IN_PROGRAM,
	IN_CALL,
};

/* @chunk and @call are sent as they lie. */
struct thread {
	struct tiptoe_chunk chunk;
	struct tiptoe_syscall call;
	enum phase phase;
	__u32 missing_strings;
	__u32 global_pid; /* or 0 before it has run */
	enum hook last_hook;
	__u32 next_copy; /* after the last one that ran, or 0 */
};

struct space {
	__u32 threads;
	__u32 wait_status;
	bool group_exited;
	bool awaits_leader; /* of a process that we attached to */
};

/* One for each copy of each hook, as another may run on the CPU before this one has finished. */
struct scratch {
	enum hook hook;
	__u32 copy;
	struct thread blank;
	struct saved_registers registers;
	__u64 last_id;
	struct tiptoe_chunk string_chunk;
	__u64 string[(sizeof(struct tiptoe_string) + 2 * (__u64)TIPTOE_MAX_STRING) / 8];
};

#define MAP(name, kind, entries, key_type, value_type) \
	struct {                                       \
		__uint(type, kind);                    \
		__uint(max_entries, entries);          \
		__type(key, key_type);                 \
		__type(value, value_type);             \
	} name SEC(".maps")

MAP(threads, BPF_MAP_TYPE_HASH, MAX_THREADS, __u64, struct thread); /* by task_struct address */
MAP(spaces, BPF_MAP_TYPE_HASH, MAX_THREADS, __u64, struct space);
MAP(wanted, BPF_MAP_TYPE_HASH, MAX_THREADS, __u32, __u32); /* ids that count as live threads */
MAP(adopted, BPF_MAP_TYPE_LRU_HASH, MAX_THREADS, __u32, __u64); /* spaces, by global pid */
MAP(cgroup, BPF_MAP_TYPE_CGROUP_ARRAY, 1, __u32, __u32);
MAP(scratches, BPF_MAP_TYPE_PERCPU_ARRAY, 1, __u32, struct scratch); /* the daemon sizes it */

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, TIPTOE_MIN_RING);
} events SEC(".maps");

const volatile __u64 namespace_device;
const volatile __u64 namespace_inode;
const volatile __u32 recorder;
const volatile bool follow_children;
const volatile __u8 strings[TIPTOE_SYSCALL_NUMBERS];

bool is_launching; /* the recorder's next child is the program */
bool is_attaching;
bool has_stopped; /* the hooks go one by one, and the last would misread what they see */
__u32 target_kind;
__u32 wanted_uid;
__u32 live_threads;
__u64 lost;
bool saw_half_a_call; /* an entry without its exit, or the reverse */

char program_license[] SEC("license") = "GPL";

static struct scratch *get_scratch(enum hook hook, __u32 copy)
{
	__u32 index = copy * HOOKS + hook;
	struct scratch *scratch = bpf_map_lookup_elem(&scratches, &index);

	if (scratch) {
		scratch->hook = hook;
		scratch->copy = copy;
	}
	return scratch;
}

/* Whether an earlier copy of this hook has seen the same event. */
static bool is_repeat(struct thread *thread, const struct scratch *scratch)
{
	bool repeat = thread->last_hook == scratch->hook && thread->next_copy &&
		      thread->next_copy <= scratch->copy;

	thread->last_hook = scratch->hook;
	thread->next_copy = scratch->copy + 1;
	return repeat;
}

static struct thread *current_thread(void)
{
	__u64 task = bpf_get_current_task();
	struct thread *thread = bpf_map_lookup_elem(&threads, &task);
	__u32 pid;

	if (!thread)
		return NULL;
	pid = bpf_get_current_pid_tgid() >> 32;
	if (!thread->global_pid)
		thread->global_pid = pid;
	if (thread->global_pid == pid)
		return thread;
	/* We missed a target's exit, and another task has its task_struct. */
	bpf_map_delete_elem(&threads, &task);
	__sync_fetch_and_add(&live_threads, -1);
	return NULL;
}

/* A task in a nested pid namespace gets its global ids. */
static struct bpf_pidns_info current_ids(void)
{
	__u64 global = bpf_get_current_pid_tgid();
	struct bpf_pidns_info ids;

	if (bpf_get_ns_current_pid_tgid(namespace_device, namespace_inode, &ids, sizeof(ids)))
		ids = (struct bpf_pidns_info){ .pid = global, .tgid = global >> 32 };
	return ids;
}

static bool is_recorder(void)
{
	struct bpf_pidns_info ids;

	return !bpf_get_ns_current_pid_tgid(namespace_device, namespace_inode, &ids, sizeof(ids)) &&
	       ids.tgid == recorder;
}

static __always_inline void send(struct tiptoe_chunk *chunk, __u32 size)
{
	bool filling = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) >
		       bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 4;
	struct bpf_pidns_info ids = current_ids();

	if (!chunk->tid) {
		chunk->tid = ids.pid;
		chunk->pid = ids.tgid;
	}
	chunk->size = size;
	chunk->end_ns = bpf_ktime_get_ns();
	if (bpf_ringbuf_output(&events, chunk, size,
			       filling || chunk->end ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&lost, 1);
}

static bool send_string(const struct thread *thread, struct scratch *scratch, __u32 arg, __u64 addr)
{
	struct tiptoe_string *string = (struct tiptoe_string *)scratch->string;
	long length;
	__u32 size;

	length = bpf_probe_read_user_str(string->text, TIPTOE_MAX_STRING + 1, (void *)addr);
	if (length < 0)
		return false;
	/* The length counts the NUL, but many kernels return 0 for an empty string. */
	if (length)
		length--;
	size = (sizeof(*string) + length + 7) & (2 * TIPTOE_MAX_STRING - 8);
	string->record.type = TIPTOE_RECORD_STRING;
	string->record.flags = length == TIPTOE_MAX_STRING ? TIPTOE_STRING_TRUNCATED : 0;
	string->record.size = size;
	string->arg = arg;
	string->length = length;
	string->addr = addr;
	scratch->string_chunk = thread->chunk;
	send(&scratch->string_chunk, sizeof(scratch->string_chunk) + size);
	return true;
}

/* We cannot fault a page in, but the call will: what is missing on entry is tried again on exit. */
static void send_strings(struct thread *thread, struct scratch *scratch)
{
	for (__u32 arg = 0; arg < TIPTOE_SYSCALL_ARGS; arg++)
		if (thread->missing_strings & 1U << arg && thread->call.args[arg] &&
		    send_string(thread, scratch, arg, thread->call.args[arg]))
			thread->missing_strings &= ~(1U << arg);
}

static bool read_registers(struct scratch *scratch, __u64 saved_at)
{
	return !bpf_probe_read_kernel(&scratch->registers, sizeof(scratch->registers),
				      (void *)saved_at);
}

static void begin_call(struct thread *thread, const struct saved_registers *registers, __u64 nr)
{
	struct tiptoe_syscall *call = &thread->call;

	read_call(call, registers, nr);
	call->enter_ns = bpf_ktime_get_ns();
	nr = (__u32)call->nr;
	thread->missing_strings =
		nr < TIPTOE_SYSCALL_NUMBERS ? strings[nr & (TIPTOE_SYSCALL_NUMBERS - 1)] : 0;
	thread->phase = IN_CALL;
}

static bool ends_group(const struct tiptoe_syscall *call)
{
	return call->nr == __NR_exit_group || call->nr == FOREIGN_EXIT_GROUP;
}

static bool ends_thread(const struct tiptoe_syscall *call)
{
	return call->nr == __NR_exit || call->nr == FOREIGN_EXIT || ends_group(call);
}

static void send_call(struct thread *thread, __u8 flags, __u64 result)
{
	thread->call.record =
		(struct tiptoe_record){ TIPTOE_RECORD_SYSCALL, flags, sizeof(thread->call) };
	thread->call.result = result;
	thread->call.exit_ns = bpf_ktime_get_ns();
	send(&thread->chunk, sizeof(thread->chunk) + sizeof(thread->call));
	thread->phase = IN_PROGRAM;
}

/* Gives @thread a new identity, and a new space unless it joins the one that it names. */
static void begin_thread(struct thread *thread, struct scratch *scratch, bool same_space)
{
	struct tiptoe_chunk *chunk = &thread->chunk;
	struct space fresh = { .wait_status = KILLED_BY_UNKNOWN_SIGNAL }, *space;

	chunk->thread = ((++scratch->last_id * HOOK_COPIES + scratch->copy) * HOOKS + scratch->hook)
				<< 16 |
			bpf_get_smp_processor_id();
	chunk->start_ns = bpf_ktime_get_ns();
	chunk->tid = chunk->end = chunk->flags = 0;
	if (!same_space) {
		chunk->parent_space = chunk->space;
		chunk->space = chunk->thread;
		bpf_map_update_elem(&spaces, &chunk->space, &fresh, BPF_ANY);
	}
	space = bpf_map_lookup_elem(&spaces, &chunk->space);
	if (space)
		__sync_fetch_and_add(&space->threads, 1);
}

static bool is_leader(void)
{
	__u64 ids = bpf_get_current_pid_tgid();

	return (__u32)ids == ids >> 32;
}

static void close_space(struct tiptoe_chunk *chunk)
{
	chunk->flags = TIPTOE_CHUNK_LAST_OF_SPACE;
	chunk->thread = 0;
	send(chunk, sizeof(*chunk));
	bpf_map_delete_elem(&spaces, &chunk->space);
}

/*
 * Kernels before 5.18 have no atomic that returns a value. So a thread sends its end, leaves the
 * count, and closes the space if it then sees no thread left. Two may; the daemon ignores the second.
 */
static void end_thread(struct thread *thread, enum tiptoe_thread_end end)
{
	struct space *space = bpf_map_lookup_elem(&spaces, &thread->chunk.space);
	bool leaves_by_itself = thread->phase == IN_CALL && ends_thread(&thread->call);
	struct tiptoe_chunk *chunk = &thread->chunk;

	if (!space)
		return;
	if (!space->group_exited && leaves_by_itself)
		space->wait_status = (thread->call.args[0] & 0xff) << 8;
	else if (!space->group_exited && thread->phase != IN_CALL)
		space->wait_status = KILLED_BY_UNKNOWN_SIGNAL;
	if (thread->phase == IN_CALL)
		send_call(thread, 0, 0);
	if (!leaves_by_itself || space->group_exited)
		space->awaits_leader = false;
	chunk->flags = space->awaits_leader ? TIPTOE_CHUNK_LEAVES_UNSEEN_THREADS : 0;
	chunk->end = end;
	chunk->wait_status = space->wait_status;
	send(chunk, sizeof(*chunk));
	__sync_fetch_and_add(&space->threads, -1);
	if (!*(volatile bool *)&space->awaits_leader && !*(volatile __u32 *)&space->threads)
		close_space(chunk);
}

static void forget_current(struct thread *thread, enum tiptoe_thread_end end)
{
	__u64 task = bpf_get_current_task();

	end_thread(thread, end);
	bpf_map_delete_elem(&threads, &task);
	__sync_fetch_and_add(&live_threads, -1);
}

/* An id in the recorder's own list is taken out, so it is found once. */
static bool take_if_wanted(void)
{
	struct bpf_pidns_info ids;

	/* Only in the first namespace do the ids of others' tasks mean what the recorder meant. */
	if (namespace_inode == FIRST_PID_NAMESPACE)
		ids.pid = bpf_get_current_pid_tgid();
	else if (bpf_get_ns_current_pid_tgid(namespace_device, namespace_inode, &ids, sizeof(ids)))
		return false;
	return bpf_map_lookup_elem(&wanted, &ids.pid) && !bpf_map_delete_elem(&wanted, &ids.pid);
}

static bool is_in_cgroup(void)
{
	return bpf_current_task_under_cgroup(&cgroup, 0) == 1;
}

static bool fits_rule(void)
{
	if (target_kind == TIPTOE_TARGET_CGROUP)
		return is_in_cgroup() && !is_recorder();
	return target_kind == TIPTOE_TARGET_UID && (__u32)bpf_get_current_uid_gid() == wanted_uid &&
	       !is_recorder();
}

static void set_awaits_leader(const struct thread *thread, bool awaits)
{
	struct space *space = bpf_map_lookup_elem(&spaces, &thread->chunk.space);

	if (space)
		space->awaits_leader = awaits;
}

/* Two threads of a process may get here at once. The one whose space is listed first wins. */
static void join_process(struct thread *thread, struct scratch *scratch)
{
	__u32 pid = bpf_get_current_pid_tgid() >> 32;
	__u64 *listed = bpf_map_lookup_elem(&adopted, &pid);

	if (!listed || !bpf_map_lookup_elem(&spaces, listed)) {
		begin_thread(thread, scratch, false);
		set_awaits_leader(thread, target_kind != TIPTOE_TARGET_THREAD && !is_leader());
		if (!bpf_map_update_elem(&adopted, &pid, &thread->chunk.space,
					 listed ? BPF_ANY : BPF_NOEXIST) ||
		    !(listed = bpf_map_lookup_elem(&adopted, &pid)))
			return;
		bpf_map_delete_elem(&spaces, &thread->chunk.space);
	}
	thread->chunk.space = *listed;
	begin_thread(thread, scratch, true);
	if (is_leader())
		set_awaits_leader(thread, false);
}

/* For a leader that dies without ever having made a call. */
static void stop_awaiting_leader(struct scratch *scratch)
{
	__u32 pid = bpf_get_current_pid_tgid() >> 32;
	__u64 *listed = bpf_map_lookup_elem(&adopted, &pid);
	struct space *space = listed ? bpf_map_lookup_elem(&spaces, listed) : NULL;

	if (!space || !space->awaits_leader)
		return;
	space->awaits_leader = false;
	if (*(volatile __u32 *)&space->threads)
		return;
	scratch->string_chunk = (struct tiptoe_chunk){ .space = *listed,
						       .end = TIPTOE_THREAD_EXITED,
						       .wait_status = KILLED_BY_UNKNOWN_SIGNAL };
	close_space(&scratch->string_chunk);
}

/* Returns the calling thread if it is a target that we have not met before. */
static struct thread *adopt(struct scratch *scratch, __u64 saved_at)
{
	__u64 task = bpf_get_current_task();
	struct thread *thread = NULL;

	if (fits_rule())
		__sync_fetch_and_add(&live_threads, 1);
	else if (!take_if_wanted())
		return NULL;
	if (read_registers(scratch, saved_at) && !is_32_bit(&scratch->registers)) {
		bpf_map_update_elem(&threads, &task, &scratch->blank, BPF_ANY);
		thread = bpf_map_lookup_elem(&threads, &task);
		if (!thread)
			__sync_fetch_and_add(&lost, 1);
	}
	if (!thread) {
		__sync_fetch_and_add(&live_threads, -1);
		return NULL;
	}
	join_process(thread, scratch);
	thread->phase = JUST_ADOPTED;
	return thread;
}

/* The calling thread if it is a target, which it may just have become or ceased to be. */
static struct thread *target_thread(struct scratch *scratch, __u64 saved_at)
{
	struct thread *thread = current_thread();

	if (!is_attaching)
		return thread;
	if (!thread)
		return adopt(scratch, saved_at);
	if (target_kind != TIPTOE_TARGET_CGROUP || is_in_cgroup())
		return thread;
	forget_current(thread, TIPTOE_THREAD_LEFT_CGROUP);
	return NULL;
}

static __always_inline void on_call_entry(struct scratch *scratch, const __u64 *args)
{
	struct thread *thread = target_thread(scratch, args[0]);
	struct space *space;

	if (!thread || is_repeat(thread, scratch) || thread->phase == AWAITING_EXEC ||
	    !read_registers(scratch, args[0]))
		return;
	if (thread->phase == IN_CALL || thread->phase == RETURNING_FROM_EXEC)
		saw_half_a_call = true;
	begin_call(thread, &scratch->registers, args[1]);
	send_strings(thread, scratch);
	/* The threads that it kills may end before this one does. */
	space = ends_group(&thread->call) ? bpf_map_lookup_elem(&spaces, &thread->chunk.space) :
					    NULL;
	if (space && !space->group_exited) {
		space->wait_status = (thread->call.args[0] & 0xff) << 8;
		space->group_exited = true;
	}
}

/* Only now do the registers show what kind of program it is. */
static void finish_exec(struct thread *thread, struct scratch *scratch)
{
	thread->phase = IN_PROGRAM;
	if (is_32_bit(&scratch->registers)) {
		forget_current(thread, TIPTOE_THREAD_EXECED_32_BIT);
	} else {
		end_thread(thread, TIPTOE_THREAD_EXECED);
		begin_thread(thread, scratch, false);
	}
}

/*
 * The end of a process wakes its sleepers, perhaps after we have closed its space. If this is
 * another process with the same pid, we meet it at its next call.
 */
static bool wakes_only_to_die(long result)
{
	__u64 *listed;
	__u32 pid;

	if (!is_attaching ||
	    (result != -EINTR && (result > -ERESTARTSYS || result < -ERESTART_RESTARTBLOCK)))
		return false;
	pid = bpf_get_current_pid_tgid() >> 32;
	listed = bpf_map_lookup_elem(&adopted, &pid);
	return listed && !bpf_map_lookup_elem(&spaces, listed) && !current_thread();
}

static __always_inline void on_call_exit(struct scratch *scratch, const __u64 *args)
{
	struct thread *thread =
		wakes_only_to_die((long)args[1]) ? NULL : target_thread(scratch, args[0]);
	bool refused;

	if (!thread || is_repeat(thread, scratch) || thread->phase == AWAITING_EXEC ||
	    !read_registers(scratch, args[0]))
		return;
	if (thread->phase == RETURNING_FROM_EXEC) {
		finish_exec(thread, scratch);
		return;
	}
	if (thread->phase == RETURNING_FROM_CLONE) {
		thread->phase = IN_PROGRAM;
		return;
	}
	refused = thread->phase == IN_PROGRAM;
	if (refused)
		saw_half_a_call = true;
	if (thread->phase != IN_CALL)
		begin_call(thread, &scratch->registers, saved_number(&scratch->registers));
	send_strings(thread, scratch);
	send_call(thread, TIPTOE_SYSCALL_RETURNED | (refused ? TIPTOE_SYSCALL_REFUSED : 0),
		  args[1]);
}

static __always_inline void on_new_task(struct scratch *scratch, const __u64 *args)
{
	bool same_space = args[1] & CLONE_THREAD;
	struct thread *parent = current_thread(), *child;
	__u64 task = args[0];

	if (parent ? is_repeat(parent, scratch) || (!same_space && !follow_children) :
		     !is_launching || !is_recorder())
		return;
	child = bpf_map_update_elem(&threads, &task, &scratch->blank, BPF_ANY) ?
			NULL :
			bpf_map_lookup_elem(&threads, &task);
	if (!child) {
		__sync_fetch_and_add(&lost, 1);
		return;
	}
	if (parent)
		child->chunk = parent->chunk;
	else
		is_launching = false;
	if (!same_space)
		child->chunk.parent_pid = current_ids().tgid;
	if (parent)
		child->phase = CHILD_RETURNS_FROM_CALL ? RETURNING_FROM_CLONE : IN_PROGRAM;
	else
		child->phase = AWAITING_EXEC;
	begin_thread(child, scratch, same_space);
	__sync_fetch_and_add(&live_threads, 1);
}

/* This hook and the next leave nothing for a later copy to do. */
static __always_inline void on_exec(struct scratch *scratch, const __u64 *args)
{
	struct thread *thread = current_thread();

	if (!thread)
		return;
	if (thread->phase == IN_CALL)
		send_call(thread, 0, 0);
	else if (thread->phase == IN_PROGRAM)
		saw_half_a_call = true;
	thread->phase = RETURNING_FROM_EXEC;
}

static __always_inline void on_exit(struct scratch *scratch, const __u64 *args)
{
	struct thread *thread = current_thread();

	/* Unless a signal killed it, we missed its last call. */
	if (thread && thread->phase == IN_PROGRAM)
		saw_half_a_call = true;
	if (thread)
		forget_current(thread, TIPTOE_THREAD_EXITED);
	else if (is_attaching && is_leader())
		stop_awaiting_leader(scratch);
	if (is_attaching && take_if_wanted())
		__sync_fetch_and_add(&live_threads, -1);
}

#define DEFINE_COPY(hook, tracepoint, handler, copy)                  \
	SEC("raw_tp/" tracepoint)                                     \
	int handler##_##copy(struct bpf_raw_tracepoint_args *context) \
	{                                                             \
		struct scratch *scratch = get_scratch(hook, copy);    \
                                                                      \
		if (scratch && !has_stopped)                          \
			handler(scratch, context->args);              \
		return 0;                                             \
	}
#define DEFINE_HOOK(...) \
	DEFINE_COPY(__VA_ARGS__, 0) DEFINE_COPY(__VA_ARGS__, 1) DEFINE_COPY(__VA_ARGS__, 2)

/* The daemon finds them in this order. */
DEFINE_HOOK(HOOK_SYSCALL_ENTRY, "sys_enter", on_call_entry)
DEFINE_HOOK(HOOK_SYSCALL_EXIT, "sys_exit", on_call_exit)
DEFINE_HOOK(HOOK_NEW_TASK, "task_newtask", on_new_task)
DEFINE_HOOK(HOOK_EXEC, "sched_process_exec", on_exec)
DEFINE_HOOK(HOOK_EXIT, "sched_process_exit", on_exit)
