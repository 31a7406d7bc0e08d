/* SPDX-License-Identifier: MIT */
/* Ways to switch stacks by hand, for coroutines.c. arm64/switching.h explains the names. */
#ifndef SWITCHING_H
#define SWITCHING_H

#define SAVE_REGISTERS "push %rbp\n push %rbx\n push %r12\n push %r13\n push %r14\n push %r15\n"
#define LOAD_REGISTERS "pop %r15\n pop %r14\n pop %r13\n pop %r12\n pop %rbx\n pop %rbp\n"

#define SAVED_WORDS 8
#define ENTRY_WORD 6

#define SWITCH_AND_RETURN \
	SAVE_REGISTERS "mov %rsp, (%rdi)\n mov %rsi, %rsp\n" LOAD_REGISTERS "ret\n"
#define SWITCH_AND_JUMP                                                   \
	SAVE_REGISTERS "mov %rsp, %rax\n mov %rdi, %rsp\n" LOAD_REGISTERS \
		       "mov %rax, %rdi\n pop %r8\n jmp *%r8\n"
#define SWITCH_AND_CALL SAVE_REGISTERS "mov %rsp, (%rdi)\n mov %rsi, %rsp\n call *%rdx\n"

#endif
