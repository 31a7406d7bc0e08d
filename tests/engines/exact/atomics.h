/* SPDX-License-Identifier: MIT */
/* C atomics of every width, which compile to exclusive pairs, LSE or locked instructions. */
#ifndef ATOMICS_H
#define ATOMICS_H

#include "program.h"

static uint8_t cell8;
static uint16_t cell16;
static uint32_t cell32;
static uint64_t cell64;
static volatile uint64_t seen;

/* The first compare all but always fails, and so fetches what makes the second succeed. */
#define EXERCISE(cell)                                                                           \
	do {                                                                                     \
		__typeof__(cell) value = random64(), expected = ~value;                          \
                                                                                                 \
		seen += __atomic_fetch_add(&(cell), value, __ATOMIC_RELAXED);                    \
		seen += __atomic_fetch_and(&(cell), value | 0x55, __ATOMIC_ACQUIRE);             \
		seen += __atomic_fetch_or(&(cell), value >> 3, __ATOMIC_RELEASE);                \
		seen += __atomic_exchange_n(&(cell), value, __ATOMIC_ACQ_REL);                   \
		__atomic_fetch_xor(&(cell), seen, __ATOMIC_SEQ_CST);                             \
		for (int i = 0; i < 2; i++)                                                      \
			seen += __atomic_compare_exchange_n(&(cell), &expected, value, 0,        \
							    __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE); \
		__atomic_store_n(&(cell), __atomic_load_n(&(cell), __ATOMIC_ACQUIRE) + 1,        \
				 __ATOMIC_RELEASE);                                              \
	} while (0)

static inline void exercise_every_width(void)
{
	EXERCISE(cell8);
	EXERCISE(cell16);
	EXERCISE(cell32);
	EXERCISE(cell64);
}

#endif
