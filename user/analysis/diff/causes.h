/* SPDX-License-Identifier: MIT */
/* For each register and byte of one run: why it would differ from the other run's. */
#ifndef TIPTOE_CAUSES_H
#define TIPTOE_CAUSES_H

#include "arch/arch.h"
#include "util/radix.h"

/* Where several meet, the highest counts. */
enum cause {
	CAUSE_UNKNOWN, /* if it differs, the difference is new */
	CAUSE_ADDRESSES,
	CAUSE_CHANCE, /* random bytes, clocks, ids, and the timing of threads and signals */
	CAUSE_INPUT,
};

struct registers {
	uint64_t general;
	uint32_t vectors;
	bool flags; /* where they are not a general register */
};

#define ALL_REGISTERS ((struct registers){ (UINT64_C(1) << QBDT_MAX_SLOTS) - 1, UINT32_MAX, true })

struct causes {
	uint8_t general[QBDT_MAX_SLOTS], vectors[QBDT_VECTORS], flags;
	struct radix memory;
	bool has_overflowed;
};

void causes_init(struct causes *causes);
void causes_free(struct causes *causes);

void causes_set_registers(struct causes *causes, struct registers registers, enum cause cause);
enum cause causes_of_registers(const struct causes *causes, struct registers registers);

/* Addresses are without tags. */
void causes_set_memory(struct causes *causes, uint64_t addr, uint64_t size, enum cause cause);
enum cause causes_of_memory(struct causes *causes, uint64_t addr, uint64_t size);

static inline enum cause worse(enum cause a, enum cause b)
{
	return a > b ? a : b;
}

#endif
