// SPDX-License-Identifier: MIT
/* The Advanced SIMD instructions that move bytes and bits about. */

#include "analysis/semantics/arm64_flows.h"

static unsigned int width_of(const struct decoding *d)
{
	return 8U << bit(d, 30);
}

void arm64_permute(const struct decoding *d, unsigned int opcode, unsigned int lane,
		   unsigned int size)
{
	unsigned int second = opcode >> 2, count = size / lane / 2;

	for (unsigned int i = 0; i < 2; i++) {
		uint64_t source = v_at(d, i ? RM : RN);
		struct flow_lanes to = { v_at(d, RD) + i * lane, lane, 2 * lane };
		struct flow_lanes from = { source + second * lane, lane, 2 * lane };

		if (opcode % 4 == 1) /* uzp */
			to = packed(v_at(d, RD) + i * size / 2, lane);
		else if (opcode % 4 == 3) /* zip */
			from = packed(source + second * size / 2, lane);
		flow_lanes(d->out, FLOW_COPY, to, from, count);
	}
}

static bool table_lookup(const struct decoding *d)
{
	uint64_t to = v_at(d, RD);

	for (unsigned int i = 0; i < width_of(d); i++) {
		unsigned int index = v_bytes(d, RM)[i];

		if (index / 16 <= field(d, 14, 13))
			flow_copy(d->out, to + i,
				  vector_loc(number_at(d, RN) + index / 16) + index % 16, 1);
		else if (bit(d, 12))
			flow_copy(d->out, to + i, to + i, 1);
	}
	flow_bytewise(d->out, to, v_at(d, RM), width_of(d));
	return true;
}

static bool element(const struct decoding *d)
{
	unsigned int imm5 = field(d, 20, 16), imm4 = field(d, 14, 11), lane = imm5 & -imm5;
	unsigned int at = (imm5 - lane) / 2;
	uint64_t to = v_at(d, RD), from = v_at(d, RN) + at;

	if (!lane || lane > 8)
		return false;
	if (bit(d, 29) || imm4 == 3) { /* ins */
		flow_copy(d->out, to, to, at);
		flow_copy(d->out, to + at, bit(d, 29) ? v_at(d, RN) + (imm4 & -lane) : x_at(d, RN),
			  lane);
		flow_copy(d->out, to + at + lane, to + at + lane, 16 - at - lane);
	} else if (imm4 < 2) { /* dup */
		flow_lanes(d->out, FLOW_COPY, packed(to, lane),
			   repeated(imm4 ? x_at(d, RN) : from, lane),
			   bit(d, 28) ? 1 : width_of(d) / lane);
	} else { /* smov, umov */
		flow_extended(d->out, x_at(d, RD), 4U << bit(d, 30), from, lane, imm4 == 5);
		flow_fill(d->out, x_at(d, RD), 8);
	}
	return true;
}

static bool immediate(const struct decoding *d)
{
	unsigned int mode = field(d, 15, 12);
	uint64_t value = field(d, 18, 16) << 5 | field(d, 9, 5);

	if (!(mode & 1) || mode >= 12)
		return true;
	value <<= 4 * (mode & 6); /* orr, bic */
	value *= mode < 8 ? 0x100000001 : 0x1000100010001;
	flow_masked(d->out, v_at(d, RD), v_at(d, RD), width_of(d), bit(d, 29) ? ~value : value,
		    bit(d, 29) ? 0 : 0xff);
	return true;
}

/* Each byte is from @if_set or @if_clear, or from both where the mask's byte has both. */
static void choose(const struct decoding *d, enum operand mask, enum operand if_set,
		   enum operand if_clear)
{
	uint64_t to = v_at(d, RD);
	struct bits selector = { v_at(d, mask), v_bytes(d, mask), 0 };

	flow_gated(d->out, to, width_of(d), selector, (struct bits){ .loc = v_at(d, if_set) });
	selector.decisive = 0xff;
	flow_gated(d->out, to, width_of(d), selector, (struct bits){ .loc = v_at(d, if_clear) });
}

static bool logic(const struct decoding *d)
{
	unsigned int opcode = bit(d, 29) << 2 | field(d, 23, 22);
	uint8_t decisive = opcode & 2 ? 0xff : 0;
	uint64_t to = v_at(d, RD), n = v_at(d, RN), m = v_at(d, RM);

	if (opcode == 2 && n == m) {
		flow_copy(d->out, to, n, width_of(d));
	} else if (opcode < 4) {
		flow_gated(d->out, to, width_of(d), (struct bits){ n, v_bytes(d, RN), decisive },
			   (struct bits){ m, v_bytes(d, RM), opcode & 1 ? ~decisive : decisive });
	} else if (opcode == 5) {
		choose(d, RD, RN, RM);
	} else if (opcode > 5) {
		choose(d, RM, opcode == 6 ? RN : RD, opcode == 6 ? RD : RN);
	} else if (n != m) {
		flow_bytewise(d->out, to, n, width_of(d));
		flow_bytewise(d->out, to, m, width_of(d));
	}
	return true;
}

static void shift_lane(const struct decoding *d, uint64_t to, uint64_t from, unsigned int lane)
{
	unsigned int opcode = field(d, 15, 11), bits = lane * 8, amount = field(d, 22, 16) - bits;
	bool inserts = opcode != 0 && bit(d, 29);

	if (opcode == 10) {
		flow_shifted(d->out, FLOW_COPY, to, from, lane, SHIFT_LEFT, amount);
		flow_bits(d->out, FLOW_COPY, to, 0, to, 0, inserts ? amount : 0);
		return;
	}
	flow_shifted(d->out, FLOW_COPY, to, from, lane, bit(d, 29) ? SHIFT_RIGHT : SHIFT_SIGNED,
		     bits - amount);
	flow_bits(d->out, FLOW_COPY, to, amount, to, amount, inserts ? bits - amount : 0);
}

/* The shifts by an immediate that neither round, add nor saturate. */
static bool shift(const struct decoding *d)
{
	unsigned int opcode = field(d, 15, 11), lane = 1U << (31 - __builtin_clz(field(d, 22, 19)));
	unsigned int bits = lane * 8, left = field(d, 22, 16) - bits, half = bit(d, 30) * 8;
	uint64_t to = v_at(d, RD), from = v_at(d, RN);

	if (opcode == 0 || opcode == 8 || opcode == 10) {
		for (unsigned int at = 0; at < (bit(d, 28) ? 8 : width_of(d)); at += lane)
			shift_lane(d, to + at, from + at, lane);
	} else if (opcode == 16 && !bit(d, 29)) { /* shrn */
		flow_copy(d->out, to, to, half);
		for (unsigned int at = 0; at < 8; at += lane)
			flow_bits(d->out, FLOW_COPY, to + half + at, 0, from + 2 * at, bits - left,
				  bits);
	} else if (opcode == 20) { /* sshll, ushll */
		for (unsigned int at = 0, end = (bits + left) / 8; at < 8; at += lane) {
			flow_bits(d->out, FLOW_COPY, to + 2 * at, left, from + half + at, 0, bits);
			flow_mix(d->out, to + 2 * at + end, bit(d, 29) ? 0 : 2 * lane - end,
				 from + half + at + lane - 1, 1);
		}
	} else {
		return false;
	}
	return true;
}

bool arm64_simd_move(const struct decoding *d)
{
	unsigned int size = width_of(d), lane = 1U << field(d, 23, 22), half = bit(d, 30) * 8;
	uint64_t to = v_at(d, RD), n = v_at(d, RN);

	if (matches(d, 0x8fe08400, 0x0e000400))
		return element(d);
	if (matches(d, 0x9ff80400, 0x0f000400))
		return immediate(d);
	if (matches(d, 0x8f800400, 0x0f000400))
		return field(d, 22, 19) && shift(d);
	if (matches(d, 0x9f20fc00, 0x0e201c00))
		return logic(d);
	if (matches(d, 0xbfe08c00, 0x0e000000))
		return table_lookup(d);
	if (matches(d, 0xbf208c00, 0x0e000800)) {
		arm64_permute(d, field(d, 14, 12), lane, size);
	} else if (matches(d, 0xbfe08400, 0x2e000000)) { /* ext */
		unsigned int at = field(d, 14, 11) % size;

		flow_copy(d->out, to, n + at, size - at);
		flow_copy(d->out, to + size - at, v_at(d, RM), at);
	} else if (matches(d, 0x9f3fec00, 0x0e200800)) { /* rev64, rev32, rev16 */
		flow_reversed(d->out, to, n, size, 8 >> (bit(d, 12) << 1 | bit(d, 29)), lane);
	} else if (matches(d, 0xbf3ffc00, 0x0e212800)) { /* xtn */
		flow_copy(d->out, to, to, half);
		flow_lanes(d->out, FLOW_COPY, packed(to + half, lane),
			   (struct flow_lanes){ n, lane, 2 * lane }, 8 / lane);
	} else if (matches(d, 0xbf3ffc00, 0x2e213800)) { /* shll */
		flow_lanes(d->out, FLOW_COPY, (struct flow_lanes){ to + lane, lane, 2 * lane },
			   packed(n + half, lane), 8 / lane);
	} else {
		return false;
	}
	return true;
}
