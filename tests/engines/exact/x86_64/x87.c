// SPDX-License-Identifier: MIT
/* The x87 and MMX operands, which come in sizes that nothing else has. */
#include "program.h"

struct {
	int16_t small;
	int32_t medium;
	int64_t large;
	float single;
	double twice;
	long double extended;
	uint8_t decimal[10];
	uint16_t control;
} numbers;
long double sum;

static void convert(void)
{
	asm volatile("	filds	%[small]\n"
		     "	fimull	%[medium]\n"
		     "	fbstp	%[decimal]\n"
		     "	fbld	%[decimal]\n"
		     "	fsts	%[single]\n"
		     "	fildq	%[large]\n"
		     "	fadds	%[single]\n"
		     "	fstl	%[twice]\n"
		     "	fstpt	%[extended]\n"
		     "	fldt	%[extended]\n"
		     "	fcoml	%[twice]\n"
		     "	fcomip\n"
		     "	fnstcw	%[control]\n"
		     "	fldcw	%[control]\n"
		     "	fisttpq	%[large]\n"
		     "	movq	%[large], %%mm0\n"
		     "	paddw	%[twice], %%mm0\n"
		     "	movd	%%mm0, %[medium]\n"
		     "	movntq	%%mm0, %[large]\n"
		     "	emms\n"
		     : [small] "+m"(numbers.small), [medium] "+m"(numbers.medium),
		       [large] "+m"(numbers.large), [single] "=m"(numbers.single),
		       [twice] "=m"(numbers.twice), [extended] "=m"(numbers.extended),
		       [decimal] "=m"(numbers.decimal), [control] "=m"(numbers.control)
		     :
		     : "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)", "cc");
}

void run(void)
{
	for (int round = 0; round < ROUNDS(60, 110); round++) {
		numbers.small = (int16_t)random64();
		numbers.medium = (int32_t)random64();
		numbers.large = (int64_t)random64() >> 4;
		convert();
		sum = sum / 3 + numbers.extended * numbers.single;
	}
}
