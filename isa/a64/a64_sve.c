// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* SVE loads and stores, by active lane. */
#include "a64_decode.h"

#define FFR 16

/* Sizes are log2 of bytes. */
struct lanes {
	u32 msz; /* in memory */
	u32 esz; /* in a register */
	u32 extra_registers; /* 1 to 3 in a structure */
	u32 span; /* bytes of each register that take part, or 0 for all */
	bool speculative; /* a first-fault or non-fault load */
};

enum extend {
	EXTEND_NONE,
	EXTEND_UNSIGNED,
	EXTEND_SIGNED
};

/* Each lane of a gather or scatter is at base + (extend(its lane of z) << shift). */
struct addresses {
	u64 base;
	u32 z;
	enum extend extend;
	u32 shift;
};

static const u8 *z_register(const struct a64_sve *sve, u32 number)
{
	return sve->bytes + (size_t)(number % 32) * sve->vl;
}

static const u8 *predicate(const struct a64_sve *sve, u32 number)
{
	return sve->bytes + (size_t)(32 * 8 + number) * (sve->vl / 8);
}

/* Lanes are named by their byte offset in a register, which is also their bit in a predicate. */
static bool is_set(const struct a64_sve *sve, u32 number, u32 lane)
{
	return (predicate(sve, number)[lane / 8] >> (lane % 8)) & 1;
}

static bool is_active(const struct a64_step *step, u32 lane)
{
	return is_set(step->before->sve, a64_bits(step->code, 12, 10), lane);
}

static bool is_store(const struct a64_step *step)
{
	return a64_bits(step->code, 31, 29) == 7;
}

static u32 vector_length(const struct a64_step *step)
{
	return step->before->sve->vl;
}

static const u8 *data(const struct a64_step *step, u32 nth_register)
{
	return z_register(a64_holder(step, is_store(step))->sve, a64_rt(step->code) + nth_register);
}

/* The first lane that is false in FFR. From there on, a speculative load's results are void. */
static u32 first_void_lane(const struct a64_sve *sve, const struct lanes *lanes)
{
	u32 lane = 0;

	while (lane < sve->vl && is_set(sve, FFR, lane))
		lane += 1U << lanes->esz;
	return lane;
}

static u32 end_lane(const struct a64_step *step, const struct lanes *lanes)
{
	if (lanes->speculative)
		return first_void_lane(step->after->sve, lanes);
	return lanes->span ? lanes->span : vector_length(step);
}

/* A lane that was void already may have been read, and nothing shows whether it was. */
static bool is_complete(const struct a64_step *step, const struct lanes *lanes)
{
	if (!lanes->speculative)
		return true;
	for (u32 lane = first_void_lane(step->before->sve, lanes); lane < vector_length(step);
	     lane += 1U << lanes->esz)
		if (is_active(step, lane))
			return false;
	return true;
}

/* @index counts elements in memory from the base register. */
static bool contiguous(const struct a64_step *step, const struct lanes *lanes, u64 index)
{
	u32 end = end_lane(step, lanes), size = 1U << lanes->msz, stride = 1U << lanes->esz;
	u64 addr = a64_base(step) + (index << lanes->msz);
	u8 *value = step->sink->scratch;
	u32 run = 0;

	/* One lane past the end closes the last run. */
	for (u32 lane = 0; lane <= end; lane += stride) {
		if (lane < end && is_active(step, lane)) {
			for (u32 i = 0; i <= lanes->extra_registers; i++, run += size)
				memcpy(value + run, data(step, i) + lane, size);
			continue;
		}
		if (run)
			a64_report(step, is_store(step), addr, run, value);
		addr += run + (lanes->extra_registers + 1) * size;
		run = 0;
	}
	return is_complete(step, lanes);
}

/* [Xn, Xm, lsl #msz] */
static bool scalar_indexed(const struct a64_step *step, const struct lanes *lanes)
{
	u32 rm = a64_rm(step->code);

	return (rm != A64_ZR || lanes->speculative) &&
	       contiguous(step, lanes, a64_x(step->before->regs, rm));
}

/* [Xn, #imm, mul vl], or a multiple of the span */
static bool immediate_indexed(const struct a64_step *step, const struct lanes *lanes)
{
	u32 count = (lanes->span ? lanes->span : vector_length(step)) >> lanes->esz;

	return contiguous(step, lanes,
			  a64_signed_bits(step->code, 19, 16) * count *
				  (lanes->extra_registers + 1));
}

static bool scattered(const struct a64_step *step, const struct lanes *lanes,
		      const struct addresses *addresses)
{
	const u8 *offsets = z_register(step->before->sve, addresses->z);
	u32 end = end_lane(step, lanes), stride = 1U << lanes->esz;

	if (lanes->msz > lanes->esz)
		return false;
	for (u32 lane = 0; lane < end; lane += stride) {
		u64 offset = 0;

		if (!is_active(step, lane))
			continue;
		memcpy(&offset, offsets + lane,
		       addresses->extend == EXTEND_NONE && stride > 4 ? 8 : 4);
		if (addresses->extend == EXTEND_SIGNED)
			offset = isa_sign_extend(offset, 32);
		a64_report(step, is_store(step), addresses->base + (offset << addresses->shift),
			   1U << lanes->msz, data(step, 0) + lane);
	}
	return is_complete(step, lanes);
}

/* [Xn, Zm, extend], scaled if bit 21 is set */
static bool scalar_plus_vector(const struct a64_step *step, const struct lanes *lanes,
			       enum extend extend)
{
	bool scaled = a64_bit(step->code, 21);
	const struct addresses addresses = { a64_base(step), a64_rm(step->code), extend,
					     scaled ? lanes->msz : 0 };

	return (!scaled || lanes->msz) && scattered(step, lanes, &addresses);
}

/* [Zn, #imm] or [Zn, Xm] */
static bool vector_plus(const struct a64_step *step, const struct lanes *lanes, bool immediate)
{
	u32 field = a64_rm(step->code);
	const struct addresses addresses = {
		.base = immediate ? field << lanes->msz : a64_x(step->before->regs, field),
		.z = a64_rn(step->code),
	};

	return scattered(step, lanes, &addresses);
}

static enum extend extend_by_bit(u32 code, u32 bit)
{
	return a64_bit(code, bit) ? EXTEND_SIGNED : EXTEND_UNSIGNED;
}

/* ldr and str of a Z or a P register */
static bool whole_register(const struct a64_step *step)
{
	u32 code = step->code, imm = a64_bits(code, 21, 16) << 3 | a64_bits(code, 12, 10);
	const struct a64_sve *sve = a64_holder(step, is_store(step))->sve;
	bool is_vector = a64_bit(code, 14);
	u32 size = is_vector ? sve->vl : sve->vl / 8;

	if (!is_vector && a64_bit(code, 4))
		return false;
	a64_report(step, is_store(step), a64_base(step) + isa_sign_extend(imm, 9) * size, size,
		   is_vector ? data(step, 0) : predicate(sve, a64_rt(code)));
	return true;
}

/* The halves of a load's dtype are msz and esz, both inverted if it extends the sign. */
static struct lanes load_type(u32 high, u32 low)
{
	if (high > low)
		return (struct lanes){ .msz = 3 - high, .esz = 3 - low };
	return (struct lanes){ .msz = high, .esz = low };
}

/* ld1r reads one element, unless no lane is active. */
static bool broadcast(const struct a64_step *step)
{
	u32 code = step->code;
	const struct lanes lanes = load_type(a64_bits(code, 24, 23), a64_bits(code, 14, 13));
	u64 addr = a64_base(step) + (a64_bits(code, 21, 16) << lanes.msz);

	for (u32 lane = 0; lane < vector_length(step); lane += 1U << lanes.esz) {
		if (is_active(step, lane)) {
			a64_report(step, false, addr, 1U << lanes.msz, data(step, 0) + lane);
			break;
		}
	}
	return true;
}

static bool is_prefetch(u32 code)
{
	return a64_matches(code, 0xbfa08010, 0x84200000) || /* 32-bit offsets */
	       a64_matches(code, 0xffe08010, 0xc4608000) || /* 64-bit offsets */
	       a64_matches(code, 0xbe60e010, 0x8400e000) || /* vector plus immediate */
	       a64_matches(code, 0xffc08010, 0x85c00000) || /* scalar plus immediate */
	       a64_matches(code, 0xfe60e010, 0x8400c000); /* scalar plus scalar */
}

/* The groups of 32-bit and 64-bit gathers. The first also houses ldr and ld1r. */
static bool gather(const struct a64_step *step)
{
	u32 code = step->code, form = a64_bits(code, 22, 21);
	bool wide = a64_bit(code, 30), is_unsigned = a64_bit(code, 14);
	struct lanes lanes = { .msz = a64_bits(code, 24, 23), .esz = wide ? 3 : 2 };

	if (is_prefetch(code))
		return true;
	if (a64_matches(code, 0xffc0a000, 0x85800000))
		return whole_register(step);
	if (a64_matches(code, 0xfe408000, 0x84408000))
		return broadcast(step);
	if (a64_bit(code, 15) && form == 0) { /* ldnt1 */
		if (a64_bit(code, wide ? 13 : 14))
			return false;
		is_unsigned = a64_bit(code, wide ? 14 : 13);
	} else {
		lanes.speculative = a64_bit(code, 13);
	}
	if (!is_unsigned && lanes.msz == lanes.esz)
		return false;
	if (!a64_bit(code, 15))
		return scalar_plus_vector(step, &lanes, extend_by_bit(code, 22));
	if (form < 2)
		return vector_plus(step, &lanes, form == 1);
	return scalar_plus_vector(step, &lanes, EXTEND_NONE);
}

/* Structures, and with no extra registers the non-temporal forms. */
static struct lanes structure_type(u32 code)
{
	u32 size = a64_bits(code, 24, 23);

	return (struct lanes){ .msz = size,
			       .esz = size,
			       .extra_registers = a64_bits(code, 22, 21) };
}

static bool contiguous_load(const struct a64_step *step)
{
	u32 code = step->code, form = a64_bits(code, 15, 13);
	struct lanes lanes = load_type(a64_bits(code, 24, 23), a64_bits(code, 22, 21));

	switch (form) {
	case 0:
	case 1: /* ld1rq, ld1ro */
		lanes = structure_type(code);
		lanes.extra_registers = 0;
		lanes.span = 16U << a64_bit(code, 21);
		if (a64_bit(code, 22) || lanes.span > vector_length(step))
			return false;
		break;
	case 2:
	case 3: /* ld1, ldff1 */
		lanes.speculative = form == 3;
		return scalar_indexed(step, &lanes);
	case 5: /* ld1, ldnf1 */
		lanes.speculative = a64_bit(code, 20);
		return immediate_indexed(step, &lanes);
	case 6:
	case 7:
		lanes = structure_type(code);
		break;
	default:
		return false;
	}
	if (form & 1)
		return !a64_bit(code, 20) && immediate_indexed(step, &lanes);
	return scalar_indexed(step, &lanes);
}

static bool store(const struct a64_step *step)
{
	u32 code = step->code, msz = a64_bits(code, 24, 23);
	const struct lanes narrowing = { .msz = msz, .esz = a64_bits(code, 22, 21) };
	const struct lanes scatter = { .msz = msz, .esz = a64_bit(code, 22) ? 2 : 3 };
	const struct lanes structure = structure_type(code);

	if (a64_matches(code, 0xffc0a000, 0xe5800000))
		return whole_register(step);
	switch (a64_bits(code, 15, 13)) {
	case 1: /* stnt1 */
		return !a64_bit(code, 21) && vector_plus(step, &scatter, false);
	case 2:
		return msz <= narrowing.esz && scalar_indexed(step, &narrowing);
	case 3:
		return scalar_indexed(step, &structure);
	case 4:
	case 6:
		return scalar_plus_vector(step, &scatter, extend_by_bit(code, 14));
	case 5: {
		const struct lanes lanes = { .msz = msz, .esz = narrowing.esz == 3 ? 2 : 3 };

		if (a64_bit(code, 22))
			return vector_plus(step, &lanes, true);
		return scalar_plus_vector(step, &lanes, EXTEND_NONE);
	}
	case 7:
		if (a64_bit(code, 20))
			return immediate_indexed(step, &structure);
		return msz <= narrowing.esz && immediate_indexed(step, &narrowing);
	default:
		return false;
	}
}

/* SVE2.1 put its 128-bit lanes wherever the other groups had room. */
static const struct quadword_form {
	u32 mask;
	u32 pattern;
	u8 msz;
	u8 count_bit; /* where a structure's count of extra registers starts */
	enum {
		BY_SCALAR,
		BY_IMMEDIATE,
		BY_VECTOR
	} indexing;
} quadword_forms[] = {
	{ 0xffe0e000, 0xa5008000, 2, 0, BY_SCALAR }, /* ld1w */
	{ 0xfff0e000, 0xa5102000, 2, 0, BY_IMMEDIATE },
	{ 0xffe0e000, 0xa5808000, 3, 0, BY_SCALAR }, /* ld1d */
	{ 0xfff0e000, 0xa5902000, 3, 0, BY_IMMEDIATE },
	{ 0xfe60e000, 0xa4208000, 4, 23, BY_SCALAR }, /* ld2q to ld4q */
	{ 0xfe70e000, 0xa410e000, 4, 23, BY_IMMEDIATE },
	{ 0xffe0e000, 0xc400a000, 4, 0, BY_VECTOR }, /* ld1q */
	{ 0xffe0e000, 0xe5004000, 2, 0, BY_SCALAR }, /* st1w */
	{ 0xfff0e000, 0xe500e000, 2, 0, BY_IMMEDIATE },
	{ 0xffe0e000, 0xe5c04000, 3, 0, BY_SCALAR }, /* st1d */
	{ 0xfff0e000, 0xe5c0e000, 3, 0, BY_IMMEDIATE },
	{ 0xff20e000, 0xe4200000, 4, 22, BY_SCALAR }, /* st2q to st4q */
	{ 0xff30e000, 0xe4000000, 4, 22, BY_IMMEDIATE },
	{ 0xffe0e000, 0xe4202000, 4, 0, BY_VECTOR }, /* st1q */
	{ 0 },
};

static bool quadwords(const struct a64_step *step, const struct quadword_form *form)
{
	struct lanes lanes = { .msz = form->msz, .esz = 4 };

	if (form->count_bit) {
		lanes.extra_registers = a64_bits(step->code, form->count_bit + 1, form->count_bit);
		if (!lanes.extra_registers)
			return false;
	}
	if (form->indexing == BY_VECTOR)
		return vector_plus(step, &lanes, false);
	if (form->indexing == BY_SCALAR)
		return scalar_indexed(step, &lanes);
	return immediate_indexed(step, &lanes);
}

bool a64_sve_memory(const struct a64_step *step)
{
	const struct a64_sve *before = step->before->sve, *after = step->after->sve;

	/* Every offset into the registers and the scratch buffer is bounded by this length. */
	if (!before || !after || before->vl != after->vl || !before->vl ||
	    before->vl > A64_MAX_VL || before->vl % 16)
		return false;
	for (const struct quadword_form *form = quadword_forms; form->mask; form++)
		if (a64_matches(step->code, form->mask, form->pattern))
			return quadwords(step, form);
	if (is_store(step))
		return store(step);
	return a64_bit(step->code, 29) ? contiguous_load(step) : gather(step);
}
