// SPDX-License-Identifier: MIT
// build: -static
/* Accesses whose address or size is easy to get wrong, most of them at the edge of a mapping. */
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "extensions.h"

#define MOPS_AREA 0x10000UL
#define LONG_SET (8UL << 20)

ROUTINE(negative_index, "ldr x0, [x0, w1, sxtw #3]");
ROUTINE(ldur_q, "ldur q0, [x0, #-16]; fmov x0, d0");
ROUTINE(ld3_2d, "ld3 {v0.2d-v2.2d}, [x0]; fmov x0, d2");
ROUTINE(ld4_16b, "ld4 {v0.16b-v3.16b}, [x0]; fmov x0, d3");
ROUTINE(ld1r_4s, "ld1r {v0.4s}, [x0]; fmov x0, d0");
ROUTINE(byte_add, "ldaddb w1, w0, [x0]");
#define CASP "mov x4, #1; mov x5, #2; casp x2, x3, x4, x5, [x0]; mov x0, x2"
ROUTINE(casp_equal, "ldp x2, x3, [x0];" CASP);
ROUTINE(casp_unequal, "mov x2, #1; mov x3, #3;" CASP);

ROUTINE(zero_block_id, "mrs x0, dczid_el0");
ROUTINE(zero_block, "dc zva, x0");

ROUTINE(vector_length, "rdvl x0, #1");
ROUTINE(three_lanes, "ptrue p0.s, vl3; ld1w z0.s, p0/z, [x0]; fmov x0, d0");
ROUTINE(no_lanes, "pfalse p0.b; ld1w z0.s, p0/z, [x0]; fmov x0, d0");
ROUTINE(scaled_offset, "ptrue p0.b; ld1b z0.b, p0/z, [x0, #-2, mul vl]; fmov x0, d0");
ROUTINE(predicate, "ldr p0, [x0, #-1, mul vl]; cntp x0, p0, p0.b");
ROUTINE(gather, "ptrue p0.d, vl3; index z0.d, #0, #5; ld1d z0.d, p0/z, [x0, z0.d, lsl #3];"
		"fmov x0, d0");
ROUTINE(even_lanes, "ptrue p0.d; index z0.s, #1, #1; st1w z0.s, p0, [x0, #-1, mul vl]");

/* The copy's source is half of MOPS_AREA below its destination. */
ROUTINE(mops_copy, "sub x2, x0, #0x8000; cpyfp [x0]!, [x2]!, x1!; cpyfm [x0]!, [x2]!, x1!;"
		   "cpyfe [x0]!, [x2]!, x1!; mov x0, x1");
ROUTINE(mops_set, "mov x2, #0x5a; setp [x0]!, x1!, x2; setm [x0]!, x1!, x2; sete [x0]!, x1!, x2;"
		  "mov x0, x1");

static void loads(void)
{
	char *end = patterned_pages(PAGE) + PAGE;

	ATTEMPT(negative_index, DATA + 16, (uint32_t)-2);
	ATTEMPT(ldur_q, end, 0);
	ATTEMPT(ld3_2d, end - 48, 0);
	ATTEMPT(ld4_16b, end - 64, 0);
	ATTEMPT(ld1r_4s, end - 4, 0);
}

static void atomics(void)
{
	char *end = patterned_pages(PAGE) + PAGE;

	ATTEMPT(casp_equal, end - 16, 0);
	ATTEMPT(casp_unequal, end - 16, 0);
	ATTEMPT(byte_add, end - 1, 0x1f0);
	save_data(PAGE);
}

static void zeroing(void)
{
	memset(fresh_pages(DATA, PAGE, 0), 0xaa, PAGE);
	ATTEMPT(zero_block_id, NULL, 0);
	ATTEMPT(zero_block, DATA + PAGE / 2 + 5, 0);
	save_data(PAGE);
}

static void sve(int bytes)
{
	char *end = patterned_pages(PAGE) + PAGE;

	CHECK(prctl(PR_SVE_SET_VL, bytes) == bytes);
	ATTEMPT(vector_length, NULL, 0);
	ATTEMPT(three_lanes, end - 12, 0);
	ATTEMPT(no_lanes, end, 0);
	ATTEMPT(scaled_offset, end, 0);
	ATTEMPT(predicate, end, 0);
	ATTEMPT(gather, end - 88, 0);
	ATTEMPT(even_lanes, end, 0);
	save_data(PAGE);
}

static void sve_32(void)
{
	sve(32);
}

static void sve_256(void)
{
	sve(256);
}

static void *keep_moving_main_thread(void *unused)
{
	for (unsigned long cpus = 1;; cpus ^= 3)
		CHECK(sched_setaffinity(getpid(), sizeof(cpus), (cpu_set_t *)&cpus) == 0);
	return unused;
}

static void mops(void)
{
	static const size_t sizes[] = { 0, 1, 10000 };
	char *to = patterned_pages(MOPS_AREA) + MOPS_AREA / 2 + 3;
	pthread_t mover;

	CHECK(pthread_create(&mover, NULL, keep_moving_main_thread, NULL) == 0);
	for (int i = 0; i < 3; i++) {
		ATTEMPT(mops_copy, to + 16 * i, sizes[i]);
		ATTEMPT(mops_set, to + MOPS_AREA / 4 + 16 * i, sizes[i]);
	}
	save_data(MOPS_AREA);
}

static void long_copies(void)
{
	char *to = patterned_pages(MOPS_AREA) + MOPS_AREA / 2;

	ATTEMPT(mops_copy, to, 20000);
	ATTEMPT(mops_set, to + 20000, 10000);
}

static void on_alarm(int signal)
{
	(void)signal;
}

/* Each page's first fault is a chance for the signal. */
static void interrupted_set(void)
{
	char *to = (char *)fresh_pages(DATA, LONG_SET, 0);

	signal(SIGALRM, on_alarm);
	ualarm(3000, 3000);
	ATTEMPT(mops_set, to, LONG_SET);
	ualarm(0, 0);
}

SCENARIOS(SCENARIO(loads), SCENARIO(atomics), SCENARIO(zeroing), SCENARIO(sve_32),
	  SCENARIO(sve_256), SCENARIO(mops), SCENARIO(long_copies), SCENARIO(interrupted_set))
