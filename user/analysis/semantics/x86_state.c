// SPDX-License-Identifier: MIT
/* The processor's own state, and the instructions that save and restore the vector registers. */
#include <sys/param.h>

#include "analysis/semantics/x86_flows.h"

/* Offsets in a save area. They are the same in the compacted format. */
#define AREA_XMM 160
#define AREA_HEADER 512
#define AREA_YMM 576
#define PART_XMM 2
#define PART_YMM 4

/* The detail has a bit for each register that gets a value. */
static bool ask_processor(const struct x86_step *s)
{
	for (unsigned int number = AX; number <= BX; number++) {
		struct x86_operand reg = x86_register(number, 4);

		if (s->detail >> number & 1) {
			flow_new(s->out, FLOW_CPU, reg.loc, reg.size);
			x86_end(s, &reg);
		}
	}
	return true;
}

/* With the detail set, the flags say whether there was a value. */
static bool from_processor(const struct x86_step *s)
{
	flow_new(s->out, FLOW_CPU, s->operands[0].loc, s->operands[0].size);
	flow_new(s->out, FLOW_CPU, TAINT_FLAGS, s->detail ? STATUS_FLAGS : 0);
	return x86_end(s, &s->operands[0]);
}

/* With the detail set it is syscall, which keeps the pc in rcx and the flags in r11. */
static bool system_call(const struct x86_step *s)
{
	flow_new(s->out, FLOW_SYSCALL, x86_loc(AX), 8);
	flow_new(s->out, FLOW_SYSCALL, x86_loc(CX), s->detail ? 8 : 0);
	flow_new(s->out, FLOW_SYSCALL, x86_loc(11), s->detail ? 8 : 0);
	return true;
}

static bool interrupt(const struct x86_step *s)
{
	return !s->inst->svc || system_call(s);
}

/* Without a shadow stack it is a nop. */
static bool read_shadow_stack(const struct x86_step *s)
{
	return !s->inst->reg_mask || from_processor(s);
}

static bool nothing(const struct x86_step *s)
{
	(void)s;
	return true;
}

static bool accesses(const struct x86_step *s, uint64_t loc)
{
	for (size_t i = 0; i < s->inst->access_count; i++)
		if (loc - memory_loc(s->inst->accesses[i].addr) < s->inst->accesses[i].size)
			return true;
	return false;
}

/* fxsave and fxrstor have the detail set. For the others, eax chooses among what the CPU has. */
static unsigned int wanted_parts(const struct x86_step *s)
{
	return s->detail ? PART_XMM : s->before->regs[x64_slot(AX)] & (PART_XMM | PART_YMM);
}

/* What was written between two offsets is not from a register that we follow. */
static void save_other_state(const struct x86_step *s, uint64_t from, uint64_t to)
{
	for (size_t i = 0; i < s->inst->access_count; i++) {
		const struct qbdt_access *access = &s->inst->accesses[i];
		const uint64_t at = memory_loc(access->addr) - s->operands[0].loc;
		const uint64_t start = MAX(at, from), end = MIN(at + access->size, to);

		if (access->direction & QBDT_WRITE && start < end)
			flow_new(s->out, FLOW_CPU, s->operands[0].loc + start, end - start);
	}
}

static bool save(const struct x86_step *s)
{
	const uint64_t area = s->operands[0].loc;
	const unsigned int parts = wanted_parts(s), count = 2 * s->word;
	const bool has_xmm = parts & PART_XMM,
		   has_ymm = parts & PART_YMM && accesses(s, area + AREA_YMM);

	for (unsigned int i = 0; i < count; i++) {
		flow_copy(s->out, area + AREA_XMM + i * XMM, vector_loc(i), has_xmm * XMM);
		flow_copy(s->out, area + AREA_YMM + i * XMM, vector_loc(i) + XMM, has_ymm * XMM);
	}
	save_other_state(s, 0, AREA_XMM);
	save_other_state(s, AREA_XMM + has_xmm * count * XMM, AREA_YMM);
	save_other_state(s, AREA_YMM + has_ymm * count * XMM, UINT32_MAX);
	return s->inst->access_count;
}

/* The header's first byte lists the parts that the area holds. The others become zeros. */
static unsigned int held_parts(const struct x86_step *s)
{
	for (size_t i = 0; i < s->inst->access_count && !s->detail; i++) {
		const struct qbdt_access *access = &s->inst->accesses[i];
		const uint64_t at = s->operands[0].loc + AREA_HEADER - memory_loc(access->addr);

		if (access->value && at < access->size)
			return ((const uint8_t *)access->value)[at];
	}
	return PART_XMM | PART_YMM;
}

static bool restore(const struct x86_step *s)
{
	const uint64_t area = s->operands[0].loc;
	const unsigned int wanted = wanted_parts(s), held = held_parts(s);
	const bool loads_ymm = wanted & held & PART_YMM && accesses(s, area + AREA_YMM);

	for (unsigned int i = 0; i < 2 * s->word; i++) {
		if (wanted & held & PART_XMM)
			flow_copy(s->out, vector_loc(i), area + AREA_XMM + i * XMM, XMM);
		else if (wanted & PART_XMM)
			flow_new(s->out, FLOW_CONSTANT, vector_loc(i), XMM);
		if (loads_ymm)
			flow_copy(s->out, vector_loc(i) + XMM, area + AREA_YMM + i * XMM, XMM);
		else if (wanted & ~held & PART_YMM)
			flow_new(s->out, FLOW_CONSTANT, vector_loc(i) + XMM, XMM);
	}
	return s->inst->access_count;
}

const struct x86_row x86_state_rows[] = {
	{ "rdtsc xgetbv rdpkru rdpmc", ask_processor, 1 << AX | 1 << DX },
	{ "rdtscp", ask_processor, 1 << AX | 1 << CX | 1 << DX },
	{ "cpuid", ask_processor, 1 << AX | 1 << CX | 1 << DX | 1 << BX },
	{ "rdrand rdseed", from_processor, true },
	{ "rdfsbase rdgsbase rdpid stmxcsr fnstcw", from_processor, false },
	{ "rdsspd rdsspq", read_shadow_stack, 0 },
	{ "syscall", system_call, true },
	{ "int", interrupt, 0 },
	{ "xsave xsave64 xsavec xsavec64 xsaveopt xsaveopt64", save, false },
	{ "fxsave fxsave64", save, true },
	{ "xrstor xrstor64", restore, false },
	{ "fxrstor fxrstor64", restore, true },
	{ "nop pause endbr32 endbr64 lfence mfence sfence clflush clflushopt clwb cldemote "
	  "prefetchnta prefetcht0 prefetcht1 prefetcht2 prefetchw int1 int3 wait ldmxcsr fldcw",
	  nothing, 0 },
	{},
};
