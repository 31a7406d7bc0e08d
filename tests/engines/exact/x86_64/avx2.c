// SPDX-License-Identifier: MIT
// build: -march=haswell
/* Wide operands, masks and gathers, whose upper halves are in no register that a trace holds. */
#include "program.h"

uint32_t words[64] __attribute__((aligned(32))), masks[8], indices[8], results[64];

static void wide(void)
{
	asm volatile("	vmovdqu	1(%0), %%ymm0\n"
		     "	vpaddb	33(%0), %%ymm0, %%ymm1\n"
		     "	vpbroadcastw 7(%0), %%ymm2\n"
		     "	vbroadcasti128 70(%0), %%ymm12\n"
		     "	vinserti128 $1, 90(%0), %%ymm2, %%ymm2\n"
		     "	vpmovzxbd 110(%0), %%ymm3\n"
		     "	vpermd	128(%0), %%ymm3, %%ymm3\n"
		     "	vpxor	%%ymm12, %%ymm3, %%ymm3\n"
		     "	vextracti128 $1, %%ymm2, 3(%1)\n"
		     "	vmovdqu	%%ymm1, 20(%1)\n"
		     "	vmovntdq %%ymm3, 224(%0)\n"
		     "	shlx	%%eax, 9(%0), %%eax\n"
		     "	pext	17(%0), %%rax, %%rax\n"
		     "	mov	%%rax, 56(%1)\n"
		     :
		     : "r"(words), "r"(results)
		     : "rax", "xmm0", "xmm1", "xmm2", "xmm3", "xmm12", "memory");
}

static void masked(void)
{
	asm volatile("	vmovdqu	masks, %%ymm1\n"
		     "	vmaskmovps 4(%0), %%ymm1, %%ymm0\n"
		     "	vpmaskmovq 40(%0), %%ymm1, %%ymm2\n"
		     "	vmaskmovpd %%ymm0, %%ymm1, 64(%1)\n"
		     "	vpmaskmovd %%ymm2, %%ymm1, 96(%1)\n"
		     "	vpmaskmovd %%xmm0, %%xmm1, 128(%1)\n"
		     "	lea	144(%1), %%rdi\n"
		     "	vmaskmovdqu %%xmm1, %%xmm2\n"
		     :
		     : "r"(words), "r"(results)
		     : "rdi", "xmm0", "xmm1", "xmm2", "memory");
}

static void gather(void)
{
	asm volatile("	vmovdqu	indices, %%ymm11\n"
		     "	vmovdqu	masks, %%ymm1\n"
		     "	vpgatherdd %%ymm1, 128(%0, %%ymm11, 4), %%ymm0\n"
		     "	vmovdqu	%%ymm0, 160(%1)\n"
		     "	vmovdqu	masks, %%ymm1\n"
		     "	vpgatherdq %%ymm1, 128(%0, %%xmm11, 2), %%ymm0\n"
		     "	vmovdqu	%%ymm0, 192(%1)\n"
		     "	vpmovsxdq %%xmm11, %%ymm11\n"
		     "	vmovdqu	masks, %%ymm1\n"
		     "	vgatherqps %%xmm1, 128(%0, %%ymm11, 1), %%xmm0\n"
		     "	vmovdqu	%%ymm0, 224(%1)\n"
		     "	vzeroupper\n"
		     :
		     : "r"(words), "r"(results)
		     : "xmm0", "xmm1", "xmm11", "memory");
}

void run(void)
{
	randomize(words, sizeof(words));
	for (int round = 0; round < ROUNDS(10, 36); round++) {
		randomize(masks, sizeof(masks));
		for (size_t i = 0; i < COUNT(indices); i++)
			indices[i] = random64() % 64 - 32;
		wide();
		masked();
		gather();
		for (size_t i = 0; i < COUNT(words); i += ROUNDS(8, 1))
			words[i] += results[i];
	}
}
