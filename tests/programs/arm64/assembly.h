/* SPDX-License-Identifier: MIT */
/* What the programs for both architectures cannot say in C. x86_64/assembly.h has the same names. */
#ifndef ASSEMBLY_H
#define ASSEMBLY_H

#include <elf.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <asm/ptrace.h>

/* For asm with operands. It may use the registers numbered 9 and 10, and clobbers SCRATCH. */
#define SCRATCH "x0", "x7", "x8", "x9", "x10", "x11", "v20", "cc", "memory"
#define SET(n, value) "mov x" #n ", #" #value "\n"
#define INCREMENT(n) "add x" #n ", x" #n ", #1\n"
#define COPY_TO(operand, n) "mov " operand ", x" #n "\n"
#define STORE(n, base, offset) "str x" #n ", [x" #base ", #" #offset "]\n"
#define SET_CALL_NUMBER(operand) "mov x8, " operand "\n"
#define SYSTEM_CALL "svc #0\n"
#define BREAKPOINT "brk #0\n"
#define SPOIL_A_VECTOR "movi v20.16b, #0xee\n"
#define COPY_SP_AND_SET_FLAGS(operand) "mov " operand ", sp\n cmp xzr, xzr\n"
#define IN_A_VECTOR "w"

/* Each of these instructions faults, and is FAULT_SIZE long. */
#define FAULTS(read_only) "str wzr, [" read_only "]\n udf #0\n brk #1\n brk #5\n"
#define FAULT_SIZE 4
/* How far pc is from the next instruction, once BREAKPOINT has trapped. */
#define BREAKPOINT_REST 4
#define WATCHPOINT_PRECEDES_ACCESS 1

/* The second call is getpid. ptrace's stops at calls borrow x7, so that is where the marker goes. */
#define ADJACENT_CALLS "mov x8, #172\n svc #0\n svc #0\n"
#define SET_MARKER(value) SET(7, value)
#define COPY_MARKER_TO(operand) COPY_TO(operand, 7)

/* For asm outside functions. */
#define COUNT_DOWN_AND_EXIT_7  \
	"	mov x9, #30000\n"    \
	"1:	subs x9, x9, #1\n" \
	"	b.ne 1b\n"           \
	"	mov x0, #7\n"        \
	"	mov x8, #94\n"       \
	"	svc #0\n"
#define EIGHT_PASSES                    \
	"eight_passes: mov x0, #0\n"    \
	"loop_top: add x0, x0, #1\n"    \
	"	cmp x0, #8\n"                 \
	"	b.ne loop_top\n"              \
	"loop_done: add x0, x0, #100\n" \
	"	ret\n"

/* The body of progress.c's restartable sequence. */
#define COUNT_ON_THIS_CPU                       \
	"	adrp x9, 9b\n"                        \
	"	add x9, x9, :lo12:9b\n"               \
	"	str x9, %[section]\n"                 \
	"1:	ldr w9, %[cpu]\n"                   \
	"	ldr x10, [%[counters], x9, lsl #3]\n" \
	"	ldr w11, %[trap]\n"                   \
	"	cbz w11, 2f\n"                        \
	"	udf #0\n"                             \
	"2:	add x10, x10, #1\n"                 \
	"	str x10, [%[counters], x9, lsl #3]\n" \
	"3:	mov %w[done], #1\n"                 \
	"	b 5f\n"                               \
	"	.inst %[signature]\n"                 \
	"4:	mov %w[done], #0\n"                 \
	"5:"

/* Of a ucontext_t. Any context switch may set SSBS. */
#define FRAME(context) (((ucontext_t *)(context))->uc_mcontext)
#define FRAME_PC(context) (FRAME(context).pc)
#define FRAME_REGISTERS 31
#define FRAME_REGISTER(context, n) (FRAME(context).regs[n])
#define FRAME_SP(context) (FRAME(context).sp)
#define FRAME_FLAGS(context) (FRAME(context).pstate & ~PSR_SSBS_BIT)
#define FRAME_RESULT(context) (FRAME(context).regs[0])

/* Of a struct user_regs_struct. The flags are without the conditions. */
#define TRACEE_PC(tracee) ((tracee).pc)
#define TRACEE_REGISTER(tracee, n) ((tracee).regs[n])
#define TRACEE_FLAGS(tracee) ((tracee).pstate & 0xfffffff)
#define TRACEE_CALL_NUMBER(tracee) ((tracee).regs[8])
#define TRACEE_RESULT(tracee) ((tracee).regs[0])

/* What the CPU said of the fault behind a signal. */
static inline uint64_t frame_syndrome(void *context)
{
	struct _aarch64_ctx *part = (void *)FRAME(context).__reserved;

	while (part->magic && part->magic != ESR_MAGIC)
		part = (void *)part + part->size;
	return part->magic ? ((struct esr_context *)part)->esr : 0;
}

/* Writes a function of two instructions that returns @value. */
static inline void write_function(void *writable, void *executable, unsigned int value)
{
	unsigned int *code = writable;

	code[0] = 0x52800000 | value << 5;
	code[1] = 0xd65f03c0;
	__builtin___clear_cache(executable, (char *)executable + 8);
}

/* Watches stores to the word at @address; NULL turns that off. Returns 0 on success. */
static inline long watch_stores(pid_t tracee, const volatile long *address)
{
	const unsigned int store_of_8_bytes = 0xff << 5 | 2 << 3 | 2 << 1 | 1;
	struct user_hwdebug_state watch = { .dbg_regs[0].addr = (unsigned long)address,
					    .dbg_regs[0].ctrl = address ? store_of_8_bytes : 0 };
	struct iovec buffer = { &watch, offsetof(struct user_hwdebug_state, dbg_regs[1]) };

	return ptrace(PTRACE_SETREGSET, tracee, NT_ARM_HW_WATCH, &buffer);
}

/* Returns 0 if ptrace shows no hardware breakpoint. */
static inline long breakpoint_controls(pid_t tracee)
{
	struct user_hwdebug_state state = {};
	struct iovec buffer = { &state, sizeof(state) };
	long controls = ptrace(PTRACE_GETREGSET, tracee, NT_ARM_HW_BREAK, &buffer);

	for (int i = 0; i < 16; i++)
		controls |= state.dbg_regs[i].ctrl;
	return controls;
}

#endif
