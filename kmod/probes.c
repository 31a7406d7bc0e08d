// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "probes.h"

#include <linux/binfmts.h>
#include <linux/sched/signal.h>
#include <linux/tracepoint.h>

#include "compat.h"
#include "step.h"

/* An untraced child may share a traced thread's address space. */
static void note_call(const struct tiptoe_thread *thread, struct pt_regs *regs)
{
	if (thread || atomic_read(&current->mm->mm_users) > 1)
		tiptoe_maps_note_call(regs);
}

/* Stepping stays off during a call: the kernel would answer it with a SIGTRAP on the way out. */
static void on_call_entry(void *data, struct pt_regs *regs, long nr)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();

	note_call(thread, regs);
	if (!thread)
		return;
	if (thread->phase != TIPTOE_AWAITING_EXEC && thread->phase != TIPTOE_YIELDED) {
		tiptoe_step_disarm(thread);
		/* A restart runs the call again without a trap first, and a debugger may edit it. */
		tiptoe_call_enter(thread, regs);
		thread->call.admitted = nr != -1;
	}
	tiptoe_thread_unclaim(thread);
}

/* A call that seccomp or a debugger refuses comes here without having been seen to enter. */
static void on_call_exit(void *data, struct pt_regs *regs, long result)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();

	note_call(thread, regs);
	if (!thread)
		return;
	tiptoe_step_disarm(thread);
	if (thread->phase == TIPTOE_SUSPENDED && thread->causes & TIPTOE_CAUSE_RESTART)
		tiptoe_call_enter(thread, regs);
	if (thread->phase == TIPTOE_IN_CALL)
		tiptoe_call_exit(thread, regs);
	tiptoe_step_suspend(thread);
	tiptoe_thread_unclaim(thread);
}

static void follow(struct tiptoe_thread *from, struct task_struct *task, bool same_space)
{
	struct tiptoe_stream *parent = from->phase == TIPTOE_AWAITING_EXEC ? NULL : from->stream;
	struct tiptoe_thread *thread =
		tiptoe_thread_create(from->recording, task, same_space ? parent : NULL, parent);

	if (!IS_ERR(thread))
		tiptoe_step_resume_later(thread, task);
	else if (PTR_ERR(thread) == -ENOMEM)
		tiptoe_recording_stop(from->recording, TIPTOE_STOP_NO_MEMORY);
}

/* Runs in the parent, before the child is first woken. */
static void on_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();
	bool same_space = same_thread_group(parent, child);

	if (!thread)
		return;
	if (thread->phase != TIPTOE_AWAITING_EXEC && !(child->flags & PF_KTHREAD) &&
	    (same_space || thread->recording->config.flags & TIPTOE_FOLLOW_CHILDREN))
		follow(thread, child, same_space);
	tiptoe_thread_unclaim(thread);
}

static void end_thread(struct tiptoe_thread *thread, enum tiptoe_thread_end end, u32 wait_status)
{
	tiptoe_step_disarm(thread);
	if (thread->phase == TIPTOE_IN_CALL)
		tiptoe_call_abandon(thread);
	tiptoe_stream_commit(thread->stream);
	tiptoe_thread_end(thread, end, wait_status);
}

/* The new thread comes first, so that the recording never seems to have run out of them. */
static void on_exec(void *data, struct task_struct *task, pid_t old_pid, struct linux_binprm *bprm)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();

	if (!thread)
		return;
	if (is_compat_task()) {
		end_thread(thread, TIPTOE_THREAD_EXECED_32_BIT, 0);
		return;
	}
	follow(thread, task, false);
	end_thread(thread, TIPTOE_THREAD_EXECED, 0);
}

static void on_exit(void *data, TIPTOE_EXIT_PROBE_ARGS)
{
	struct tiptoe_thread *thread = tiptoe_thread_claim();
	bool whole_group = READ_ONCE(task->signal->flags) & SIGNAL_GROUP_EXIT;

	if (thread)
		end_thread(thread, TIPTOE_THREAD_EXITED,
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
	tiptoe_step_suspend(thread);
	/* Without info it is the SIGKILL that follows another thread's exit, exec or crash. */
	if (info == SEND_SIG_NOINFO || info == SEND_SIG_PRIV)
		return;
	tiptoe_step_note_signal_frame(thread);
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
	thread->in_new_signal_frame = handled;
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

/*
 * Runs under the run queue's lock. A debugger acts only once its tracee is off the CPU, so it finds
 * stepping off, and whatever is on afterwards is its own.
 */
static void on_switch(void *data, bool preempted, struct task_struct *previous,
		      struct task_struct *next, unsigned int previous_state)
{
	if (unlikely(task_is_traced(previous)))
		suspend_for(TIPTOE_CAUSE_DEBUGGER);
}

/* Runs just before pc moves to the abort handler. */
static void on_rseq_abort(void *data, unsigned long pc, unsigned long start, unsigned long length,
			  unsigned long abort_pc)
{
	suspend_for(TIPTOE_CAUSE_RSEQ);
}

static struct probe {
	const char *name;
	void *function;
	bool needed;
	struct tracepoint *tracepoint;
} probes[] = {
	{ "sys_enter", on_call_entry, true },
	{ "sys_exit", on_call_exit, true },
	{ "sched_process_fork", on_fork, true },
	{ "sched_process_exec", on_exec, true },
	{ "sched_process_exit", on_exit, true },
	{ "sched_switch", on_switch, true },
	{ "signal_deliver", on_signal, true },
	{ "rseq_ip_fixup", on_rseq_abort, IS_ENABLED(CONFIG_RSEQ) },
};

static DEFINE_MUTEX(users_lock);
static unsigned int users;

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
	if (!users)
		err = register_probes();
	if (!err)
		users++;
	mutex_unlock(&users_lock);
	return err;
}

void tiptoe_probes_put(void)
{
	mutex_lock(&users_lock);
	if (!--users)
		unregister_probes(ARRAY_SIZE(probes));
	mutex_unlock(&users_lock);
}
