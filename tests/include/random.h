/* SPDX-License-Identifier: MIT */
/* The tests' one seeded generator, SplitMix64. It is freestanding. */
#ifndef TESTS_RANDOM_H
#define TESTS_RANDOM_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

/* The seed of what follows: the program's, or each thread's own. */
#ifdef RANDOM_PER_THREAD
static _Thread_local uint64_t random_state;
#else
__attribute__((weak)) uint64_t random_state = 1;
#endif

static inline uint64_t random64(void)
{
	return random_next(&random_state);
}

static inline uint64_t below(uint64_t limit)
{
	return (unsigned __int128)random64() * limit >> 64;
}

static inline void random_fill(void *bytes, size_t size)
{
	uint64_t word = 0;

	for (size_t i = 0; i < size; i++, word >>= 8) {
		if (i % 8 == 0)
			word = random64();
		((uint8_t *)bytes)[i] = word;
	}
}

#endif
