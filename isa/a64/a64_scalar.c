// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Loads and stores of one or two whole registers, general or vector. */
#include "a64_decode.h"

#define DEFAULT_PAC_MASK 0x007f000000000000ULL

struct transfer {
	u64 addr;
	u32 scale; /* log2 of the bytes in each register */
	bool write;
	bool vector;
	bool writeback;
};

/* Where register @reg has the bytes that were transferred, if it does. */
static const void *value_in(const struct a64_step *step, const struct transfer *transfer, u32 reg)
{
	static const u64 zero;
	const struct a64_state *holder = a64_holder(step, transfer->write);

	if (transfer->vector)
		return holder->vectors->v[reg];
	if (reg == A64_ZR)
		return transfer->write ? &zero : NULL;
	/* The architecture leaves the value open if the register is also written back. */
	if (transfer->writeback && reg == a64_rn(step->code))
		return NULL;
	return &holder->regs->x[reg];
}

static bool report_one(const struct a64_step *step, const struct transfer *transfer)
{
	a64_report(step, transfer->write, transfer->addr, 1U << transfer->scale,
		   value_in(step, transfer, a64_rt(step->code)));
	return true;
}

static bool report_two(const struct a64_step *step, const struct transfer *transfer, u32 rt2)
{
	u32 rt = a64_rt(step->code), size = 1U << transfer->scale;
	const void *first = value_in(step, transfer, rt);
	const void *second = value_in(step, transfer, rt2);
	u8 *value = NULL;

	if (first && second && (transfer->write || rt != rt2)) {
		value = step->sink->scratch;
		memcpy(value, first, size);
		memcpy(value + size, second, size);
	}
	a64_report(step, transfer->write, transfer->addr, 2 * size, value);
	return true;
}

/* Reads the fields size, V and opc. Returns false if they name no load or store. */
static bool decode_operation(u32 code, struct transfer *transfer)
{
	u32 size = a64_bits(code, 31, 30), opc = a64_bits(code, 23, 22);

	transfer->vector = a64_bit(code, 26);
	if (transfer->vector) {
		transfer->scale = size | (opc & 2) << 1;
		transfer->write = !(opc & 1);
		return transfer->scale <= 4;
	}
	transfer->scale = size;
	transfer->write = !opc;
	/* Opc 2 and 3 extend the sign to 64 and 32 bits, which needs something narrower. */
	return opc < 2 || size + opc < 5;
}

/* The two-bit field of the immediate forms: 1 adds @offset afterwards, and 3 first. */
static void apply_indexing(struct transfer *transfer, u32 indexing, u64 offset)
{
	transfer->writeback = indexing & 1;
	if (indexing != 1)
		transfer->addr += offset;
}

static u64 extended_index(const struct a64_step *step)
{
	u64 index = a64_x(step->before->regs, a64_rm(step->code));

	if (a64_bit(step->code, 13))
		return index;
	return a64_bit(step->code, 15) ? isa_sign_extend(index, 32) : (u32)index;
}

bool a64_register(const struct a64_step *step)
{
	struct transfer transfer = { .addr = a64_base(step) };
	u32 code = step->code, indexing = a64_bits(code, 11, 10);

	if (!decode_operation(code, &transfer))
		return a64_is_prefetch(code);
	if (a64_bit(code, 24)) {
		transfer.addr += (u64)a64_bits(code, 21, 10) << transfer.scale;
	} else if (a64_bit(code, 21)) {
		if (!a64_bit(code, 14))
			return false;
		transfer.addr += extended_index(step) << (a64_bit(code, 12) ? transfer.scale : 0);
	} else {
		if (indexing == 2 && transfer.vector) /* there is no unprivileged vector form */
			return false;
		apply_indexing(&transfer, indexing, a64_signed_bits(code, 20, 12));
	}
	return report_one(step, &transfer);
}

bool a64_literal(const struct a64_step *step)
{
	u32 opc = a64_bits(step->code, 31, 30);
	struct transfer transfer = {
		.addr = step->before->regs->pc + a64_signed_bits(step->code, 23, 5) * 4,
		.vector = a64_bit(step->code, 26),
	};

	if (opc == 3) /* prfm */
		return !transfer.vector;
	transfer.scale = 2 + (transfer.vector ? opc : opc & 1);
	return report_one(step, &transfer);
}

bool a64_authenticated(const struct a64_step *step)
{
	u32 code = step->code, offset = a64_bit(code, 22) << 9 | a64_bits(code, 20, 12);
	u64 signature = step->sink->pac_mask ? step->sink->pac_mask : DEFAULT_PAC_MASK;
	const struct transfer transfer = {
		.addr = (a64_base(step) & ~signature) + isa_sign_extend(offset, 10) * 8,
		.scale = 3,
		.writeback = a64_bit(code, 11),
	};

	return report_one(step, &transfer);
}

bool a64_pair(const struct a64_step *step)
{
	u32 code = step->code, opc = a64_bits(code, 31, 30), indexing = a64_bits(code, 24, 23);
	struct transfer transfer = {
		.addr = a64_base(step),
		.write = !a64_bit(code, 22),
		.vector = a64_bit(code, 26),
	};
	u64 offset = a64_signed_bits(code, 21, 15);

	if (opc == 3 || (opc == 1 && !transfer.vector && !indexing))
		return false;
	if (opc == 1 && !transfer.vector && transfer.write) { /* stgp counts in tag granules */
		transfer.scale = 3;
		offset *= 2;
	} else {
		transfer.scale = 2 + (transfer.vector ? opc : opc >> 1);
	}
	apply_indexing(&transfer, indexing, offset << transfer.scale);
	return report_two(step, &transfer, a64_rt2(code));
}

/* ldar, ldlar, ldapr, stlr and stllr with a bare base register. */
bool a64_ordered(const struct a64_step *step)
{
	const struct transfer transfer = {
		.addr = a64_base(step),
		.scale = a64_bits(step->code, 31, 30),
		.write = !a64_bit(step->code, 29) && !a64_bit(step->code, 22),
	};

	return report_one(step, &transfer);
}

/* ldiapp, stilp, and the ldapr and stlr that pop and push. */
static bool rcpc_indexed(const struct a64_step *step)
{
	u32 code = step->code;
	bool pair = a64_matches(code, 0xbf80e000, 0x99000000);
	struct transfer transfer = {
		.addr = a64_base(step),
		.scale = a64_bits(code, 31, 30),
		.write = !a64_bit(code, 22),
		.writeback = !a64_bit(code, 12),
	};

	if (!pair && !a64_matches(code, 0xbf9ff000, 0x99800000))
		return false;
	if (transfer.write && transfer.writeback)
		transfer.addr -= (pair ? 2U : 1U) << transfer.scale;
	return pair ? report_two(step, &transfer, a64_rm(code)) : report_one(step, &transfer);
}

bool a64_rcpc(const struct a64_step *step)
{
	struct transfer transfer = { .addr = a64_base(step) + a64_signed_bits(step->code, 20, 12) };
	u32 form = a64_bits(step->code, 11, 10);
	bool vector = a64_bit(step->code, 26);

	if (form == 2 && !vector)
		return rcpc_indexed(step);
	/* ldapur and stlur */
	return form == (vector ? 2 : 0) && decode_operation(step->code, &transfer) &&
	       report_one(step, &transfer);
}
