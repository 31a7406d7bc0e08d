// SPDX-License-Identifier: MIT
#include "analysis/semantics/flows.h"

#include <sys/param.h>

void flow_lanes(struct flows *flows, enum flow_kind kind, struct flow_lanes to,
		struct flow_lanes from, unsigned int count)
{
	bool dense = to.size == to.stride && from.size == to.size && from.stride == to.stride;

	if (dense && (kind <= FLOW_BYTEWISE || (to.size == 1 && kind != FLOW_ADDRESS))) {
		flow(flows, kind == FLOW_COPY ? FLOW_COPY : FLOW_BYTEWISE, to.loc, count * to.size,
		     from.loc, count * to.size);
		return;
	}
	if (kind == FLOW_MIX && !from.stride && to.size == to.stride) {
		flow_mix(flows, to.loc, count * to.size, from.loc, from.size);
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		flow(flows, kind, to.loc + i * to.stride, to.size, from.loc + i * from.stride,
		     from.size);
}

/* The bytes that the bits touch on both sides, for a distance of whole bytes. */
static void flow_aligned_bits(struct flows *flows, enum flow_kind kind, uint64_t to,
			      unsigned int to_bit, uint64_t from, unsigned int count)
{
	unsigned int head = to_bit != 0, end = (to_bit + count + 7) / 8;
	unsigned int whole_end = MAX((to_bit + count) / 8, head);

	flow_bytewise(flows, to, from, head);
	flow(flows, kind, to + head, whole_end - head, from + head, whole_end - head);
	flow_bytewise(flows, to + whole_end, from + whole_end, end - whole_end);
}

void flow_bits(struct flows *flows, enum flow_kind kind, uint64_t to, unsigned int to_bit,
	       uint64_t from, unsigned int from_bit, unsigned int count)
{
	if (!count)
		return;
	to += to_bit / 8;
	from += from_bit / 8;
	to_bit %= 8;
	from_bit %= 8;
	if (to_bit == from_bit) {
		flow_aligned_bits(flows, kind, to, to_bit, from, count);
		return;
	}
	/* Bits cross between bytes at two distances, which the first 8 bits both show. */
	for (unsigned int bit = 0, last = ~0U, seen = 0; bit < MIN(count, 8) && seen < 2; bit++) {
		unsigned int to_byte = (to_bit + bit) / 8, from_byte = (from_bit + bit) / 8;

		if (to_byte + 1 - from_byte == last)
			continue;
		last = to_byte + 1 - from_byte;
		seen++;
		flow_bytewise(flows, to + to_byte, from + from_byte,
			      MIN((to_bit + count + 7) / 8 - to_byte,
				  (from_bit + count + 7) / 8 - from_byte));
	}
}

void flow_shifted(struct flows *flows, enum flow_kind kind, uint64_t to, uint64_t from,
		  unsigned int size, enum shift shift, unsigned int amount)
{
	unsigned int bits = size * 8, kept;

	amount = shift == SHIFT_ROTATE ? amount % bits : MIN(amount, bits);
	kept = bits - amount;
	if (shift == SHIFT_LEFT) {
		flow_bits(flows, kind, to, amount, from, 0, kept);
		return;
	}
	flow_bits(flows, kind, to, 0, from, amount, kept);
	if (shift == SHIFT_ROTATE)
		flow_bits(flows, kind, to, kept, from, 0, amount);
	else if (shift == SHIFT_SIGNED)
		flow_mix(flows, to + kept / 8, size - kept / 8, from + size - 1, 1);
}

void flow_extended(struct flows *flows, uint64_t to, unsigned int size, uint64_t from,
		   unsigned int from_size, bool is_signed)
{
	flow_copy(flows, to, from, MIN(size, from_size));
	if (is_signed && size > from_size)
		flow_mix(flows, to + from_size, size - from_size, from + from_size - 1, 1);
}

void flow_reversed(struct flows *flows, uint64_t to, uint64_t from, unsigned int size,
		   unsigned int container, unsigned int element)
{
	for (unsigned int at = 0; at < size && element <= container; at += element) {
		unsigned int within = at % container;

		flow_copy(flows, to + at, from + at - within + (container - element - within),
			  element);
	}
}

void flow_zero_count(struct flows *flows, uint64_t to, uint64_t from, unsigned int size,
		     uint64_t value, bool leading)
{
	unsigned int first = 0, end = size;

	value &= UINT64_MAX >> (64 - 8 * size);
	if (value && leading)
		first = (63 - __builtin_clzll(value)) / 8;
	else if (value)
		end = __builtin_ctzll(value) / 8 + 1;
	flow_mix(flows, to, 1, from + first, end - first);
}

static bool decides(const struct bits *operand, unsigned int byte)
{
	return operand->bytes && operand->bytes[byte] == operand->decisive;
}

static void flow_past(struct flows *flows, uint64_t to, unsigned int size, const struct bits *from,
		      const struct bits *gate)
{
	for (unsigned int at = 0, start = 0; at <= size; at++) {
		if (at < size && (!decides(gate, at) || decides(from, at)))
			continue;
		flow_bytewise(flows, to + start, from->loc + start, at - start);
		start = at + 1;
	}
}

void flow_gated(struct flows *flows, uint64_t to, unsigned int size, struct bits a, struct bits b)
{
	flow_past(flows, to, size, &a, &b);
	flow_past(flows, to, size, &b, &a);
}

void flow_masked(struct flows *flows, uint64_t to, uint64_t from, unsigned int size, uint64_t mask,
		 uint8_t decisive)
{
	for (unsigned int at = 0, end; at < size; at = end) {
		uint8_t byte = mask >> at % 8 * 8;

		for (end = at + 1; end < size && (uint8_t)(mask >> end % 8 * 8) == byte;)
			end++;
		if (byte == decisive)
			flow_new(flows, byte ? FLOW_CONSTANT : FLOW_PADDING, to + at, end - at);
		else
			flow(flows, (byte ^ decisive) == 0xff ? FLOW_COPY : FLOW_BYTEWISE, to + at,
			     end - at, from + at, end - at);
	}
}

/* Bit N is set if location @to + N has a flow of data. @size is at most 64. */
static uint64_t covered_locs(const struct flows *flows, uint64_t to, unsigned int size)
{
	uint64_t covered = 0;

	for (const struct flow *f = flows->list; f < flows->list + flows->count; f++) {
		uint64_t start = MAX(f->to, to), end = MIN(f->to + f->size, to + size);

		if (start < end && f->kind != FLOW_ADDRESS)
			covered |= ~UINT64_C(0) >> (64 - (end - start)) << (start - to);
	}
	return covered;
}

void flow_fill(struct flows *flows, uint64_t to, unsigned int size)
{
	enum flow_kind kind = FLOW_CONSTANT;

	for (unsigned int done = 0; done < size; done += 64) {
		unsigned int piece = MIN(size - done, 64);
		uint64_t covered = covered_locs(flows, to + done, piece);
		uint64_t missing = ~covered & ~UINT64_C(0) >> (64 - piece);

		if (covered)
			kind = FLOW_PADDING;
		while (missing) {
			uint64_t rest = missing & (missing + (missing & -missing));

			flow_new(flows, kind, to + done + __builtin_ctzll(missing),
				 __builtin_popcountll(missing ^ rest));
			missing = rest;
		}
	}
}
