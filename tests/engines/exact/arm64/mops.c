// SPDX-License-Identifier: MIT
/* Copies, moves and sets: short and long, overlapping, and across pages. */
#include "program.h"

static uint8_t area[3 * 4096] __attribute__((aligned(4096)));

/* The three stages of @code, which are @step apart, on x0, x1 and x2. */
#define STAGES(code, step, to, from, size)                                            \
	asm volatile("mov x0, %0\n mov x1, %1\n mov x2, %2\n cmp x0, x0\n"            \
		     ".inst " #code ", " #code " + " #step ", " #code " + 2 * " #step \
		     :                                                                \
		     : "r"(to), "r"(from), "r"(size)                                  \
		     : "x0", "x1", "x2", "cc", "memory")

void run(void)
{
	for (int round = 0; round < 300; round++) {
		const uint64_t size = random64() % (round % 4 ? 70 : 1500);
		uint8_t *to = area + 3000 + random64() % 1500;

		STAGES(0x19c10440, 0x4000, to + random64() % 64, random64(), size);
		STAGES(0x19010440, 0x400000, to, to + 4096 + random64() % 64, size);
		STAGES(0x1d010440, 0x400000, to + 4096, to + random64() % 64, size);
		STAGES(0x1d010440, 0x400000, to, to + random64() % 128 - 64, size);
	}
}
