/* SPDX-License-Identifier: GPL-2.0-only */
/* arm64's side of ../fast/interpreter.h. */
#ifndef TIPTOE_ARM64_INTERPRETER_H
#define TIPTOE_ARM64_INTERPRETER_H

#include "compat.h"
#include "isa/a64/a64_log.h"

#define TIPTOE_LONGEST_RUN A64_LONGEST_RUN
#define TIPTOE_WORK_BEFORE_RUN EXIT_TO_USER_MODE_WORK
#define TIPTOE_INTERPRETER_TAIL (system_supports_sve() ? sizeof(struct a64_sve) : 0)
#define tiptoe_arch_cache a64_cache

struct tiptoe_arch_interpreter {
	struct a64_cpu cpu;
	struct a64_sve *sve; /* only on a CPU that has it */
};

#endif
