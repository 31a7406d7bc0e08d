// SPDX-License-Identifier: MIT
/* Saves and restores the registers. CPUs differ in the details, so those reach no register. */
#include "program.h"

uint8_t area[1024] __attribute__((aligned(64))), noise[64];

#define STIR "vmovdqu noise, %%ymm3; vmovdqu noise + 32, %%ymm14; fninit; fildq noise;"
#define SPOIL "; vpcmpeqb %%ymm3, %%ymm3, %%ymm3; vpxor %%ymm14, %%ymm14, %%ymm14; fninit;"

#define ROUND_TRIP(save, restore, components)                        \
	asm volatile(STIR save " area" SPOIL restore " area; fninit" \
		     :                                               \
		     : "a"(components), "d"(0)                       \
		     : "xmm3", "xmm14", "memory")

void run(void)
{
	for (int round = 0; round < ROUNDS(16, 40); round++) {
		randomize(noise, sizeof(noise));
		ROUND_TRIP("fnstenv", "fldenv", 0);
		ROUND_TRIP("fnsave", "frstor", 0);
		ROUND_TRIP("fxsave", "fxrstor", 0);
		ROUND_TRIP("fxsave64", "fxrstor64", 0);
		ROUND_TRIP("xsave", "xrstor", round % 8);
		ROUND_TRIP("xsaveopt64", "xrstor64", 7 - round % 8);
	}
}
