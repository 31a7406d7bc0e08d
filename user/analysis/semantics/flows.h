/* SPDX-License-Identifier: MIT */
/* What one step of a thread does to data: for each byte that it writes, where that came from. */
#ifndef TIPTOE_FLOWS_H
#define TIPTOE_FLOWS_H

#include "arch/register_names.h"

/* Addresses lose their top byte, which is at most a tag. */
#define TAINT_MEMORY_SIZE (UINT64_C(1) << 56)

enum flow_kind {
	FLOW_COPY,
	FLOW_BYTEWISE, /* each location is computed from its counterpart */
	FLOW_CARRY, /* from its counterpart and all those below */
	FLOW_MIX, /* from all of them */
	FLOW_ADDRESS, /* likewise, but they only said where the value was or went */

	/* From here on the value is new, and @from is no location. */
	FLOW_CONSTANT,
	FLOW_PADDING, /* zeros around a narrower result */
	FLOW_CPU, /* a counter, a random number or a system register */
	FLOW_ALLOCATOR, /* the result of malloc or one of its kin */
	FLOW_SYSCALL, /* if @from_size is not 0, it is a descriptor's id */
	FLOW_MAPPING, /* likewise */
	FLOW_SIGNAL,
	FLOW_UNRECORDED,
	FLOW_UNMODELLED,
};

enum flow_detail {
	DETAIL_NONE,
	DETAIL_ADDED, /* the result, or what the flags describe, is this operand plus the others */
	DETAIL_SUBTRACTED,

	/* For a copy of locations to themselves. */
	DETAIL_UNCERTAIN, /* something unrecorded may have written the same value */
	DETAIL_RACE, /* another thread may have read them, earlier in the file */

	/* For FLOW_UNRECORDED, as is DETAIL_RACE. The old value may have stayed or gone elsewhere. */
	DETAIL_CHANGED, /* a read contradicts it */
	DETAIL_GAP, /* @from is the instruction at the last gap */
	DETAIL_STALE,
	DETAIL_SYSCALL, /* that of the step may have written it */

	/* For FLOW_SYSCALL and FLOW_MAPPING. */
	DETAIL_NEW_ADDRESS,
	DETAIL_RANDOM,
	DETAIL_INDEX, /* @from counts the bytes of this call's data */
	DETAIL_OFFSET, /* @from is an offset in the file */
	DETAIL_INFERRED_OFFSET,
};

struct flow {
	uint64_t to, size;
	uint64_t from;
	uint32_t from_size;
	uint8_t kind; /* enum flow_kind */
	uint8_t detail; /* enum flow_detail */
};

#define MAX_FLOWS 4096

/* The flows happen at once. Each replaces what its locations held, and those into one location combine. */
struct flows {
	size_t count;
	struct flow list[MAX_FLOWS];
};

static inline uint64_t vector_loc(unsigned int number)
{
	return TAINT_VECTORS + number % QBDT_VECTORS * (uint64_t)MAX_VECTOR_BYTES;
}

static inline uint64_t memory_loc(uint64_t addr)
{
	return TAINT_MEMORY + addr % TAINT_MEMORY_SIZE;
}

static inline bool is_source(enum flow_kind kind)
{
	return kind >= FLOW_CONSTANT;
}

static inline bool is_zero_loc(uint64_t loc)
{
	return loc >= TAINT_ZERO && loc < TAINT_VECTORS;
}

static inline void flow(struct flows *flows, enum flow_kind kind, uint64_t to, uint64_t size,
			uint64_t from, uint64_t from_size)
{
	if (!size || is_zero_loc(to) || flows->count == MAX_FLOWS ||
	    (!is_source(kind) && (!from_size || is_zero_loc(from))))
		return;
	flows->list[flows->count++] = (struct flow){ to, size, from, from_size, kind, DETAIL_NONE };
}

/* Gives a detail to the flows from number @first on. */
static inline void flows_describe(struct flows *flows, size_t first, enum flow_detail detail)
{
	for (size_t i = first; i < flows->count; i++)
		flows->list[i].detail = detail;
}

/* An operand of a sum of @size bytes, unshifted and as wide. */
static inline void flow_term(struct flows *flows, enum flow_detail sign, uint64_t to, uint64_t from,
			     uint64_t size)
{
	size_t first = flows->count;

	flow(flows, FLOW_CARRY, to, size, from, size);
	flows_describe(flows, first, sign);
}

static inline void flow_copy(struct flows *flows, uint64_t to, uint64_t from, uint64_t size)
{
	flow(flows, FLOW_COPY, to, size, from, size);
}

static inline void flow_bytewise(struct flows *flows, uint64_t to, uint64_t from, uint64_t size)
{
	flow(flows, FLOW_BYTEWISE, to, size, from, size);
}

static inline void flow_mix(struct flows *flows, uint64_t to, uint64_t size, uint64_t from,
			    uint64_t from_size)
{
	flow(flows, FLOW_MIX, to, size, from, from_size);
}

static inline void flow_new(struct flows *flows, enum flow_kind kind, uint64_t to, uint64_t size)
{
	flow(flows, kind, to, size, 0, 0);
}

/* Lanes of @size locations, @stride apart. A stride of 0 repeats one lane. */
struct flow_lanes {
	uint64_t loc;
	unsigned int size, stride;
};

static inline struct flow_lanes packed(uint64_t loc, unsigned int size)
{
	return (struct flow_lanes){ loc, size, size };
}

static inline struct flow_lanes repeated(uint64_t loc, unsigned int size)
{
	return (struct flow_lanes){ loc, size, 0 };
}

void flow_lanes(struct flows *flows, enum flow_kind kind, struct flow_lanes to,
		struct flow_lanes from, unsigned int count);

/* Moves @count bits. With FLOW_COPY, bytes that move whole are copies. */
void flow_bits(struct flows *flows, enum flow_kind kind, uint64_t to, unsigned int to_bit,
	       uint64_t from, unsigned int from_bit, unsigned int count);

enum shift {
	SHIFT_LEFT,
	SHIFT_RIGHT,
	SHIFT_SIGNED,
	SHIFT_ROTATE, /* to the right */
};

void flow_shifted(struct flows *flows, enum flow_kind kind, uint64_t to, uint64_t from,
		  unsigned int size, enum shift shift, unsigned int amount);

/* Copies @from_size locations. If @is_signed, the rest of @size follows from the last of them. */
void flow_extended(struct flows *flows, uint64_t to, unsigned int size, uint64_t from,
		   unsigned int from_size, bool is_signed);

/* Reverses the order of the elements within each container. */
void flow_reversed(struct flows *flows, uint64_t to, uint64_t from, unsigned int size,
		   unsigned int container, unsigned int element);

/* A count of the zeros at one end of @value, which is at @from. It stops at the first bit set. */
void flow_zero_count(struct flows *flows, uint64_t to, uint64_t from, unsigned int size,
		     uint64_t value, bool leading);

/* An operand of a bitwise operation. @bytes is NULL if its value is not known. */
struct bits {
	uint64_t loc;
	const uint8_t *bytes;
	uint8_t decisive; /* a byte that fixes the result alone: 0 for AND, 0xff for OR */
};

/* Each byte comes from both, unless just one of them is decisive. */
void flow_gated(struct flows *flows, uint64_t to, unsigned int size, struct bits a, struct bits b);

/* AND or OR with a constant. */
void flow_masked(struct flows *flows, uint64_t to, uint64_t from, unsigned int size, uint64_t mask,
		 uint8_t decisive);

/* Completes a destination: the locations that have no flow yet are padding, or if all, a constant. */
void flow_fill(struct flows *flows, uint64_t to, unsigned int size);

#endif
