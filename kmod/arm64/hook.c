// SPDX-License-Identifier: GPL-2.0-only
/*
 * A step trap that nobody claims becomes a SIGTRAP in arm64_force_sig_fault(). For our threads, a
 * kprobe on its first instruction calls tiptoe_step_trap() in its place, so no signal is ever made.
 * The kernel then sets the step bit again, if stepping is still on.
 */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "hook.h"

#include <linux/kprobes.h>
#include <asm/traps.h>

#include "step.h"

static struct kprobe step_probe;

static int redirect_step(struct kprobe *probe, struct pt_regs *regs)
{
	struct tiptoe_thread *thread;

	if ((int)regs->regs[0] != SIGTRAP || (int)regs->regs[1] != TRAP_TRACE)
		return 0;
	/* A thread that a debugger steps stays claimed: the signal's stop comes next. */
	thread = tiptoe_thread_claim();
	if (!thread || !tiptoe_thread_armed(thread))
		return 0;
	regs->regs[0] = (unsigned long)thread;
	instruction_pointer_set(regs, (unsigned long)tiptoe_step_trap);
	return 1;
}
NOKPROBE_SYMBOL(redirect_step);

int tiptoe_arch_hook(void)
{
	int err;

	step_probe = (struct kprobe){
		.symbol_name = "arm64_force_sig_fault",
		.pre_handler = redirect_step,
	};
	err = register_kprobe(&step_probe);
	if (err) {
		pr_err("cannot hook %s: error %d\n", step_probe.symbol_name, err);
		return err;
	}
	/* With kprobes switched off that succeeds too, and the first step would kill the target. */
	if (le32_to_cpu(READ_ONCE(*(__le32 *)step_probe.addr)) == BRK64_OPCODE_KPROBES)
		return 0;
	pr_err("kprobes are switched off: write 1 to /sys/kernel/debug/kprobes/enabled\n");
	unregister_kprobe(&step_probe);
	return -ENODEV;
}

void tiptoe_arch_unhook(void)
{
	unregister_kprobe(&step_probe);
}

void tiptoe_force_fault(int signal, int code, unsigned long addr)
{
	((typeof(&arm64_force_sig_fault))step_probe.addr)(signal, code, (tiptoe_fault_address)addr,
							  "store-exclusive");
}
