// SPDX-License-Identifier: MIT
/* String instructions of every width, repeated and not, in both directions. */
#include "program.h"

uint8_t from[256], to[256];

#define RUN(instructions, source, destination, count)               \
	asm volatile("mov %0, %%rsi; mov %1, %%rdi; mov %2, %%rcx;" \
		     "mov from + 131, %%rax;" instructions "; cld"  \
		     :                                              \
		     : "r"(source), "r"(destination), "r"(count)    \
		     : "rax", "rcx", "rsi", "rdi", "cc", "memory")

#define EVERY_WIDTH(instruction, source, destination, count)                                    \
	do {                                                                                    \
		RUN(".irp w, b, w, l, q;" instruction "\\w; mov %2, %%rcx; .endr", source,      \
		    destination, count);                                                        \
		RUN("std; .irp w, b, w, l, q;" instruction "\\w; mov %2, %%rcx; .endr", source, \
		    destination, count);                                                        \
	} while (0)

void run(void)
{
	for (uint64_t count = 0; count < 8; count++) {
		randomize(from, sizeof(from));
		EVERY_WIDTH("movs", from + 128, to + 128, count);
		EVERY_WIDTH("rep movs", from + 128, to + 128, count);
		EVERY_WIDTH("repe cmps", from + 128, to + 128, count);
		EVERY_WIDTH("repne cmps", from + 128, to + 129, count);
		EVERY_WIDTH("repne scas", from, from + 128, count);
		EVERY_WIDTH("rep lods", from + 128, to, count);
		EVERY_WIDTH("rep stos", from, to + 128, count);
		EVERY_WIDTH("repe scas", from, to + 128, count);
		/* Each iteration reads what the one before it wrote. */
		EVERY_WIDTH("rep movs", from + 128, from + 129, count);
		RUN("bts $40, %%rsi; bts $41, %%rdi; bts $42, %%rcx; addr32 rep movsb", from + 1,
		    to + 1, count + 1);
	}
}
