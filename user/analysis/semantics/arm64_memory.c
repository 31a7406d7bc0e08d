// SPDX-License-Identifier: MIT
/* Loads and stores. Their addresses are the recorded ones; the encoding says which bytes go where. */
#include "analysis/semantics/arm64_flows.h"

/* One register's share of an access. */
struct item {
	unsigned int number;
	unsigned int size; /* in memory */
	unsigned int signed_size; /* what a load extends its sign to, or 0 */
	bool is_vector;
};

static void load(const struct decoding *d, const struct item *item, uint64_t from)
{
	uint64_t to = item->is_vector ? vector_loc(item->number) : x_loc(item->number);

	flow_extended(d->out, to, item->signed_size ? item->signed_size : item->size, from,
		      item->size, true);
	if (item->is_vector)
		arm64_end_vector(d, item->number);
	else
		flow_fill(d->out, to, 8);
}

static void store(const struct decoding *d, const struct item *item, uint64_t to)
{
	flow_copy(d->out, to, item->is_vector ? vector_loc(item->number) : x_loc(item->number),
		  item->size);
	flow_fill(d->out, to, item->size);
}

/* Moves @item, and then register @second if @count is 2. False if the trace does not agree. */
static bool move(const struct decoding *d, bool is_load, struct item item, unsigned int count,
		 unsigned int second)
{
	struct arm64_transfer transfer = arm64_transfer(d, is_load ? QBDT_READ : QBDT_WRITE);

	if (transfer.size != count * item.size)
		return false;
	for (unsigned int i = 0; i < count; i++, item.number = second)
		(is_load ? load : store)(d, &item, transfer.loc + i * item.size);
	return true;
}

/* Makes what has flowed to or from memory so far depend on the @size bytes at @from as well. */
static void address_from(const struct decoding *d, uint64_t from, unsigned int size)
{
	for (size_t i = 0, count = d->out->count; i < count; i++) {
		const struct flow *data = &d->out->list[i];

		if (data->kind != FLOW_ADDRESS &&
		    (data->to >= TAINT_MEMORY || data->from >= TAINT_MEMORY))
			flow(d->out, FLOW_ADDRESS, data->to, data->size, from, size);
	}
}

static bool end_access(const struct decoding *d, bool writes_back)
{
	uint64_t base = x_or_sp_at(d, RN);

	address_from(d, base, 8);
	if (writes_back)
		flow_term(d->out, DETAIL_ADDED, base, base, 8);
	return true;
}

static struct item plain_item(const struct decoding *d, enum operand operand)
{
	return (struct item){ number_at(d, operand), 1U << field(d, 31, 30), 0, false };
}

static bool literal(const struct decoding *d)
{
	unsigned int opc = field(d, 31, 30);
	struct item item = { number_at(d, RD), 4U << opc, 0, bit(d, 26) };

	if (!item.is_vector && opc == 2)
		item = (struct item){ item.number, 4, 8, false };
	return opc == 3 || move(d, true, item, 1, 0);
}

/* The forms with size in bits 31 and 30, and opc in bits 23 and 22. */
static bool single(const struct decoding *d)
{
	struct item item = plain_item(d, RD);
	bool is_load = bit(d, 22);

	item.is_vector = bit(d, 26);
	if (bit(d, 23) && item.is_vector) {
		item.size = 16;
	} else if (bit(d, 23)) {
		if (item.size == 8)
			return true; /* a prefetch */
		item.signed_size = is_load ? 4 : 8;
		is_load = true;
	}
	return move(d, is_load, item, 1, 0);
}

static bool read_modify_write(const struct decoding *d)
{
	static const uint8_t kinds[] = { FLOW_CARRY, FLOW_BYTEWISE, FLOW_BYTEWISE, FLOW_BYTEWISE,
					 FLOW_MIX,   FLOW_MIX,	    FLOW_MIX,	   FLOW_MIX };
	unsigned int operation = field(d, 15, 12);
	struct item item = plain_item(d, RD);
	struct arm64_transfer location = arm64_transfer(d, QBDT_WRITE);

	if (bit(d, 26) || !move(d, true, item, 1, 0))
		return false;
	if (operation == 12) /* ldapr */
		return true;
	if (operation == 8) /* swp */
		return move(d, false, plain_item(d, RM), 1, 0);
	if (operation > 8 || location.size != item.size)
		return false;
	flow(d->out, kinds[operation], location.loc, item.size, location.loc, item.size);
	flow(d->out, kinds[operation], location.loc, item.size, x_at(d, RM), item.size);
	return true;
}

static bool one_register(const struct decoding *d)
{
	if (bit(d, 24))
		return single(d) && end_access(d, false);
	if (!bit(d, 21))
		return single(d) && end_access(d, bit(d, 10));
	if (bit(d, 10)) /* ldraa, ldrab */
		return move(d, true, plain_item(d, RD), 1, 0) && end_access(d, bit(d, 11));
	if (!bit(d, 11))
		return read_modify_write(d) && end_access(d, false);
	if (!single(d))
		return false;
	address_from(d, x_at(d, RM), 4U << bit(d, 13));
	return end_access(d, false);
}

static bool pair(const struct decoding *d)
{
	unsigned int opc = field(d, 31, 30);
	struct item item = { number_at(d, RD), 4U << opc, 0, bit(d, 26) };

	if (!item.is_vector && opc == 1 && bit(d, 22))
		item = (struct item){ item.number, 4, 8, false };
	else if (!item.is_vector && opc)
		item.size = 8;
	return opc != 3 && move(d, bit(d, 22), item, 2, number_at(d, RA)) &&
	       end_access(d, bit(d, 23));
}

static bool compare_and_swap(const struct decoding *d, unsigned int size, unsigned int count)
{
	struct item old = { number_at(d, RM), size, 0, false };
	struct item new = { number_at(d, RD), size, 0, false };

	if (arm64_transfer(d, QBDT_WRITE).size && !move(d, false, new, count, new.number | 1))
		return false;
	return move(d, true, old, count, old.number | 1);
}

static bool exclusive_or_ordered(const struct decoding *d)
{
	struct item item = plain_item(d, RD);

	if (bit(d, 21) && bit(d, 23))
		return compare_and_swap(d, item.size, 1);
	if (bit(d, 21) && !bit(d, 31))
		return compare_and_swap(d, item.size * 4, 2);
	if (!bit(d, 23) && !bit(d, 22)) {
		flow_new(d->out, FLOW_CPU, x_at(d, RM), 1);
		flow_fill(d->out, x_at(d, RM), 8);
		if (!d->inst->access_count)
			return true;
	}
	return move(d, bit(d, 22), item, 1 + bit(d, 21), number_at(d, RA));
}

static bool tags(const struct decoding *d)
{
	struct arm64_transfer zeros = arm64_transfer(d, QBDT_WRITE);
	uint64_t t = x_at(d, RD);

	if (!field(d, 11, 10)) { /* ldg */
		flow_copy(d->out, t, t, 7);
		flow_new(d->out, FLOW_CPU, t + 7, 1);
		return field(d, 23, 22) == 1;
	}
	flow_new(d->out, FLOW_CONSTANT, zeros.loc, zeros.size);
	return end_access(d, bit(d, 10));
}

/* A stage of cpy or set. The three registers say how far it has got. */
static bool copy_or_set(const struct decoding *d)
{
	struct arm64_transfer to = arm64_transfer(d, QBDT_WRITE),
			      from = arm64_transfer(d, QBDT_READ);
	bool is_set = field(d, 23, 22) == 3;
	uint64_t count = x_at(d, RN);

	for (size_t i = 0; i < d->inst->access_count; i++)
		if (d->inst->accesses[i].size_is_minimum)
			return false;
	if (is_set && x_at(d, RM) == TAINT_ZERO)
		flow_new(d->out, FLOW_CONSTANT, to.loc, to.size);
	else if (is_set)
		flow_mix(d->out, to.loc, to.size, x_at(d, RM), 1);
	else
		flow_copy(d->out, to.loc, from.loc, to.size);
	address_from(d, x_at(d, RD), 8);
	for (enum operand pointer = RD; pointer <= (is_set ? RD : RM); pointer += RM) {
		flow(d->out, FLOW_CARRY, x_at(d, pointer), 8, x_at(d, pointer), 8);
		flow_mix(d->out, x_at(d, pointer), 8, count, 8);
	}
	flow_mix(d->out, count, 8, count, 8);
	if (!(is_set ? field(d, 15, 14) : field(d, 23, 22)))
		flow_new(d->out, FLOW_CPU, TAINT_FLAGS, 4);
	return is_set || from.size == to.size;
}

/* Memory holds a lane of each of @ways registers in turn, and all of that @times. */
struct structure {
	unsigned int ways, times;
	unsigned int lane, start, lanes; /* a lane's size, the first one's offset, and how many */
	bool replicates;
};

static struct structure whole_structures(const struct decoding *d)
{
	static const uint8_t ways[16] = {
		[0] = 4, [2] = 1, [4] = 3, [6] = 1, [7] = 1, [8] = 2, [10] = 1
	};
	static const uint8_t times[16] = { [2] = 3, [6] = 2, [10] = 1 };
	unsigned int opcode = field(d, 15, 12), lane = 1U << field(d, 11, 10);

	return (struct structure){ .ways = ways[opcode],
				   .times = times[opcode] + 1,
				   .lane = lane,
				   .lanes = (8U << bit(d, 30)) / lane };
}

static struct structure one_structure(const struct decoding *d)
{
	unsigned int scale = field(d, 15, 14);
	struct structure shape = { .ways = (bit(d, 13) << 1 | bit(d, 21)) + 1,
				   .times = 1,
				   .lanes = 1,
				   .replicates = scale == 3 };

	if (shape.replicates) {
		shape.lane = 1U << field(d, 11, 10);
		return shape;
	}
	shape.lane = scale == 2 && bit(d, 10) ? 8 : 1U << scale;
	shape.start = (bit(d, 30) << 3 | field(d, 12, 10)) & -shape.lane;
	return shape;
}

static bool structures(const struct decoding *d)
{
	struct structure shape = bit(d, 24) ? one_structure(d) : whole_structures(d);
	struct arm64_transfer transfer = arm64_transfer(d, bit(d, 22) ? QBDT_READ : QBDT_WRITE);
	unsigned int each = shape.lane * shape.lanes, end = shape.start + shape.lane;

	if (!shape.ways || transfer.size != each * shape.ways * shape.times)
		return false;
	for (unsigned int i = 0; i < shape.ways * shape.times; i++) {
		uint64_t v = vector_loc(number_at(d, RD) + i);
		struct flow_lanes reg = packed(v + shape.start, shape.lane);
		struct flow_lanes memory = { transfer.loc +
						     i * (shape.times > 1 ? each : shape.lane),
					     shape.lane, shape.lane * shape.ways };

		if (!bit(d, 22)) {
			flow_lanes(d->out, FLOW_COPY, memory, reg, shape.lanes);
			continue;
		}
		if (shape.replicates) {
			flow_lanes(d->out, FLOW_COPY, reg, repeated(memory.loc, shape.lane),
				   (8U << bit(d, 30)) / shape.lane);
		} else {
			flow_lanes(d->out, FLOW_COPY, reg, memory, shape.lanes);
			flow_copy(d->out, v, v, shape.start);
			flow_copy(d->out, v + end, v + end, bit(d, 24) ? 16 - end : 0);
		}
		arm64_end_vector(d, number_at(d, RD) + i);
	}
	end_access(d, bit(d, 23));
	if (bit(d, 23))
		flow(d->out, FLOW_CARRY, x_or_sp_at(d, RN), 8, x_at(d, RM), 8);
	return true;
}

bool arm64_memory(const struct decoding *d)
{
	if (matches(d, 0x38000000, 0x38000000))
		return one_register(d);
	if (matches(d, 0x38000000, 0x28000000))
		return pair(d);
	if (matches(d, 0x3b000000, 0x18000000))
		return literal(d);
	if (matches(d, 0xbe000000, 0x0c000000))
		return structures(d);
	if (matches(d, 0x3f000000, 0x08000000))
		return exclusive_or_ordered(d) && end_access(d, false);
	if (matches(d, 0x3f200c00, 0x19000000)) /* ldapur, stlur */
		return !matches(d, 0xc0800000, 0xc0800000) && single(d) && end_access(d, false);
	if (matches(d, 0xff200000, 0xd9200000))
		return tags(d);
	return matches(d, 0xfb200c00, 0x19000400) && copy_or_set(d);
}
