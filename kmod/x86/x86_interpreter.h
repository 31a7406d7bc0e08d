/* SPDX-License-Identifier: GPL-2.0-only */
/* x86-64's side of ../fast/interpreter.h. */
#ifndef TIPTOE_X86_INTERPRETER_H
#define TIPTOE_X86_INTERPRETER_H

#include "compat.h"
#include "isa/x86/x64_loops.h"

#define TIPTOE_LONGEST_RUN X64_LONGEST_RUN
#define TIPTOE_WORK_BEFORE_RUN (EXIT_TO_USER_MODE_WORK | _TIF_NEED_FPU_LOAD)
#define TIPTOE_INTERPRETER_TAIL 0
#define tiptoe_arch_cache x64_cache

struct tiptoe_arch_interpreter {
	struct x64_cpu cpu;
	u64 xmm[X64_VECTORS][2], uppers[X64_VECTORS][2];
	u64 next_flush; /* a count of instructions */
	u32 mxcsr; /* as the run found it */
};

#endif
