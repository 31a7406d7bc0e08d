// SPDX-License-Identifier: GPL-2.0-only
#include "resume_flag.h"

#include <linux/interrupt.h>
#include <linux/sched/task_stack.h>
#include <linux/tracepoint.h>

#include "prepared.h"
#include "thread.h"

#define INT3 0xcc

/* Its signal's frame would show the flag, and a stepped thread is often interrupted. */
static bool steps_int3(const struct tiptoe_thread *thread, const struct pt_regs *regs)
{
	const struct tiptoe_workspace *workspace = thread->arch.workspace;

	return thread->phase == TIPTOE_STEPPING && workspace && !current->ptrace &&
	       workspace->next.has_code && workspace->next.pc == regs->ip &&
	       workspace->next.code[0] == INT3;
}

/*
 * We never need the flag, as we step past our breakpoints. Other people's do. One of ours counts
 * while it is off too: a signal's frame would keep the flag until it is on again.
 */
static void on_vector(void *data, int vector)
{
	struct pt_regs *regs = current_pt_regs();
	struct tiptoe_thread *thread;

	rcu_read_lock();
	thread = tiptoe_thread_find(current);
	if (thread && (tiptoe_breakpoints_include(&thread->filter.breakpoints, regs->ip) ||
		       steps_int3(thread, regs)))
		regs->flags &= ~X86_EFLAGS_RF;
	rcu_read_unlock();
}

static void on_device(void *data, int irq, struct irqaction *action)
{
	on_vector(data, irq);
}

static struct {
	const char *name;
	void *function;
	struct tracepoint *registered;
} probes[] = {
	{ "local_timer_entry", on_vector },   { "reschedule_entry", on_vector },
	{ "call_function_entry", on_vector }, { "call_function_single_entry", on_vector },
	{ "irq_work_entry", on_vector },      { "irq_handler_entry", on_device },
};

static void register_probe(struct tracepoint *tracepoint, void *result)
{
	int *err = result;

	for (int i = 0; !*err && i < ARRAY_SIZE(probes); i++) {
		if (strcmp(tracepoint->name, probes[i].name))
			continue;
		*err = tracepoint_probe_register(tracepoint, probes[i].function, NULL);
		probes[i].registered = *err ? NULL : tracepoint;
	}
}

int tiptoe_resume_flag_hook(void)
{
	int err = 0;

	for_each_kernel_tracepoint(register_probe, &err);
	return err;
}

void tiptoe_resume_flag_unhook(void)
{
	for (int i = 0; i < ARRAY_SIZE(probes); i++) {
		if (probes[i].registered)
			tracepoint_probe_unregister(probes[i].registered, probes[i].function, NULL);
		probes[i].registered = NULL;
	}
}
