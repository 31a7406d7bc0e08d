// SPDX-License-Identifier: MIT
// build: -march=armv8.3-a -mbranch-protection=none
/*
 * Usage: random_instructions_signed COUNT
 * Each process has keys of its own, so two runs cannot be compared. Instead, a few signatures of the
 * interpreted hints are held to those of pacia and pacib, which only the hardware runs. COUNT more are
 * made and checked by the hints alone.
 */
#include <stdint.h>
#include <sys/auxv.h>

#include "check.h"
#include "tests/include/random.h"

/* The result of running @code with @pointer in x30. */
#define THROUGH_LR(code, pointer)                      \
	({                                             \
		uint64_t value = (pointer);            \
		asm volatile("mov x30, %0\n" code "\n" \
			     "mov %0, x30"             \
			     : "+r"(value)             \
			     :                         \
			     : "x30");                 \
		value;                                 \
	})

static void compare_with_hardware(uint64_t pointer)
{
	CHECK(THROUGH_LR("paciasp", pointer) == THROUGH_LR("pacia x30, sp", pointer));
	CHECK(THROUGH_LR("pacibsp", pointer) == THROUGH_LR("pacib x30, sp", pointer));
	CHECK(THROUGH_LR("xpaclri", pointer) == THROUGH_LR("xpaci x30", pointer));
	THROUGH_LR("adr x30, 1f\npaciasp\nretaa\nudf #0\n1:", 0);
	THROUGH_LR("adr x30, 1f\npacibsp\nretab\nudf #0\n1:", 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (long i = strtol(argv[1], NULL, 0); i > 0; i--) {
		const uint64_t random = random64(), pointer = random & 0xff00ffffffffffff;

		CHECK(THROUGH_LR("paciasp\nautiasp", pointer) == pointer);
		CHECK(THROUGH_LR("pacibsp\nautibsp", pointer) == pointer);
		if (i <= 100 && getauxval(AT_HWCAP) & HWCAP_PACA)
			compare_with_hardware(i % 2 ? pointer : random);
	}
	return 0;
}
