// SPDX-License-Identifier: MIT
/* Makes up registers, mostly from the values at which arithmetic goes wrong. */
#include "vectors.h"

#define NOP 0xd503201f
#define FPSR_FLAGS 0x0800009f
#define FPCR_MODES 0x07c80000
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

void draw_everything(struct trial *trial, u32 vl)
{
	trial->prelude = NOP;
	trial->before.sve.vl = vl;
	trial->before.regs.pc = cpu_pc(false);
	random_fill((u8 *)trial->before.regs.x, sizeof(trial->before.regs.x));
	random_fill(trial->before.sve.bytes, sve_size(vl));
	memset(p_of(&trial->before.sve, A64_FFR), 0xff, vl / 8);
	random_fill(trial->memory, BUFFER_SIZE);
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

	random_fill(z_of(sve, a64_rt(code)), sve->vl);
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
	random_fill(predicate, vl / 8);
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
		random_fill(p_of(&cpu->sve, a64_bits(code, 3, 0)), cpu->sve.vl / 8);
	if (is_sve_access(code))
		draw_access(cpu, code);
	return (struct controls){ .fpcr = below(16) ? 0 : draw_bits(32) & FPCR_MODES,
				  .fpsr = below(4) ? 0 : random64() & FPSR_FLAGS };
}
