// SPDX-License-Identifier: MIT
/* SVE loads and stores. The recorded addresses show which lanes were active. */

#include "analysis/semantics/arm64_flows.h"

struct layout {
	unsigned int item, lane; /* an element's size in memory and in a register */
	unsigned int ways; /* registers in a structure */
	bool is_signed;
	bool speculative; /* a first-fault or non-fault load */
};

static bool is_store(const struct decoding *d)
{
	return field(d, 31, 29) == 7;
}

static void move_element(const struct decoding *d, const struct layout *layout, uint64_t reg,
			 uint64_t memory)
{
	if (is_store(d))
		flow_copy(d->out, memory, reg, layout->item);
	else
		flow_extended(d->out, reg, layout->lane, memory, layout->item, layout->is_signed);
}

static void address_from(const struct decoding *d, unsigned int ways, uint64_t from,
			 unsigned int size)
{
	for (size_t i = 0; is_store(d) && i < d->inst->access_count; i++)
		flow(d->out, FLOW_ADDRESS, memory_loc(d->inst->accesses[i].addr),
		     d->inst->accesses[i].size, from, size);
	for (unsigned int i = 0; !is_store(d) && i < ways; i++)
		flow(d->out, FLOW_ADDRESS, vector_loc(number_at(d, RD) + i), sve_bytes(d), from,
		     size);
}

static bool end_access(const struct decoding *d, const struct layout *layout)
{
	for (unsigned int i = 0; !is_store(d) && i < layout->ways; i++)
		flow_fill(d->out, vector_loc(number_at(d, RD) + i), sve_bytes(d));
	address_from(d, layout->ways, predicate_loc(field(d, 12, 10)), sve_bytes(d));
	if (layout->speculative)
		flow_bytewise(d->out, predicate_loc(FFR), predicate_loc(FFR), sve_bytes(d));
	return true;
}

/* Whether all accesses are within the @size bytes at @start. */
static bool lies_within(const struct decoding *d, uint64_t start, uint64_t size)
{
	for (size_t i = 0; i < d->inst->access_count; i++) {
		uint64_t offset = (d->inst->accesses[i].addr - start) % TAINT_MEMORY_SIZE;

		if (offset + d->inst->accesses[i].size > size)
			return false;
	}
	return true;
}

static uint64_t span_of(const struct layout *layout, unsigned int length)
{
	return length / layout->lane * layout->item * layout->ways;
}

static bool contiguous(const struct decoding *d, const struct layout *layout, uint64_t start)
{
	unsigned int step = layout->item;

	if (!lies_within(d, start, span_of(layout, sve_bytes(d))))
		return false;
	for (size_t i = 0; i < d->inst->access_count; i++) {
		const struct qbdt_access *access = &d->inst->accesses[i];
		uint64_t offset = (access->addr - start) % TAINT_MEMORY_SIZE;
		uint64_t memory = memory_loc(access->addr);

		if (layout->ways == 1 && layout->lane == step) {
			flow_copy(d->out, is_store(d) ? memory : v_at(d, RD) + offset,
				  is_store(d) ? v_at(d, RD) + offset : memory, access->size);
			continue;
		}
		for (uint64_t at = 0, nth = offset / step; at < access->size; at += step, nth++)
			move_element(d, layout,
				     vector_loc(number_at(d, RD) + nth % layout->ways) +
					     nth / layout->ways * layout->lane,
				     memory + at);
	}
	address_from(d, layout->ways, x_or_sp_at(d, RN), 8);
	return end_access(d, layout);
}

static uint64_t base_of(const struct decoding *d)
{
	return d->before->regs[number_at(d, RN)];
}

static bool scalar_indexed(const struct decoding *d, const struct layout *layout)
{
	address_from(d, layout->ways, x_at(d, RM), 8);
	return contiguous(d, layout, base_of(d) + x_value(d, RM) * layout->item);
}

/* [Xn, #imm, mul vl]. If the length is not known yet, the accesses may allow only one. */
static bool immediate_indexed(const struct decoding *d, const struct layout *layout)
{
	int64_t times = a64_signed_bits(d->code, 19, 16);
	unsigned int fitting = 0;

	if (times && !d->sve->length && d->inst->access_count) {
		for (unsigned int length = 16; length <= MAX_VECTOR_BYTES; length += 16) {
			uint64_t span = span_of(layout, length);

			if (!lies_within(d, base_of(d) + times * span, span))
				continue;
			if (fitting)
				return false;
			fitting = length;
		}
		d->sve->length = fitting;
	}
	return contiguous(d, layout, base_of(d) + times * span_of(layout, sve_bytes(d)));
}

/* Which lane an access belongs to is known only if all were active. */
static bool scattered(const struct decoding *d, const struct layout *layout, bool vector_base)
{
	unsigned int size = sve_bytes(d);
	bool all = d->inst->access_count * layout->lane == size;

	for (size_t i = 0; i < d->inst->access_count; i++) {
		uint64_t memory = memory_loc(d->inst->accesses[i].addr);

		if (d->inst->accesses[i].size != layout->item)
			return false;
		if (all && !is_store(d))
			move_element(d, layout, v_at(d, RD) + i * layout->lane, memory);
		else if (all) /* Lanes may overlap in memory. */
			flow_bytewise(d->out, memory, v_at(d, RD) + i * layout->lane, layout->item);
		else if (is_store(d))
			flow_mix(d->out, memory, layout->item, v_at(d, RD), size);
		else
			flow_mix(d->out, v_at(d, RD), size, memory, layout->item);
	}
	address_from(d, 1, v_at(d, vector_base ? RN : RM), size);
	address_from(d, 1, x_or_sp_at(d, RN), vector_base ? 0 : 8);
	return end_access(d, layout);
}

/* ldr and str of a Z or a P register */
static bool whole_register(const struct decoding *d)
{
	struct arm64_transfer transfer = arm64_transfer(d, is_store(d) ? QBDT_WRITE : QBDT_READ);
	unsigned int locs = bit(d, 14) ? 1 : 8;
	uint64_t length = transfer.size * locs;
	struct flow_lanes reg =
		packed(bit(d, 14) ? v_at(d, RD) : predicate_loc(field(d, 3, 0)), locs);
	struct flow_lanes memory = packed(transfer.loc, 1), to = is_store(d) ? memory : reg;

	if (!length || length > MAX_VECTOR_BYTES || length % 16)
		return false;
	d->sve->length = length;
	flow_lanes(d->out, locs == 1 ? FLOW_COPY : FLOW_MIX, to, is_store(d) ? reg : memory,
		   transfer.size);
	flow(d->out, FLOW_ADDRESS, to.loc, to.size * transfer.size, x_or_sp_at(d, RN), 8);
	return true;
}

/* The halves of a load's dtype are both inverted if it extends the sign. */
static struct layout load_type(unsigned int high, unsigned int low)
{
	bool is_signed = high > low;

	return (struct layout){ .item = is_signed ? 8U >> high : 1U << high,
				.lane = is_signed ? 8U >> low : 1U << low,
				.ways = 1,
				.is_signed = is_signed };
}

static struct layout structure_type(const struct decoding *d)
{
	unsigned int size = 1U << field(d, 24, 23);

	return (struct layout){ .item = size, .lane = size, .ways = field(d, 22, 21) + 1 };
}

/* ld1r and ld1rq. Lanes that were not active are not told apart. */
static bool replicate(const struct decoding *d, const struct layout *layout, unsigned int span)
{
	struct arm64_transfer from = arm64_transfer(d, QBDT_READ);

	if (from.size && span != layout->lane && from.size != span)
		return false;
	for (unsigned int at = 0; at < sve_bytes(d); at += span) {
		flow_bytewise(d->out, v_at(d, RD) + at, from.loc, from.size);
		if (from.size && layout->is_signed)
			flow_mix(d->out, v_at(d, RD) + at + from.size, span - from.size,
				 from.loc + from.size - 1, 1);
	}
	address_from(d, 1, x_or_sp_at(d, RN), 8);
	return end_access(d, layout);
}

static bool gather(const struct decoding *d)
{
	struct layout layout = { .item = 1U << field(d, 24, 23),
				 .lane = 4U << bit(d, 30),
				 .ways = 1,
				 .is_signed = !bit(d, 14),
				 .speculative = bit(d, 13) };

	if (matches(d, 0xbfa08010, 0x84200000) || matches(d, 0xffe08010, 0xc4608000) ||
	    matches(d, 0xbe60e010, 0x8400e000) || matches(d, 0xffc08010, 0x85c00000) ||
	    matches(d, 0xfe60e010, 0x8400c000))
		return true; /* prefetches */
	if (matches(d, 0xffc0a000, 0x85800000))
		return whole_register(d);
	if (matches(d, 0xfe408000, 0x84408000)) {
		layout = load_type(field(d, 24, 23), field(d, 14, 13));
		return replicate(d, &layout, layout.lane);
	}
	if (bit(d, 15) && !field(d, 22, 21)) /* ldnt1 */
		return false;
	return scattered(d, &layout, bit(d, 15) && !bit(d, 22));
}

static bool load(const struct decoding *d)
{
	struct layout layout = load_type(field(d, 24, 23), field(d, 22, 21));
	struct layout structure = structure_type(d);

	switch (field(d, 15, 13)) {
	case 0:
	case 1:
		address_from(d, 1, x_at(d, RM), bit(d, 13) ? 0 : 8);
		return structure.ways == 1 && !matches(d, 0x102000, 0x102000) &&
		       replicate(d, &structure, 16);
	case 2:
	case 3:
		layout.speculative = bit(d, 13);
		return scalar_indexed(d, &layout);
	case 5:
		layout.speculative = bit(d, 20);
		return immediate_indexed(d, &layout);
	case 6:
		return scalar_indexed(d, &structure);
	case 7:
		return !bit(d, 20) && immediate_indexed(d, &structure);
	default:
		return false;
	}
}

static bool store(const struct decoding *d)
{
	struct layout structure = structure_type(d);
	struct layout layout = { .item = structure.item,
				 .lane = 1U << field(d, 22, 21),
				 .ways = 1 };

	if (matches(d, 0xffc0a000, 0xe5800000))
		return whole_register(d);
	switch (field(d, 15, 13)) {
	case 2:
		return layout.item <= layout.lane && scalar_indexed(d, &layout);
	case 3:
		return scalar_indexed(d, &structure);
	case 4:
	case 6:
		layout.lane = bit(d, 22) ? 4 : 8;
		return scattered(d, &layout, false);
	case 5:
		layout.lane = field(d, 22, 21) == 3 ? 4 : 8;
		return scattered(d, &layout, bit(d, 22));
	case 7:
		if (bit(d, 20))
			return immediate_indexed(d, &structure);
		return layout.item <= layout.lane && immediate_indexed(d, &layout);
	default:
		return false;
	}
}

bool arm64_sve_memory(const struct decoding *d)
{
	if (is_store(d))
		return store(d);
	return bit(d, 29) ? load(d) : gather(d);
}
