// SPDX-License-Identifier: MIT
#include "analysis/diff/sources.h"

#include "analysis/semantics/model.h"
#include "arch/x86.h"
#include "util/text.h"

#define VECTOR_BYTES 16
#define FLAGS_LOCS (FLAG_HALF_CARRY + 1)

void sources_add_flags(const struct arch *arch, struct registers *registers)
{
	if (arch->has_nzcv)
		registers->flags = true;
	else
		registers->general |= UINT64_C(1) << X86_FLAGS_SLOT;
}

static void add_source(const struct arch *arch, struct sources *sources, const struct flow *flow)
{
	struct registers *registers =
		flow->kind == FLOW_ADDRESS ? &sources->addresses : &sources->values;
	const uint64_t loc = flow->from;

	if (loc < TAINT_FLAGS) {
		registers->general |= UINT64_C(1) << loc / 8;
	} else if (loc < TAINT_BRANCH) {
		sources_add_flags(arch, registers);
	} else if (loc >= TAINT_VECTORS && loc < TAINT_PREDICATES) {
		registers->vectors |= UINT32_C(1) << (loc - TAINT_VECTORS) / MAX_VECTOR_BYTES;
		sources->are_unrecorded |=
			loc % MAX_VECTOR_BYTES + flow->from_size > VECTOR_BYTES ||
			(loc - TAINT_VECTORS) / MAX_VECTOR_BYTES >= arch->vector_count;
	} else if (loc >= TAINT_PREDICATES && loc < TAINT_MEMORY) {
		sources->are_unrecorded = true;
	}
}

/* A register that is written in part, as by movk, is also a source. */
static void add_remainders(const struct arch *arch, const struct qbdt_inst *inst,
			   const struct coverage *coverage, struct registers *values)
{
	const unsigned int word = (1U << arch->word_size) - 1;
	const unsigned int flags = (1U << (arch->has_nzcv ? FLAG_N + 1 : FLAGS_LOCS)) - 1;

	for (uint64_t mask = inst->reg_mask; mask; mask &= mask - 1) {
		const int slot = __builtin_ctzll(mask);

		if (~coverage->regs[slot] & word && (arch->has_nzcv || slot != X86_FLAGS_SLOT))
			values->general |= UINT64_C(1) << slot;
	}
	for (uint32_t mask = inst->vector_mask; mask; mask &= mask - 1)
		if (coverage->vectors[__builtin_ctz(mask)] != UINT16_MAX)
			values->vectors |= mask & -mask;
	if (coverage->regs[COVERED_FLAGS] && ~coverage->regs[COVERED_FLAGS] & flags)
		sources_add_flags(arch, values);
}

void sources_add(struct sources *sources, const struct arch *arch, const struct diff_step *step)
{
	struct flows flows;
	const struct qbdt_record record = {
		.kind = QBDT_INST, .pc = step->inst.pc, .before = step->before, .inst = step->inst
	};
	struct coverage coverage = {};

	sources->are_unknown |= !model_flows(arch, &record, &(struct sve_state){}, &flows);
	for (const struct flow *flow = flows.list; flow < flows.list + flows.count; flow++) {
		if (!is_source(flow->kind))
			add_source(arch, sources, flow);
		sources->is_from_cpu |= flow->kind == FLOW_CPU;
	}
	model_cover(&flows, &coverage);
	add_remainders(arch, &step->inst, &coverage, &sources->values);
}

enum cause sources_of_syscall(const struct cursor *cursor, const struct qbdt_svc *svc)
{
	/* What stat says about a file's size or kind shows soon enough in what the program does. */
	static const char by_chance[] =
		"getrandom clock_gettime gettimeofday times getrusage sysinfo getitimer setitimer "
		"timer_gettime timer_settime nanosleep clock_nanosleep getpid getppid gettid "
		"getpgid getsid setsid set_tid_address clone clone3 wait4 waitid getcpu rseq "
		"futex fstat newfstatat statx fstatfs statfs rt_sigreturn stat lstat time fork "
		"vfork";
	const struct arch_syscall *call = trace_known_syscall(cursor->trace, svc->number);

	if (call && call->result == SYSCALL_POINTER)
		return CAUSE_ADDRESSES;
	return call && text_is_one_of(call->name, by_chance) ? CAUSE_CHANCE : CAUSE_INPUT;
}
