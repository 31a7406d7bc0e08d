// SPDX-License-Identifier: MIT
// build arm64: -march=armv8-a
/* Recursion, calls through pointers, every width and sign, division, carries and bit fields. */
#include "program.h"

struct record {
	int8_t tiny;
	uint16_t small;
	int32_t key;
	unsigned int low : 5;
	signed int high : 13;
	uint64_t wide;
};

struct record records[32];
unsigned __int128 product = 1;
char digits[24];
uint64_t mixed;

static void sort(struct record *first, struct record *last)
{
	struct record *split = first, spare;

	if (first >= last)
		return;
	for (struct record *r = first; r <= last; r++) {
		if (r->key > last->key)
			continue;
		spare = *r;
		*r = *split;
		*split++ = spare;
	}
	if (split - first > 2)
		sort(first, split - 2);
	sort(split, last);
}

static uint64_t rotate(uint64_t a, uint64_t b)
{
	return a >> (b & 63) | a << (-b & 63);
}

static uint64_t divide(uint64_t a, uint64_t b)
{
	return a / (b >> 40 | 1) + (uint64_t)((int32_t)a % (int32_t)(b >> 50 | 2));
}

static uint64_t count_bits(uint64_t a, uint64_t b)
{
	return __builtin_bswap64(a) + __builtin_clzl(b | 1) + __builtin_ctzl(a | 256);
}

static uint64_t (*const volatile mixers[])(uint64_t, uint64_t) = { rotate, divide, count_bits };

static void fold(const struct record *r)
{
	mixed += mixers[r->small % COUNT(mixers)](mixed ^ r->wide, r->wide);
	mixed ^= (uint64_t)(r->tiny * r->high) << r->low;
	product = product * (r->wide | 1) + mixed;
}

void run(void)
{
	for (int round = 0; round < ROUNDS(1, 3); round++) {
		char *digit = digits;

		randomize(records, sizeof(records));
		sort(records, records + COUNT(records) - 1);
		for (size_t i = 0; i < COUNT(records); i++)
			fold(&records[i]);
		for (uint64_t rest = mixed; rest; rest /= 10)
			*digit++ = (char)('0' + rest % 10);
	}
}
