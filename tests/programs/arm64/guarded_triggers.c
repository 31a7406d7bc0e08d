// SPDX-License-Identifier: MIT
// build: -static
/* Signed returns and guarded pages, with triggers and scopes on them. */
#include "extensions.h"

ROUTINE(signs, "paciasp; add x0, x1, #1; retaa");
ROUTINE(calls_signs, "paciasp; str x30, [sp, #-16]!; bl signs; ldr x30, [sp], #16; retaa");
ROUTINE(landing_pad, "bti c; add x0, x1, #1");
ROUTINE(plain_add, "add x0, x1, #1");

static void signed_call(void)
{
	ATTEMPT(calls_signs, NULL, 6);
}

static void guarded_landing_pad(void)
{
	attempt("call", copy_to_code_page(landing_pad, PROT_READ | PROT_EXEC | PROT_BTI), NULL, 6);
}

static void guarded_plain_add(void)
{
	attempt("call", copy_to_code_page(plain_add, PROT_READ | PROT_EXEC | PROT_BTI), NULL, 6);
}

SCENARIOS(SCENARIO(signed_call), SCENARIO(guarded_landing_pad), SCENARIO(guarded_plain_add))
