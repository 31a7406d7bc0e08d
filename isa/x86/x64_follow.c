// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The loop for a thread that is outside the scope: nothing is recorded but what it writes. */
#define LOOP_MODE X64_FOLLOWS

#include "x64_loop_body.h"

void x64_run_following(struct x64_cpu *cpu, struct isa_run *run)
{
	run_loop(cpu, run);
}
