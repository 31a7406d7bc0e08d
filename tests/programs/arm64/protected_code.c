// SPDX-License-Identifier: MIT
// build: -static
/* Signed pointers, guarded pages and execute-only pages. */
#include "extensions.h"

/* One signature in 128 is all zeros. This leaves a modifier in x1 that gives another. */
#define SIGN_X0_INTO_X2 "1: add x1, x1, #1; mov x2, x0; pacia x2, x1; cmp x2, x0; b.eq 1b;"
#define SPOIL(pointer) "eor " pointer ", " pointer ", #1 << 54;"

ROUTINE(answer, "mov x0, #42");
ROUTINE(never_reached, "mov x0, #13");
ROUTINE(signed_return, "paciasp; add x0, x1, #1; retaa");
ROUTINE(signed_branch, SIGN_X0_INTO_X2 "braa x2, x1");
ROUTINE(forged_branch, SIGN_X0_INTO_X2 SPOIL("x2") "braa x2, x1");
ROUTINE(signed_load, "pacdza x0; ldraa x0, [x0, #8]");
ROUTINE(signed_load_with_writeback, "pacdzb x0; ldrab x1, [x0, #-16]!");
ROUTINE(forged_load, "pacdza x0;" SPOIL("x0") "ldraa x0, [x0, #8]");

ROUTINE(landing_pad, "bti c; add x0, x1, #1");
ROUTINE(plain_add, "add x0, x1, #1");
ROUTINE(plain_stadd, "stadd x1, [x0]");
ROUTINE(plain_svc, "svc #0");
ROUTINE(branch_to_stxr, "bti c; ldxr x2, [x0]; adr x3, 1f; br x3; 1: stxr w4, x1, [x0]");
ROUTINE(branch_to_pad_in_pair, "bti c; 2: ldxr x2, [x0]; adr x3, 1f; br x3; 1: bti j;"
			       "stxr w4, x1, [x0]; cbnz w4, 2b; ldr x0, [x0]");
ROUTINE(load, "ldr x0, [x0]");

static void signed_code(void)
{
	ATTEMPT(signed_return, NULL, 6);
	ATTEMPT(signed_branch, answer, 0);
	ATTEMPT(forged_branch, never_reached, 0);
}

static void signed_data(void)
{
	char *page = patterned_pages(PAGE);

	ATTEMPT(signed_load, page, 0);
	ATTEMPT(signed_load_with_writeback, page + PAGE, 0);
	ATTEMPT(forged_load, page, 0);
}

/* Twice, because a tracer may treat the first visit to a page differently. */
static void call_guarded(routine *original)
{
	routine *copy = copy_to_code_page(original, PROT_READ | PROT_EXEC | PROT_BTI);

	fresh_pages(DATA, PAGE, 0)[0] = 1;
	attempt("call", copy, DATA, 6);
	attempt("call", copy, DATA, 6);
	ATTEMPT(load, DATA, 0);
}

#define GUARDED(original)                    \
	static void guarded_##original(void) \
	{                                    \
		call_guarded(original);      \
	}

GUARDED(landing_pad)
GUARDED(plain_add)
GUARDED(plain_stadd)
GUARDED(plain_svc)
GUARDED(branch_to_stxr)
GUARDED(branch_to_pad_in_pair)

static void execute_only(void)
{
	attempt("call", copy_to_code_page(plain_add, PROT_EXEC), NULL, 6);
	ATTEMPT(load, CODE, 0);
}

SCENARIOS(SCENARIO(signed_code), SCENARIO(signed_data), SCENARIO(guarded_landing_pad),
	  SCENARIO(guarded_plain_add), SCENARIO(guarded_plain_stadd), SCENARIO(guarded_plain_svc),
	  SCENARIO(guarded_branch_to_stxr), SCENARIO(guarded_branch_to_pad_in_pair),
	  SCENARIO(execute_only))
