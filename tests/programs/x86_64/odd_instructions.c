// SPDX-License-Identifier: MIT
// build: -static
/* Instructions that enter the kernel or the hypervisor, or change the code segment. */
#include <sys/prctl.h>

#include "routines.h"

#define TWO_INCREMENTS "inc %rsi; inc %rsi; mov %rsi, %rax"

/* Shows that the program is still stepped, and still does not see it. */
ROUTINE(afterwards, "cmp %eax, %eax; pushf; pop %rax");

static void try_it(const char *name, routine *run)
{
	handle(SIGTRAP, note_fault);
	attempt(name, run, patterned_pages(PAGE), 0);
	ATTEMPT(afterwards, NULL, 0);
}

/* The scenario "run_NAME" runs the routine NAME. */
#define ODD(name, instructions)      \
	ROUTINE(name, instructions); \
	static void run_##name(void) \
	{                            \
		try_it(#name, name); \
	}

ODD(identify, "push %rbx; xor %eax, %eax; cpuid;" TWO_INCREMENTS "; pop %rbx")
ODD(read_clock, "rdtsc; rdtscp;" TWO_INCREMENTS)

ODD(spin_hint, "xor %eax, %eax; pause; pause;" TWO_INCREMENTS)

ODD(int3, "int3")
ODD(int_3, ".byte 0xcd, 3")
ODD(int1, "int1")
ODD(int_4, "int $4")
ODD(int_0x21, "int $0x21")
ODD(halt, "hlt")

/* Each load must find what the kernel wrote in the CPU's place. */
ODD(store_gdt, "movq $-1, (%rdi); sgdt (%rdi); mov (%rdi), %rdx;" TWO_INCREMENTS)
ODD(store_status, "smsw %eax;" TWO_INCREMENTS)
ODD(store_status_then_push, "cmp %eax, %eax; smsw %eax; pushf; pop %rax")

ODD(return_from_interrupt, "mov %rsp, %rax; mov %ss, %edx; push %rdx; push %rax; push $0x246;"
			   "mov %cs, %edx; push %rdx; push $1f; iretq; 1: pushf; pop %rax")
ODD(far_return, "mov %cs, %edx; push %rdx; push $1f; lretq; 1:" TWO_INCREMENTS)

/* 0x23 and 0x33 are Linux's 32-bit and 64-bit segments. The stack moves to where both reach it. */
ODD(far_jump, "mov %rsp, %r8; mov %rbx, %r9; mov %rbp, %r10; lea 64(%rdi), %rsp;"
	      "movl $1f, (%rdi); movw $0x23, 4(%rdi); ljmp *(%rdi);"
	      ".code32; 1: inc %esi; cmp %eax, %eax; pushf; pop %eax; ljmp $0x33, $2f;"
	      ".code64; 2: mov %eax, %eax; mov %r8, %rsp; mov %r9, %rbx; mov %r10, %rbp")

/* The difference between getpid's two forms. */
ODD(old_getpid, "mov $20, %eax; int $0x80; mov %rax, %rdx; mov $39, %eax; syscall; sub %rdx, %rax")
/* uname, which as a 64-bit call would be setfsuid. */
ODD(old_uname, "push %rbx; movq $-1, (%rdi); mov %edi, %ebx; mov $122, %eax; int $0x80;"
	       "mov (%rdi), %eax; pop %rbx")
/* time(), in a page that the kernel either emulates or forbids. */
ODD(vsyscall, "mov $0xffffffffff600400, %rax; call *%rax;" TWO_INCREMENTS)

static char selector;

ROUTINE(dispatched, "movb $1, (%rdi); cmp %eax, %eax; mov $110, %eax; syscall; add %r11, %rax");

static void answer_call(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	FRAME_RESULT(context) = (greg_t)info->si_syscall << 16;
}

static void user_dispatch(void)
{
	handle(SIGSYS, answer_call);
	CHECK(!prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
	ATTEMPT(dispatched, &selector, 0);
	ATTEMPT(afterwards, NULL, 0);
}

SCENARIOS(SCENARIO(run_identify), SCENARIO(run_read_clock), SCENARIO(run_spin_hint),
	  SCENARIO(run_int3), SCENARIO(run_int_3), SCENARIO(run_int1), SCENARIO(run_int_4),
	  SCENARIO(run_int_0x21), SCENARIO(run_halt), SCENARIO(run_store_gdt),
	  SCENARIO(run_store_status), SCENARIO(run_store_status_then_push),
	  SCENARIO(run_return_from_interrupt), SCENARIO(run_far_return), SCENARIO(run_far_jump),
	  SCENARIO(run_old_getpid), SCENARIO(run_old_uname), SCENARIO(run_vsyscall),
	  SCENARIO(user_dispatch))
