// SPDX-License-Identifier: MIT
// build: -march=armv8-a -fno-math-errno
/* Half, single and double precision, with conversions, comparisons, infinities and NaNs. */
#include <arm_neon.h>

#include "program.h"

#define ORDER 6

double matrix[ORDER][ORDER + 1];
float singles[24];
__fp16 halves[24];
int64_t rounded[24];
unsigned int unordered;

static void eliminate(void)
{
	for (int pivot = 0; pivot < ORDER; pivot++) {
		for (int row = 0; row < ORDER; row++) {
			double factor = matrix[row][pivot] / matrix[pivot][pivot];

			for (int column = 0; row != pivot && column <= ORDER; column++)
				matrix[row][column] -= factor * matrix[pivot][column];
		}
	}
}

static void convert(size_t i)
{
	double x = matrix[i % ORDER][ORDER] * (double)i;
	/* Half of the roots are of negative numbers, and the first quotient is by zero. */
	double root = vget_lane_f64(vsqrt_f64(vdup_n_f64(x)), 0);

	singles[i] = (float)root + 1.0f / (float)i;
	halves[i] = (__fp16)singles[i];
	unordered += __builtin_isunordered(root, x);
	rounded[i] = root > 1.5 ? vcvtmd_s64_f64(root * 1e6) : vcvtas_s32_f32((float)x);
	singles[i] = (float)halves[i] - __builtin_fabsf((float)x);
}

void run(void)
{
	for (int round = 0; round < ROUNDS(1, 4); round++) {
		for (int row = 0; row < ORDER; row++)
			for (int column = 0; column <= ORDER; column++)
				matrix[row][column] = (int32_t)random64() / 65536.0;
		eliminate();
		for (size_t i = 0; i < COUNT(singles); i++)
			convert(i);
	}
}
