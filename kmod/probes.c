// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "probes.h"

#include <linux/binfmts.h>
#include <linux/sched/signal.h>
#include <linux/tracepoint.h>

#include "compat.h"
#include "filter/table_updates.h"
#include "memory/mapping_changes.h"
#include "memory/regions.h"
#include "step.h"

static bool has_seen_entry __read_mostly, has_seen_exit __read_mostly;

static void note_seen(bool *seen)
{
	if (unlikely(!READ_ONCE(*seen)))
		WRITE_ONCE(*seen, true);
}

/* An untraced child may share a traced thread's address space. */
static void note_syscall(const struct tiptoe_thread *thread, struct pt_regs *regs)
{
	if (thread || atomic_read(&current->mm->mm_users) > 1)
		tiptoe_maps_note_syscall(regs);
}

/* Stepping stays off during a call: the kernel would follow it with a SIGTRAP on the way out. */
static void on_syscall_entry(void *data, struct pt_regs *regs, long nr)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();

	note_seen(&has_seen_entry);
	tiptoe_foreign_enter(regs, thread && tiptoe_thread_keeps_memory(thread));
	note_syscall(thread, regs);
	if (!thread)
		return;
	if (thread->phase != TIPTOE_AWAITING_EXEC && thread->phase != TIPTOE_YIELDED) {
		tiptoe_step_disarm(thread);
		/* A restart runs the call again without a trap first, and a debugger may edit it. */
		tiptoe_syscall_enter(thread, regs);
		thread->syscall.admitted = nr != -1;
	}
	tiptoe_thread_unclaim(thread);
}

static bool may_change_uid(int nr)
{
	return nr == __NR_setuid || nr == __NR_setreuid || nr == __NR_setresuid;
}

/*
 * A call that seccomp or a debugger refuses comes here without having been seen to enter, and so
 * does the one that a thread was in when we attached.
 */
static void on_syscall_exit(void *data, struct pt_regs *regs, long result)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();
	int nr = tiptoe_arch_syscall_number(regs);

	note_seen(&has_seen_exit);
	tiptoe_foreign_exit(regs, result);
	note_syscall(thread, regs);
	if (unlikely(may_change_uid(nr)))
		tiptoe_targets_notice(current);
	/* A sibling of a traced thread, or one whose calls a debugger hides from us. */
	if ((!thread || thread->phase == TIPTOE_YIELDED) &&
	    unlikely(tiptoe_syscall_may_map_code(regs)))
		tiptoe_targets_notice_code();
	if (!thread)
		return;
	tiptoe_step_disarm(thread);
	if (thread->phase == TIPTOE_NATIVE && nr >= 0) {
		tiptoe_syscall_enter(thread, regs);
		thread->syscall.admitted = !thread->stream->chunk;
	} else if (thread->phase == TIPTOE_SUSPENDED && thread->causes & TIPTOE_CAUSE_RESTART) {
		tiptoe_syscall_enter(thread, regs);
	}
	if (thread->phase == TIPTOE_IN_SYSCALL)
		tiptoe_syscall_exit(thread, regs);
	if (thread->phase != TIPTOE_NATIVE || nr < 0)
		tiptoe_step_suspend(thread);
	tiptoe_thread_unclaim(thread);
}

static struct tiptoe_thread *follow(struct tiptoe_thread *from, struct task_struct *task,
				    bool same_space)
{
	struct tiptoe_address_space *parent =
		from->phase == TIPTOE_AWAITING_EXEC ? NULL : from->stream->space;
	struct tiptoe_thread *thread = tiptoe_thread_create(
		from->recording, task, same_space ? parent : NULL, parent, TIPTOE_SUSPENDED);

	if (thread == ERR_PTR(-ENOMEM))
		tiptoe_recording_stop(from->recording, TIPTOE_STOP_NO_MEMORY);
	if (IS_ERR(thread))
		return NULL;
	tiptoe_step_resume_later(thread, task);
	return thread;
}

/* It may be gone before anyone looks. The daemon passes on what a lone parent's child writes. */
static void note_sharer(struct tiptoe_thread *parent, bool is_thread, bool is_followed)
{
	struct tiptoe_address_space *space = parent->stream->space;

	if (!is_thread)
		set_bit(TIPTOE_SPACE_LENT_MEMORY, &space->flags);
	if (!is_followed || tiptoe_thread_is_filtered(parent) ||
	    (!is_thread && get_nr_threads(current) > 1))
		atomic_inc(&space->escapes);
}

static void note_left_out(struct tiptoe_thread *parent, struct task_struct *child)
{
	struct tiptoe_left_out *record =
		tiptoe_stream_spare(parent->stream) ?
			tiptoe_stream_add(parent->stream, TIPTOE_RECORD_LEFT_OUT, sizeof(*record)) :
			NULL;

	if (record)
		record->pid = task_tgid_nr_ns(child, parent->recording->pid_ns);
	tiptoe_stream_commit(parent->stream);
}

/* Runs in the parent, before the child is first woken. */
static void on_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();
	bool same_space = same_thread_group(parent, child), is_followed = false;

	if (thread && thread->phase != TIPTOE_AWAITING_EXEC && !(child->flags & PF_KTHREAD) &&
	    (same_space || tiptoe_recording_has(thread->recording, TIPTOE_FOLLOW_CHILDREN)) &&
	    tiptoe_targets_allow(thread->recording, child))
		is_followed = follow(thread, child, same_space);
	if (thread && !same_space &&
	    !tiptoe_recording_has(thread->recording, TIPTOE_FOLLOW_CHILDREN))
		note_left_out(thread, child);
	if (thread && child->mm == parent->mm)
		note_sharer(thread, same_space, is_followed);
	if (thread)
		tiptoe_thread_unclaim(thread);
	tiptoe_targets_notice(child);
}

static void on_exec(void *data, struct task_struct *task, pid_t old_pid, struct linux_binprm *bprm)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim(), *next;

	if (thread && tiptoe_arch_is_32_bit(task)) {
		tiptoe_step_end(thread, TIPTOE_THREAD_EXECED_32_BIT, 0);
	} else if (thread) {
		/* The new thread comes first, so that the recording never seems to have run out. */
		thread->is_replaced = true;
		next = follow(thread, task, false);
		if (next)
			tiptoe_filter_hand_over(&next->filter, &thread->filter);
		tiptoe_step_end(thread, TIPTOE_THREAD_EXECED, 0);
	}
	tiptoe_targets_notice(task);
}

/* Runs with interrupts off, under the locks of cgroups. */
static void on_cgroup_move(void *data, struct cgroup *cgroup, const char *path,
			   struct task_struct *task, bool whole_process)
{
	struct task_struct *sibling;

	rcu_read_lock();
	for_each_thread(task, sibling)
		if (whole_process || sibling == task)
			tiptoe_targets_notice(sibling);
	rcu_read_unlock();
}

static void on_exit(void *data, TIPTOE_EXIT_PROBE_ARGS)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();
	bool whole_group = READ_ONCE(task->signal->flags) & SIGNAL_GROUP_EXIT;

	if (thread)
		tiptoe_step_end(thread, TIPTOE_THREAD_EXITED,
				whole_group ? task->signal->group_exit_code : task->exit_code);
}

static bool is_fault(int number, const struct kernel_siginfo *info)
{
	return (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
		number == SIGTRAP) &&
	       info->si_code > SI_USER && info->si_code != SI_KERNEL;
}

/*
 * Runs under siglock, before the frame is built: disarming keeps the step bit out of it. A thread
 * that awaits its exec stays claimed until its next call.
 */
static void on_signal(void *data, int number, struct kernel_siginfo *info,
		      struct k_sigaction *action)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();
	__sighandler_t handler = action->sa.sa_handler;
	bool handled = handler != SIG_DFL && handler != SIG_IGN;
	struct tiptoe_signal *signal = NULL;

	if (!thread || thread->phase == TIPTOE_AWAITING_EXEC)
		return;
	if (info != SEND_SIG_NOINFO && info != SEND_SIG_PRIV && is_fault(number, info) &&
	    (number == SIGSEGV || number == SIGBUS))
		tiptoe_mappings_after_fault(thread, (unsigned long)info->si_addr,
					    number == SIGSEGV && info->si_code == SEGV_MTESERR);
	tiptoe_step_disarm(thread);
	/* A call that is dispatched to the target's own handler passes neither tracepoint. */
	if (thread->phase == TIPTOE_IN_SYSCALL)
		tiptoe_syscall_exit(thread, current_pt_regs());
	tiptoe_step_suspend(thread);
	/* This signal may have put off the publishing that comes before a call. */
	thread->syscall.prepared &= TIPTOE_CAN_TRAP_FIRST;
	/* Without info it is the SIGKILL that follows another thread's exit, exec or crash. */
	if (info == SEND_SIG_NOINFO || info == SEND_SIG_PRIV)
		return;
	tiptoe_step_note_signal_frame(thread);
	/* Of a thread that is not being recorded, only a crash is of interest. */
	if (!tiptoe_thread_keeps_memory(thread) && (handled || !is_fault(number, info)))
		return;
	if (tiptoe_stream_room(thread->stream) > TIPTOE_INSTRUCTION_ROOM - SZ_512)
		signal = tiptoe_stream_add(thread->stream, TIPTOE_RECORD_SIGNAL, sizeof(*signal));
	if (signal) {
		signal->record.flags = handled ? TIPTOE_SIGNAL_HANDLED : 0;
		signal->number = number;
		signal->code = info->si_code;
		signal->pc = instruction_pointer(current_pt_regs());
		if (is_fault(number, info)) {
			signal->record.flags |= TIPTOE_SIGNAL_FAULT;
			signal->addr = (unsigned long)info->si_addr;
		}
	}
	tiptoe_stream_commit(thread->stream);
	thread->in_new_signal_frame = handled && thread->stream->chunk;
	if (handled)
		thread->causes |= TIPTOE_CAUSE_SIGNAL;
}

static void suspend_for(enum tiptoe_cause cause)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();

	if (!thread)
		return;
	thread->causes |= cause;
	tiptoe_step_suspend(thread);
}

/* Whether it goes to sleep until someone else lets it go on. */
static bool is_held(struct task_struct *task)
{
#ifdef CONFIG_CGROUPS
	if (task->frozen)
		return true;
#endif
	return task_is_stopped_or_traced(task) || tiptoe_is_frozen(task);
}

/*
 * Runs under the run queue's lock. A debugger acts only once its tracee is off the CPU, so it finds
 * stepping off, and whatever is on afterwards is its own.
 */
static void on_switch(void *data, bool preempted, struct task_struct *previous,
		      TIPTOE_SWITCH_PROBE_ARGS)
{
	struct tiptoe_thread *thread;

	if (unlikely(task_is_traced(previous)))
		suspend_for(TIPTOE_CAUSE_DEBUGGER);
	if (unlikely(!preempted && is_held(previous)) && (thread = tiptoe_thread_claim()))
		tiptoe_step_rest(thread);
	/* Only its own system call can give a lone thread a sibling. */
	if (get_nr_threads(previous) <= 1)
		return;
	rcu_read_lock();
	thread = tiptoe_thread_find(previous);
	if (thread)
		tiptoe_step_leave_cpu(thread);
	rcu_read_unlock();
}

/* Runs as pc moves to the abort handler. */
static void on_rseq_abort(void *data, unsigned long pc, unsigned long start, unsigned long length,
			  unsigned long abort_pc)
{
	struct tiptoe_thread *thread;

	if (!TIPTOE_RSEQ_ABORTS_LAST) {
		suspend_for(TIPTOE_CAUSE_RSEQ);
	} else if ((thread = tiptoe_thread_claim())) {
		thread->causes |= TIPTOE_CAUSE_RSEQ;
		tiptoe_step_follow_jump(thread);
		tiptoe_thread_unclaim(thread);
	}
}

/*
 * Runs before the kernel emulates one of the three functions in x86-64's legacy page, and returns
 * from it. The next trap would come only after the caller's next instruction.
 */
static void on_vsyscall(void *data, int nr)
{
	static const u8 sizes[][2] = { { 16, 8 }, { 8, 0 }, { 4, 4 } };
	struct tiptoe_thread *thread = tiptoe_thread_claim();
	struct tiptoe_syscall call;

	if (thread && tiptoe_thread_armed(thread)) {
		tiptoe_arch_next_syscall(&thread->arch, &call);
		for (int i = 0; (u32)nr < ARRAY_SIZE(sizes) && i < ARRAY_SIZE(*sizes); i++)
			if (call.args[i] && tiptoe_thread_keeps_memory(thread))
				tiptoe_region_add(thread->stream, TIPTOE_REGION_UNRECORDED,
						  call.args[i], sizes[nr][i]);
		thread->causes |= TIPTOE_CAUSE_VSYSCALL;
		tiptoe_step_suspend(thread);
	}
	if (thread)
		tiptoe_thread_unclaim(thread);
}

static struct probe {
	const char *name;
	void *function;
	bool needed;
	struct tracepoint *tracepoint;
} probes[] = {
	/* tiptoe_probes_check() knows the places of the first two. */
	{ "sys_enter", on_syscall_entry, true },
	{ "sys_exit", on_syscall_exit, true },
	{ "sched_process_fork", on_fork, true },
	{ "sched_process_exec", on_exec, true },
	{ "sched_process_exit", on_exit, true },
	{ "sched_switch", on_switch, true },
	{ "signal_deliver", on_signal, true },
	{ "cgroup_attach_task", on_cgroup_move, IS_ENABLED(CONFIG_CGROUPS) },
	{ "rseq_ip_fixup", on_rseq_abort, IS_ENABLED(CONFIG_RSEQ) },
	{ "emulate_vsyscall", on_vsyscall, IS_ENABLED(CONFIG_X86_VSYSCALL_EMULATION) },
};

static DEFINE_MUTEX(users_lock);
static unsigned int users;
static bool is_registered;

static void match_tracepoint(struct tracepoint *tracepoint, void *data)
{
	for (int i = 0; i < ARRAY_SIZE(probes); i++)
		if (!strcmp(tracepoint->name, probes[i].name))
			probes[i].tracepoint = tracepoint;
}

int tiptoe_probes_init(void)
{
	for_each_kernel_tracepoint(match_tracepoint, NULL);
	for (int i = 0; i < ARRAY_SIZE(probes); i++) {
		if (probes[i].needed && !probes[i].tracepoint) {
			pr_err("this kernel has no %s tracepoint\n", probes[i].name);
			return -ENODEV;
		}
	}
	return 0;
}

static void unregister_probes(int count)
{
	while (count--)
		if (probes[count].tracepoint)
			tracepoint_probe_unregister(probes[count].tracepoint,
						    probes[count].function, NULL);
	tiptoe_arch_unhook();
	tracepoint_synchronize_unregister();
}

static int register_probes(void)
{
	int err = tiptoe_arch_hook();

	has_seen_entry = has_seen_exit = false;
	for (int i = 0; !err && i < ARRAY_SIZE(probes); i++) {
		if (probes[i].tracepoint)
			err = tracepoint_probe_register(probes[i].tracepoint, probes[i].function,
							NULL);
		if (err)
			unregister_probes(i);
	}
	return err;
}

int tiptoe_probes_get(void)
{
	int err = 0;

	mutex_lock(&users_lock);
	if (!is_registered)
		err = register_probes();
	is_registered = !err;
	users += !err;
	mutex_unlock(&users_lock);
	return err;
}

/* QEMU 7.2 can keep running code that was patched while another CPU was translating it. */
int tiptoe_probes_check(void)
{
	struct probe *silent = NULL;
	int err = 0;

	mutex_lock(&users_lock);
	if (!READ_ONCE(has_seen_entry) || !READ_ONCE(has_seen_exit)) {
		silent = &probes[READ_ONCE(has_seen_entry) ? 1 : 0];
		tracepoint_probe_unregister(silent->tracepoint, silent->function, NULL);
		err = tracepoint_probe_register(silent->tracepoint, silent->function, NULL);
	}
	mutex_unlock(&users_lock);
	return silent ? err ?: -EAGAIN : 0;
}

static void unregister_if_unused(struct work_struct *work)
{
	mutex_lock(&users_lock);
	if (!users && is_registered) {
		unregister_probes(ARRAY_SIZE(probes));
		is_registered = false;
	}
	mutex_unlock(&users_lock);
}

static DECLARE_WORK(unregister_work, unregister_if_unused);

/* Unregistering takes several grace periods, which the daemon's exit need not wait for. */
void tiptoe_probes_put(void)
{
	mutex_lock(&users_lock);
	if (!--users)
		tiptoe_queue_cleanup(&unregister_work);
	mutex_unlock(&users_lock);
}
