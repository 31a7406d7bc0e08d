// SPDX-License-Identifier: MIT
/* Scalar floating point, and the cryptographic extensions. */
#include "analysis/semantics/arm64_flows.h"

static const uint8_t float_sizes[] = { 4, 8, 8, 2 };

static bool end_float(const struct decoding *d)
{
	arm64_end_vector(d, number_at(d, RD));
	return true;
}

static bool convert(const struct decoding *d, unsigned int size)
{
	unsigned int opcode = field(d, 18, 16), mode = field(d, 20, 19), x_size = 4U << bit(d, 31);
	unsigned int half = opcode >= 6 && mode == 1 ? 8 : 0;

	if (opcode == 7) {
		flow_copy(d->out, v_at(d, RD), v_at(d, RD), half);
		flow_copy(d->out, v_at(d, RD) + half, x_at(d, RN), size);
		return end_float(d);
	}
	if (opcode == 2 || opcode == 3) {
		flow_mix(d->out, v_at(d, RD), size, x_at(d, RN), x_size);
		return (!bit(d, 21) || !mode) && end_float(d);
	}
	if (opcode == 6 && mode != 3)
		flow_copy(d->out, x_at(d, RD), v_at(d, RN) + half, size);
	else
		flow_mix(d->out, x_at(d, RD), x_size, v_at(d, RN), size);
	if (opcode == 6 && mode == 3) /* fjcvtzs */
		flags_from(d, v_at(d, RN), size);
	flow_fill(d->out, x_at(d, RD), 8);
	return true;
}

static bool one_source(const struct decoding *d, unsigned int size)
{
	unsigned int opcode = field(d, 20, 15);

	if (opcode == 0)
		flow_copy(d->out, v_at(d, RD), v_at(d, RN), size);
	else if (opcode == 6) /* bfcvt */
		flow_mix(d->out, v_at(d, RD), 2, v_at(d, RN), 4);
	else
		flow_mix(d->out, v_at(d, RD), opcode / 4 == 1 ? float_sizes[opcode % 4] : size,
			 v_at(d, RN), size);
	return end_float(d);
}

bool arm64_float(const struct decoding *d)
{
	unsigned int size = float_sizes[field(d, 23, 22)], condition = field(d, 15, 12);
	uint64_t to = v_at(d, RD), n = v_at(d, RN), m = v_at(d, RM);

	if (bit(d, 24) || (bit(d, 21) && field(d, 11, 10) == 2)) {
		flow_mix(d->out, to, size, n, size);
		flow_mix(d->out, to, size, m, size);
		flow_mix(d->out, to, size, v_at(d, RA), bit(d, 24) ? size : 0);
		return end_float(d);
	}
	if (!bit(d, 21) || !field(d, 15, 10))
		return convert(d, size);
	if (field(d, 11, 10) == 3) {
		flow_copy(d->out, to, a64_cond_holds(condition, d->before->nzcv % 16) ? n : m,
			  size);
		arm64_condition_flows(d, condition, to, n == m ? 0 : size);
		return end_float(d);
	}
	if (bit(d, 10)) {
		arm64_conditional_compare(d, n, m, size);
		return true;
	}
	if (bit(d, 12)) /* an immediate */
		return end_float(d);
	if (!bit(d, 13))
		return one_source(d, size);
	flags_from(d, n, size);
	flags_from(d, m, bit(d, 3) ? 0 : size);
	return true;
}

static void aes(const struct decoding *d)
{
	uint64_t to = v_at(d, RD), n = v_at(d, RN);

	if (bit(d, 13)) {
		flow_lanes(d->out, FLOW_MIX, packed(to, 4), packed(n, 4), 4);
		return;
	}
	for (unsigned int i = 0; i < 16; i++) {
		unsigned int from = (i + (bit(d, 12) ? 12 : 4) * (i % 4)) % 16;

		flow_bytewise(d->out, to + i, to + from, 1);
		flow_bytewise(d->out, to + i, n + from, 1);
	}
}

/* Rounds of a hash or a cipher, in which every byte soon depends on every other. */
static bool scramble(const struct decoding *d, unsigned int d_size, unsigned int n_size,
		     unsigned int m_size)
{
	flow_mix(d->out, v_at(d, RD), 16, v_at(d, RD), d_size);
	flow_mix(d->out, v_at(d, RD), 16, v_at(d, RN), n_size);
	flow_mix(d->out, v_at(d, RD), 16, v_at(d, RM), m_size);
	return true;
}

static bool sha3(const struct decoding *d)
{
	uint64_t to = v_at(d, RD), n = v_at(d, RN), m = v_at(d, RM);

	if (matches(d, 0xffc08000, 0xce000000)) { /* eor3, bcax */
		flow_bytewise(d->out, to, n, 16);
		flow_bytewise(d->out, to, m, 16);
		flow_bytewise(d->out, to, v_at(d, RA), 16);
		return true;
	}
	if (!matches(d, 0xffe00000, 0xce800000) && !matches(d, 0xffe0fc00, 0xce608c00))
		return false;
	for (unsigned int at = 0; at < 16; at += 8) { /* xar, rax1 */
		flow_shifted(d->out, FLOW_BYTEWISE, to + at, n + at, 8, SHIFT_ROTATE,
			     bit(d, 23) ? field(d, 15, 10) : 0);
		flow_shifted(d->out, FLOW_BYTEWISE, to + at, m + at, 8, SHIFT_ROTATE,
			     bit(d, 23) ? field(d, 15, 10) : 63);
	}
	return true;
}

bool arm64_crypto(const struct decoding *d)
{
	if (matches(d, 0xffffcc00, 0x4e284800)) {
		aes(d);
		return true;
	}
	if (matches(d, 0xffe08c00, 0x5e000000)) /* SHA-1's rounds take one word in n. */
		return scramble(d, 16, field(d, 14, 12) < 3 ? 4 : 16, 16);
	if (matches(d, 0xfffffc00, 0x5e280800)) { /* sha1h */
		flow_shifted(d->out, FLOW_BYTEWISE, v_at(d, RD), v_at(d, RN), 4, SHIFT_ROTATE, 2);
		return true;
	}
	if (matches(d, 0xffffcc00, 0x5e280800) || matches(d, 0xfffff800, 0xcec08000))
		return scramble(d, 16, 16, 0);
	if (sha3(d))
		return true;
	if (matches(d, 0xffe08000, 0xce400000)) { /* sm3ss1 */
		flow_mix(d->out, v_at(d, RD) + 12, 4, v_at(d, RN) + 12, 4);
		flow_mix(d->out, v_at(d, RD) + 12, 4, v_at(d, RM) + 12, 4);
		flow_mix(d->out, v_at(d, RD) + 12, 4, v_at(d, RA) + 12, 4);
		return true;
	}
	return matches(d, 0xffc08000, 0xce408000) &&
	       scramble(d, matches(d, 0xffe0fc00, 0xce60c800) ? 0 : 16, 16, 16);
}
