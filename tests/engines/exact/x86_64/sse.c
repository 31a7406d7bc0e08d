// SPDX-License-Identifier: MIT
// build: -march=westmere -maes
/* SSE, with the operands that are narrower than their register. */
#include "program.h"

uint8_t bytes[256] __attribute__((aligned(16)));
float samples[64];
double energy;

static void parts(void)
{
	asm volatile("	movdqu	3(%0), %%xmm0\n"
		     "	lddqu	21(%0), %%xmm9\n"
		     "	movd	5(%0), %%xmm1\n"
		     "	movhps	9(%0), %%xmm1\n"
		     "	movddup	40(%0), %%xmm2\n"
		     "	pinsrb	$3, 50(%0), %%xmm2\n"
		     "	pinsrw	$5, 51(%0), %%xmm2\n"
		     "	insertps $0x20, 53(%0), %%xmm2\n"
		     "	pmovzxbq 60(%0), %%xmm3\n"
		     "	pmovsxwd 62(%0), %%xmm15\n"
		     "	cvtdq2pd 70(%0), %%xmm4\n"
		     "	pshufb	80(%0), %%xmm0\n"
		     "	aesenc	96(%0), %%xmm9\n"
		     "	pclmulqdq $1, 112(%0), %%xmm15\n"
		     "	pcmpistri $0, 7(%0), %%xmm0\n"
		     "	crc32w	1(%0), %%ecx\n"
		     "	movnti	%%ecx, 128(%0)\n"
		     "	pextrb	$9, %%xmm9, 133(%0)\n"
		     "	pextrw	$2, %%xmm0, 135(%0)\n"
		     "	extractps $3, %%xmm2, 137(%0)\n"
		     "	movhpd	%%xmm1, 141(%0)\n"
		     "	movsd	%%xmm4, 150(%0)\n"
		     "	movntdq	%%xmm15, 160(%0)\n"
		     "	movups	%%xmm3, 177(%0)\n"
		     "	movl	$0x1f80, 200(%0)\n"
		     "	ldmxcsr	200(%0)\n"
		     "	stmxcsr	204(%0)\n"
		     :
		     : "r"(bytes)
		     : "rcx", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm9", "xmm15", "cc",
		       "memory");
}

void run(void)
{
	for (int round = 0; round < ROUNDS(2, 10); round++) {
		randomize(bytes, 128);
		parts();
		for (size_t i = 0; i < COUNT(samples); i++)
			samples[i] = samples[i] / 2 + (float)bytes[i];
		for (size_t i = 0; i < COUNT(samples); i++)
			energy += samples[i] > 100 ? (double)samples[i] * samples[i] : 1;
	}
}
