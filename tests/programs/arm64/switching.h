/* SPDX-License-Identifier: MIT */
/* Ways to switch stacks by hand, for coroutines.c. x86_64/switching.h has the same names. */
#ifndef SWITCHING_H
#define SWITCHING_H

#define SAVE_REGISTERS                                                     \
	"sub sp, sp, #96\n stp x19, x20, [sp]\n stp x21, x22, [sp, #16]\n" \
	"stp x23, x24, [sp, #32]\n stp x25, x26, [sp, #48]\n"              \
	"stp x27, x28, [sp, #64]\n stp x29, x30, [sp, #80]\n"
#define LOAD_REGISTERS                                                             \
	"ldp x19, x20, [sp]\n ldp x21, x22, [sp, #16]\n ldp x23, x24, [sp, #32]\n" \
	"ldp x25, x26, [sp, #48]\n ldp x27, x28, [sp, #64]\n"                      \
	"ldp x29, x30, [sp, #80]\n add sp, sp, #96\n"

/* A new stack has this many words at its top, and its first function in one of them. */
#define SAVED_WORDS 12
#define ENTRY_WORD 11

/* (void **from, void *to): stores sp, and leaves by a return. */
#define SWITCH_AND_RETURN \
	SAVE_REGISTERS "mov x2, sp\n str x2, [x0]\n mov sp, x1\n" LOAD_REGISTERS "ret\n"

/* (void *to), as in Boost: the old sp is the other side's result, or its argument. */
#define SWITCH_AND_JUMP                                           \
	SAVE_REGISTERS "mov x4, sp\n mov sp, x0\n" LOAD_REGISTERS \
		       "mov x0, x4\n mov x4, x30\n br x4\n"

/* (void **from, void *top, function): calls that on the new stack. */
#define SWITCH_AND_CALL SAVE_REGISTERS "mov x3, sp\n str x3, [x0]\n mov sp, x1\n blr x2\n"

#endif
