// SPDX-License-Identifier: MIT
// build: -static -nostdlib
/* Runs exactly 1 + 2 * 30,000 + 3 instructions, and exits with 7. */
#include "assembly.h"

__asm__(".globl _start\n_start:" COUNT_DOWN_AND_EXIT_7);
