// SPDX-License-Identifier: MIT
/* Makes up registers, mostly from the values at which arithmetic goes wrong. */
#include "vectors.h"

#define NOP 0xd503201f
#define FPSR_FLAGS 0x0800009f
#define FPCR_MODES 0x07c80000
#define PICK(...) \
	((const int[]){ __VA_ARGS__ }[below(sizeof((const int[]){ __VA_ARGS__ }) / sizeof(int))])

static u64 random_state;

void seed_states(u64 seed)
{
	random_state = seed;
}

/* wyrand */
u64 random64(void)
{
	unsigned __int128 product;

	random_state += 0xa0761d6478bd642f;
	product = (unsigned __int128)random_state * (random_state ^ 0xe7037ed1a0b428db);
	return (u64)(product >> 64) ^ (u64)product;
}

static u64 low_bits(u64 value, u32 bits)
{
	return value & ~0ULL >> (64 - bits);
}

/* Few set bits, or few clear ones, make exact results, ties and long carries. */
static u64 draw_bits(u32 bits)
{
	u64 value = random64();

	switch (below(8)) {
	case 0:
		return 0;
	case 1:
		return low_bits((1ULL << below(bits)) + below(3) - 1, bits);
	case 2:
		return low_bits((1ULL << below(bits)) + (below(2) ? 1 : -1) * (1ULL << below(bits)),
				bits);
	case 3:
		return low_bits(value << below(bits), bits);
	case 4:
		return low_bits(below(2 * bits + 5) - bits - 2, bits);
	case 5:
		return low_bits((1ULL << (bits - 1)) * below(2) + below(3) - 1, bits);
	default:
		return low_bits(value, bits);
	}
}

static u64 draw_float(u32 bits)
{
	int fraction = bits == 64 ? 52 : 23, bias = bits == 64 ? 1023 : 127, exponent;
	u64 sign = below(2) << (bits - 1);

	switch (below(16)) {
	case 0:
		return sign;
	case 1:
		exponent = PICK(0, 1, 2, 2 * bias - 1, 2 * bias, 2 * bias + 1);
		break;
	case 2:
		exponent = (int)below(2 * bias + 2);
		break;
	case 3:
		exponent = bias +
			   PICK(-bias / 2 - 1, -bias / 2, bias / 2, bias / 2 + 1, -127, -126, 127);
		break;
	case 4:
	case 5:
		exponent = bias + PICK(fraction, -fraction, 31, 63) + PICK(-2, -1, 0, 1);
		break;
	case 6:
	case 7:
	case 8:
		exponent = bias - 70 + (int)below(140);
		break;
	default:
		exponent = bias - 2 + (int)below(6);
	}
	return sign | (u64)exponent << fraction | draw_bits(fraction);
}

/* Half of the lanes stay near those of @like, if there is one: equal, or nearly cancelling. */
static void draw_vector(u8 *vector, u32 bits, bool floats, const u8 *like)
{
	/* Square roots and unsigned conversions need every lane positive. */
	u32 kept = bits - !below(3);

	for (u32 at = 0; at < 16; at += bits / 8) {
		u64 lane = low_bits(floats ? draw_float(bits) : draw_bits(bits), kept);

		if (like && below(2)) {
			memcpy(&lane, like + at, bits / 8);
			lane = (lane + PICK(0, 0, 1, -1)) ^ below(2) << (bits - 1);
		}
		memcpy(vector + at, &lane, bits / 8);
	}
}

static void fill(u8 *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(u64)) {
		u64 word = random64();

		memcpy(bytes + at, &word, size - at < sizeof(word) ? size - at : sizeof(word));
	}
}

void draw_everything(struct trial *trial, u32 vl)
{
	trial->prelude = NOP;
	trial->before.sve.vl = vl;
	trial->before.regs.pc = cpu_pc(false);
	fill((u8 *)trial->before.regs.x, sizeof(trial->before.regs.x));
	fill(trial->before.sve.bytes, sve_size(vl));
	memset(p_of(&trial->before.sve, A64_FFR), 0xff, vl / 8);
	fill(trial->memory, BUFFER_SIZE);
}

/* An addend that leaves only the product's rounding error. */
static void cancel_product(u8 *addend, const u8 *n, const u8 *m, u32 bits)
{
	union {
		double d[2];
		float s[4];
	} a, b;

	memcpy(&a, n, sizeof(a));
	memcpy(&b, m, sizeof(b));
	for (u32 i = 0; i < 128 / bits; i++) {
		if (bits == 64)
			a.d[i] *= b.d[i] * PICK(1, -1);
		else
			a.s[i] *= b.s[i] * (float)PICK(1, -1);
	}
	memcpy(addend, &a, sizeof(a));
}

static void draw_vectors(struct a64_sve *sve, u32 code)
{
	bool floats = below(4) < (a64_matches(code, 0x5e000000, 0x1e000000) ? 4 : 2);
	u32 bits = floats ? 32 << a64_bit(code, 22) :
			    8 << (below(2) ? below(4) : a64_bits(code, 23, 22));
	u8 *n = z_of(sve, a64_rn(code)), *m = z_of(sve, a64_rm(code));
	u8 *addend = z_of(sve, a64_bits(code, 31, 24) == 0x1f ? a64_rt2(code) : a64_rt(code));

	fill(z_of(sve, a64_rt(code)), sve->vl);
	draw_vector(addend, bits, floats, NULL);
	draw_vector(n, bits, floats, NULL);
	draw_vector(m, bits, floats, below(3) ? NULL : n);
	if (floats && !below(4))
		cancel_product(addend, n, m, bits);
}

static void draw_access(struct cpu *cpu, u32 code)
{
	u32 vl = cpu->sve.vl, size = a64_bits(code, 24, 23),
	    end = below(3) ? below(vl) : vl * below(2);
	u8 *predicate = p_of(&cpu->sve, a64_bits(code, 12, 10));

	/* Only the first bit of each lane counts. */
	fill(predicate, vl / 8);
	for (u32 bit = 0; bit < vl; bit += 1U << size) {
		predicate[bit / 8] &= ~(1U << bit % 8);
		predicate[bit / 8] |= (bit < end) << bit % 8;
	}
	if (!below(4))
		predicate[below(vl / 8)] ^= 1U << below(8);
	cpu->regs.x[a64_rm(code)] = below(64) - 32;
	cpu->regs.x[a64_rn(code)] = BUFFER_ADDR + (below(BUFFER_SIZE) & (below(2) ? ~0 : ~15));
}

struct controls draw_operands(struct trial *trial)
{
	struct cpu *cpu = &trial->before;
	u32 code = trial->code;
	u64 *x = cpu->regs.x;

	x[a64_rt(code)] = random64();
	x[a64_rn(code)] = below(4) ? draw_bits(64) : random64() << 32 | draw_bits(32);
	x[a64_rm(code)] = below(4) ? x[a64_rn(code)] + below(cpu->sve.vl + 8) - 4 : draw_bits(64);
	cpu->regs.pstate = below(16) << 28;
	draw_vectors(&cpu->sve, code);
	if (is_sve(code))
		fill(p_of(&cpu->sve, a64_bits(code, 3, 0)), cpu->sve.vl / 8);
	if (is_sve_access(code))
		draw_access(cpu, code);
	return (struct controls){ .fpcr = below(16) ? 0 : draw_bits(32) & FPCR_MODES,
				  .fpsr = below(4) ? 0 : random64() & FPSR_FLAGS };
}
