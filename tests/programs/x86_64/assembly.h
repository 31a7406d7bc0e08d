/* SPDX-License-Identifier: MIT */
/* What the programs for both architectures cannot say in C. arm64/assembly.h explains the names. */
#ifndef ASSEMBLY_H
#define ASSEMBLY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>
#include <ucontext.h>

#define SCRATCH "rax", "rcx", "rdi", "r8", "r9", "r10", "r11", "xmm12", "cc", "memory"
#define SET(n, value) "mov $" #value ", %%r" #n "\n"
#define INCREMENT(n) "lea 1(%%r" #n "), %%r" #n "\n"
#define COPY_TO(operand, n) "mov %%r" #n ", " operand "\n"
#define STORE(n, base, offset) "mov %%r" #n ", " #offset "(%%r" #base ")\n"
#define SET_CALL_NUMBER(operand) "mov " operand ", %%eax\n"
#define SYSTEM_CALL "syscall\n"
#define BREAKPOINT "int3\n"
#define SPOIL_A_VECTOR "pcmpeqb %%xmm12, %%xmm12\n"
#define COPY_SP_AND_SET_FLAGS(operand) "mov %%rsp, " operand "\n cmp %%eax, %%eax\n"
#define IN_A_VECTOR "x"

#define FAULTS(read_only) \
	"mov " read_only ", %%rdi\n xor %%ecx, %%ecx\n mov %%ecx, (%%rdi)\n ud2\n div %%ecx\n"
#define FAULT_SIZE 2
#define BREAKPOINT_REST 0
#define WATCHPOINT_PRECEDES_ACCESS 0

/* A result replaces the call's number, so the first is a umask that returns getpid's. */
#define ADJACENT_CALLS                                \
	"mov $39, %%edi\n mov $95, %%eax\n syscall\n" \
	"mov $95, %%eax\n syscall\n syscall\n"
#define SET_MARKER(value) SET(8, value)
#define COPY_MARKER_TO(operand) COPY_TO(operand, 8)

#define COUNT_DOWN_AND_EXIT_7 \
	"	mov $30000, %r9\n"  \
	"1:	sub $1, %r9\n"    \
	"	jne 1b\n"           \
	"	mov $7, %edi\n"     \
	"	mov $231, %eax\n"   \
	"	syscall\n"
/* The instructions are as far from their labels as on arm64. */
#define EIGHT_PASSES                   \
	"eight_passes: mov $0, %eax\n" \
	"loop_top: add $1, %rax\n"     \
	"	cmp $8, %rax\n"              \
	"	jne loop_top\n"              \
	"loop_done: add $100, %rax\n"  \
	"	ret\n"

#define COUNT_ON_THIS_CPU                      \
	"	lea 9b(%%rip), %%r9\n"               \
	"	mov %%r9, %[section]\n"              \
	"1:	mov %[cpu], %%r9d\n"               \
	"	mov (%[counters], %%r9, 8), %%r10\n" \
	"	cmpl $0, %[trap]\n"                  \
	"	je 2f\n"                             \
	"	ud2\n"                               \
	"2:	add $1, %%r10\n"                   \
	"	mov %%r10, (%[counters], %%r9, 8)\n" \
	"3:	mov $1, %[done]\n"                 \
	"	jmp 5f\n"                            \
	"	.long %c[signature]\n"               \
	"4:	mov $0, %[done]\n"                 \
	"5:"

#define FRAME(context) (((ucontext_t *)(context))->uc_mcontext.gregs)
#define FRAME_PC(context) (FRAME(context)[REG_RIP])
#define FRAME_REGISTERS REG_RIP
#define FRAME_REGISTER(context, n) (FRAME(context)[n])
#define FRAME_SP(context) (FRAME(context)[REG_RSP])
#define FRAME_FLAGS(context) (FRAME(context)[REG_EFL])
#define FRAME_RESULT(context) (FRAME(context)[REG_RAX])

#define TRACEE_PC(tracee) ((tracee).rip)
#define TRACEE_REGISTER(tracee, n) ((tracee).r##n)
#define TRACEE_FLAGS(tracee) ((tracee).eflags & ~0x8d5ULL)
#define TRACEE_CALL_NUMBER(tracee) ((tracee).orig_rax)
#define TRACEE_RESULT(tracee) ((tracee).rax)

#define DEBUG_REGISTER(n) offsetof(struct user, u_debugreg[n])

static inline uint64_t frame_syndrome(void *context)
{
	return FRAME(context)[REG_TRAPNO] << 32 | FRAME(context)[REG_ERR];
}

static inline void write_function(void *writable, void *executable, unsigned int value)
{
	const uint64_t code = 0xb8 | (uint64_t)value << 8 | 0xc3UL << 40;

	__builtin_memcpy(writable, &code, 6);
	__asm__ volatile("" : : "r"(writable), "r"(executable) : "memory");
}

static inline long watch_stores(pid_t tracee, const volatile long *address)
{
	const long store_of_8_bytes = 2 << 18 | 1 << 16 | 1;

	return ptrace(PTRACE_POKEUSER, tracee, DEBUG_REGISTER(0), address) ?:
		       ptrace(PTRACE_POKEUSER, tracee, DEBUG_REGISTER(7),
			      address ? store_of_8_bytes : 0);
}

/* The status register would give the steps away too. */
static inline long breakpoint_controls(pid_t tracee)
{
	const long stepped = 1 << 14;

	return ptrace(PTRACE_PEEKUSER, tracee, DEBUG_REGISTER(7), NULL) |
	       (ptrace(PTRACE_PEEKUSER, tracee, DEBUG_REGISTER(6), NULL) & stepped);
}

#endif
