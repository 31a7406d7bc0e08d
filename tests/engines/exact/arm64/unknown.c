// SPDX-License-Identifier: MIT
// build: -march=armv8.1-a
/* What no register shows must be marked, not guessed. The test looks for these labels. */
#include "program.h"

uint64_t cells[2] = { 7, 9 };

void run(void)
{
	asm volatile("unknown_load:	ldr	xzr, [%0]\n"
		     "unknown_pair:	ldp	x9, xzr, [%0]\n"
		     /* The compare fails, so nothing is missing from the replay. */
		     "undecoded_cas:	cas	xzr, x9, [%0]\n"
		     :
		     : "r"(cells)
		     : "x9", "memory");
}
