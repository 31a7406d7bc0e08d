/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A run: the instructions that one call of an interpreter's loop goes through. */
#ifndef TIPTOE_ISA_RUN_H
#define TIPTOE_ISA_RUN_H

#include "isa_types.h"

/* Aligned to stay within a page: under emulation, a branch to another page costs as much as a call. */
#define ISA_LOOP __attribute__((__noinline__, __aligned__(4096)))
#define ISA_LIKELY(x) __builtin_expect(!!(x), 1)
#define ISA_UNLIKELY(x) __builtin_expect(!!(x), 0)
/* Rarer than any path of any inlined handler, so that it is what overflows a loop's page. */
#if (__GNUC__ >= 9 || __clang_major__ >= 11) && !defined(__CHECKER__)
#define ISA_RARELY(x) __builtin_expect_with_probability(!!(x), 0, 0.9999)
#else
#define ISA_RARELY(x) ISA_UNLIKELY(x)
#endif
#define ISA_ONCE(x) (*(volatile __typeof__(x) *)&(x))
/* Keeps the compiler from taking a value apart again, into more branches or more registers. */
#define ISA_HIDE(x) __asm__("" : "+r"(x))

/* The caller sets the first three. */
struct isa_run {
	void *cursor; /* where the next miss or write goes */
	void *full; /* the run ends once @cursor is past this */
	u32 left; /* instructions that it may yet run */
	u32 last_code; /* tells what kind of branch that was; it may be 0 for none */
	u64 last_pc;
	bool needs_hardware; /* for the instruction at pc */
};

#endif
