// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* What the loops do seldom, and have no room for in their pages. */
#include "a64_loop.h"
#include "a64_run_alu.h"
#include "isa/sp_use.h"

u64 a64_entries[1 << A64_CACHE_BITS];

bool a64_refuse(struct a64_cpu *cpu, u32 code)
{
	return false;
}

int a64_check_landing(const struct a64_cpu *cpu)
{
	u64 code;

	return a64_read(cpu, cpu->regs.pc, 4, &code) ? a64_is_landing_pad(code, cpu->btype) : -1;
}

static bool use_sp(struct a64_cpu *cpu, u32 code)
{
	if (cpu->tracks_sp)
		cpu->machine->before_sp_use(cpu, tiptoe_a64_sp_use(code));
	return add_immediate(cpu, code);
}

u64 a64_make_entry(u32 code, u64 features)
{
	a64_handler handler = tiptoe_a64_sp_use(code) ? use_sp : a64_decode(code, features);
	u64 entry = code;

	if (handler)
		entry |= ((u64)handler - (u64)a64_refuse) << A64_HANDLER_SHIFT |
			 (u64)(handler == use_sp ? 0 : a64_form_of(code)) << A64_FORM_SHIFT;
	ISA_ONCE(*a64_entry_slot(code)) = entry;
	return entry;
}
