// SPDX-License-Identifier: MIT
/* The top of the decoder, branches and system instructions. */
#include "analysis/semantics/arm64_flows.h"

#include <string.h>

#define SYSTEM_NZCV 0x5a10
#define SYSTEM_TPIDR 0x5e82
#define SYSTEM_RNDR 0x5920
#define SYSCALL_PRCTL 167
#define PRCTL_SET_VECTOR_LENGTH 50

void arm64_condition_flows(const struct decoding *d, unsigned int condition, uint64_t to,
			   unsigned int size)
{
	static const uint8_t tested[] = { 4, 2, 8, 1, 6, 9, 13, 0 };

	for (unsigned int flag = FLAG_V; flag <= FLAG_N; flag++)
		if (tested[condition / 2] >> flag & 1)
			flow_mix(d->out, to, size, TAINT_FLAGS + flag, 1);
}

void arm64_conditional_compare(const struct decoding *d, uint64_t n, uint64_t m, unsigned int size)
{
	unsigned int condition = field(d, 15, 12);

	if (a64_cond_holds(condition, d->before->nzcv % 16)) {
		flags_from(d, n, size);
		flags_from(d, m, size);
	}
	arm64_condition_flows(d, condition, TAINT_FLAGS, 4);
	flow_fill(d->out, TAINT_FLAGS, 4);
}

/* A signature is no more a part of a pointer's value than an address is of what is stored there. */
void arm64_sign(const struct decoding *d, uint64_t loc, uint64_t modifier)
{
	flow_copy(d->out, loc, loc, 6);
	flow_bytewise(d->out, loc + 6, loc + 6, 2);
	flow(d->out, FLOW_ADDRESS, loc + 6, 2, loc, 8);
	flow(d->out, FLOW_ADDRESS, loc + 6, 2, modifier, 8);
}

void arm64_end_vector(const struct decoding *d, unsigned int number)
{
	flow_fill(d->out, vector_loc(number), 16);
	if (d->sve->in_use)
		flow_new(d->out, FLOW_PADDING, vector_loc(number) + 16, sve_bytes(d) - 16);
}

struct arm64_transfer arm64_transfer(const struct decoding *d, enum qbdt_direction direction)
{
	struct arm64_transfer transfer = {};

	for (size_t i = 0; i < d->inst->access_count; i++) {
		const struct qbdt_access *access = &d->inst->accesses[i];

		if (!(access->direction & direction))
			continue;
		if (!transfer.size)
			transfer.loc = memory_loc(access->addr);
		transfer.size += access->size;
	}
	return transfer;
}

static bool hint(const struct decoding *d)
{
	unsigned int number = field(d, 11, 5);
	uint64_t link = reg_loc(A64_LR);

	if (number == 7) /* xpaclri */
		arm64_sign(d, link, TAINT_ZERO);
	else if ((number & 0x79) == 8) /* pacia1716 and its kin */
		arm64_sign(d, reg_loc(17), reg_loc(16));
	else if ((number & 0x78) == 24) /* paciasp and its kin */
		arm64_sign(d, link, number & 1 ? reg_loc(A64_ZR) : TAINT_ZERO);
	else if (number == 40) /* chkfeat */
		flow_bytewise(d->out, reg_loc(16), reg_loc(16), 8);
	return true;
}

static bool system_register(const struct decoding *d)
{
	unsigned int name = field(d, 19, 5);
	uint64_t t = x_at(d, RD);

	if (!bit(d, 21)) {
		if (name == SYSTEM_NZCV) {
			flags_from(d, t + 3, 1);
			flow_fill(d->out, TAINT_FLAGS, 4);
		} else if (name == SYSTEM_TPIDR) {
			flow_copy(d->out, TAINT_THREAD_POINTER, t, 8);
			flow_fill(d->out, TAINT_THREAD_POINTER, 8);
		}
		return true;
	}
	if (name == SYSTEM_NZCV)
		flow_mix(d->out, t + 3, 1, TAINT_FLAGS, 4);
	else if (name == SYSTEM_TPIDR)
		flow_copy(d->out, t, TAINT_THREAD_POINTER, 8);
	else
		flow_new(d->out, FLOW_CPU, t, 8);
	if ((name & ~1U) == SYSTEM_RNDR)
		flow_new(d->out, FLOW_CPU, TAINT_FLAGS, 4);
	flow_fill(d->out, t, 8);
	return true;
}

/* What it gives and takes is the same on every architecture, and is the caller's to add. */
static bool system_call(const struct decoding *d)
{
	for (unsigned int i = 0; d->sve->in_use && i < QBDT_VECTORS; i++)
		flow_new(d->out, FLOW_PADDING, vector_loc(i) + 16, MAX_VECTOR_BYTES - 16);
	if (d->sve->in_use)
		flow_new(d->out, FLOW_PADDING, TAINT_PREDICATES, (FFR + 1) * MAX_VECTOR_BYTES);
	d->sve->in_use = false;
	if (d->before->regs[8] == SYSCALL_PRCTL && d->before->regs[0] == PRCTL_SET_VECTOR_LENGTH)
		d->sve->length = 0;
	return true;
}

static bool system_instruction(const struct decoding *d)
{
	if (matches(d, 0xfffff01f, 0xd503201f))
		return hint(d);
	if (matches(d, 0xfffff000, 0xd5033000) || matches(d, 0xffffffc0, 0xd5031000))
		return true; /* barriers and timed waits */
	if (d->code == 0xd500401f) { /* cfinv */
		flow_bytewise(d->out, TAINT_FLAGS + FLAG_C, TAINT_FLAGS + FLAG_C, 1);
		return true;
	}
	if (d->code == 0xd500403f || d->code == 0xd500405f) { /* xaflag, axflag */
		flags_from(d, TAINT_FLAGS, 4);
		return true;
	}
	if (matches(d, 0xfffff09f, 0xd503401f) && field(d, 7, 5) != 3)
		return true; /* msr dit, ssbs; not smstart */
	if (matches(d, 0xfffff0ff, 0xd503409f)) /* msr tco */
		return true;
	if (matches(d, 0xfff8f000, 0xd5087000)) { /* dc and ic */
		struct arm64_transfer zeros = arm64_transfer(d, QBDT_WRITE);

		flow_new(d->out, FLOW_CONSTANT, zeros.loc, zeros.size);
		flow(d->out, FLOW_ADDRESS, zeros.loc, zeros.size, x_at(d, RD), 8);
		return true;
	}
	return matches(d, 0xffd00000, 0xd5100000) && system_register(d);
}

static bool branch_or_system(const struct decoding *d)
{
	const enum a64_branch branch = a64_branch_class(d->code);

	if (!branch)
		return a64_is_svc(d->code) ? system_call(d) : system_instruction(d);
	if (branch == A64_B_COND)
		arm64_condition_flows(d, field(d, 3, 0), TAINT_BRANCH, 1);
	else if (branch == A64_CBZ)
		flow_mix(d->out, TAINT_BRANCH, 1, x_at(d, RD), 4 << bit(d, 31));
	else if (branch == A64_TBZ)
		flow_mix(d->out, TAINT_BRANCH, 1, x_at(d, RD) + a64_tested_bit(d->code) / 8, 1);
	else if (branch >= A64_BR)
		flow_mix(d->out, TAINT_BRANCH, 1, x_loc(a64_branch_register(d->code)), 8);
	if (branch == A64_BL || branch == A64_BLR)
		flow_new(d->out, FLOW_CONSTANT, reg_loc(A64_LR), 8);
	return true;
}

static bool simd_or_float(const struct decoding *d)
{
	if (matches(d, 0x50000000, 0x10000000))
		return arm64_float(d);
	if (!arm64_crypto(d) && (bit(d, 31) || (!arm64_simd_move(d) && !arm64_simd(d))))
		return false;
	arm64_drop_cancelled(d);
	/* Only smov and umov write a general register. */
	if (!matches(d, 0xbfe0ec00, 0x0e002c00))
		arm64_end_vector(d, number_at(d, RD));
	return true;
}

bool arm64_flows(const struct qbdt_inst *inst, const struct qbdt_state *before,
		 struct sve_state *sve, struct flows *flows)
{
	struct decoding d = { .inst = inst, .before = before, .sve = sve, .out = flows };

	if (inst->code_size != sizeof(d.code))
		return false;
	memcpy(&d.code, inst->code, sizeof(d.code));
	switch (field(&d, 28, 25)) {
	case 2:
		sve->in_use = true;
		return bit(&d, 31) ? arm64_sve_memory(&d) : arm64_sve(&d);
	case 8:
	case 9:
		return arm64_immediate(&d);
	case 10:
	case 11:
		return branch_or_system(&d);
	case 5:
	case 13:
		return arm64_register(&d);
	case 7:
	case 15:
		return simd_or_float(&d);
	case 4:
	case 6:
	case 12:
	case 14:
		return arm64_memory(&d);
	default:
		return false;
	}
}
