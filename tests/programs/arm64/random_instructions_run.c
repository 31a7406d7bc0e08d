// SPDX-License-Identifier: MIT
// build: -ffreestanding -nostdlib -static -fno-pie -fno-stack-protector -mgeneral-regs-only
// build: -Wl,--section-start=.exits=0x800000
/*
 * Usage: random_instructions_run <CASES >RESULTS
 * Runs each case, and writes a struct result for it. Without libc, two runs differ in nothing.
 */
#include <asm/sigcontext.h>
#include <asm/siginfo.h>
#include <asm/signal.h>
#include <asm/ucontext.h>
#include <asm/unistd.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <stddef.h>

#include "assembly_calls.h"
#include "random_instructions.h"

#define ALL_KEYS (PR_PAC_APIAKEY | PR_PAC_APIBKEY | PR_PAC_APDAKEY | PR_PAC_APDBKEY)
#define CASES_PER_ARENA_HASH 1024
#define SEEK_END 2

struct result {
	uint32_t code;
	uint32_t outcome; /* 0 if it fell through, 1 if it branched, or a signal */
	uint64_t hash;
};

struct state after;
uint64_t outcome;
static char signal_stack[1 << 16] __attribute__((aligned(16)));

void run_case(struct state *state, const struct test_case *test, long extent);
void leave_case(void);
void return_from_signal(void);
void start(void);

_Static_assert(offsetof(struct state, nzcv) == 256 && offsetof(struct state, v) == 272 &&
		       offsetof(struct state, sve) == 784,
	       "the assembly knows these");

/* A case leaves no register free, so x0 waits in TPIDR_EL0 while the others are saved. */
asm(".arch armv8-a+sve\n"
    ".macro general op\n"
    "	\\op x2, x3, [x0, #16]; \\op x4, x5, [x0, #32]; \\op x6, x7, [x0, #48]\n"
    "	\\op x8, x9, [x0, #64]; \\op x10, x11, [x0, #80]; \\op x12, x13, [x0, #96]\n"
    "	\\op x14, x15, [x0, #112]; \\op x16, x17, [x0, #128]; \\op x18, x19, [x0, #144]\n"
    "	\\op x20, x21, [x0, #160]; \\op x22, x23, [x0, #176]; \\op x24, x25, [x0, #192]\n"
    "	\\op x26, x27, [x0, #208]; \\op x28, x29, [x0, #224]\n"
    ".endm\n"
    ".macro kept op\n"
    "	\\op x19, x20, [sp]; \\op x21, x22, [sp, #16]; \\op x23, x24, [sp, #32]\n"
    "	\\op x25, x26, [sp, #48]; \\op x27, x28, [sp, #64]; \\op x29, x30, [sp, #80]\n"
    ".endm\n"
    /* x2 is the extent. */
    ".macro vectors many, one\n"
    "	cbz x2, 2f\n"
    "	tbnz x2, #1, 1f\n"
    "	add x3, x0, #272\n"
    "	\\many {v0.2d-v3.2d}, [x3], #64; \\many {v4.2d-v7.2d}, [x3], #64\n"
    "	\\many {v8.2d-v11.2d}, [x3], #64; \\many {v12.2d-v15.2d}, [x3], #64\n"
    "	\\many {v16.2d-v19.2d}, [x3], #64; \\many {v20.2d-v23.2d}, [x3], #64\n"
    "	\\many {v24.2d-v27.2d}, [x3], #64; \\many {v28.2d-v31.2d}, [x3], #64\n"
    "	b 2f\n"
    "1:	add x3, x0, #784\n"
    "	.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
    "	\\one p\\n, [x3, #\\n, mul vl]\n"
    "	.endr\n"
    "	add x3, x3, #128\n"
    "	.irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    "	\\one z\\n, [x3, #\\n, mul vl]\n"
    "	.endr\n"
    "2:\n"
    ".endm\n"

    ".pushsection .bss; .balign 16; caller: .skip 16; .popsection\n"
    ".pushsection .text\n"
    "run_case:\n"
    "	sub sp, sp, #96\n"
    "	kept stp\n"
    "	adrp x3, caller; add x3, x3, :lo12:caller; mov x4, sp; stp x4, x2, [x3]\n"
    "	vectors ld1, ldr\n"
    "	mov x30, x1\n"
    "	ldp x1, x2, [x0, #248]; mov sp, x1; msr nzcv, x2\n"
    "	ldr x1, [x0, #264]; msr fpsr, x1\n"
    "	clrex\n"
    "	general ldp\n"
    "	ldp x0, x1, [x0]\n"
    "	ret\n"
    "branched:\n"
    "	msr tpidr_el0, x0; adrp x0, after; str x30, [x0, :lo12:after + 240]\n"
    "	mov x30, #1; adrp x0, outcome; str x30, [x0, :lo12:outcome]\n"
    "	b 3f\n"
    "leave_case:\n"
    "	msr tpidr_el0, x0; adrp x0, after; str x30, [x0, :lo12:after + 240]\n"
    "3:	adrp x0, after; add x0, x0, :lo12:after\n"
    "	general stp\n"
    "	mrs x2, tpidr_el0; stp x2, x1, [x0]\n"
    "	mov x1, sp; mrs x2, nzcv; stp x1, x2, [x0, #248]\n"
    "	mrs x1, fpsr; str x1, [x0, #264]\n"
    "	adrp x3, caller; add x3, x3, :lo12:caller; ldp x4, x2, [x3]; mov sp, x4\n"
    "	vectors st1, str\n"
    "	kept ldp\n"
    "	add sp, sp, #96\n"
    "	ret\n"
    "return_from_signal:\n"
    "	mov x8, #139; svc #0\n"
    ".popsection\n"
    ".pushsection .exits, \"ax\"\n"
    "	b leave_case\n"
    "	b branched\n"
    ".popsection\n");

static long must(long result)
{
	if (result < 0)
		call(99, 0, 0, 0, 0, 0, __NR_exit);
	return result;
}

static void on_signal(int number, siginfo_t *info, struct ucontext *context)
{
	(void)info;
	outcome = number;
	context->uc_mcontext.pc = (long)leave_case;
	/* Clears BTYPE without reading SSBS beside it, which a context switch may have set. */
	((volatile unsigned char *)&context->uc_mcontext.pstate)[1] = 0;
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV };
	const stack_t stack = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) };
	const long action[] = { (long)on_signal, SA_SIGINFO | SA_ONSTACK | SA_RESTORER,
				(long)return_from_signal, 0 };

	must(call((long)&stack, 0, 0, 0, 0, 0, __NR_sigaltstack));
	for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
		must(call(numbers[i], (long)action, 0, 8, 0, 0, __NR_rt_sigaction));
}

/* The second half is guarded, if the CPU has BTI. */
static const struct case_file *map_files(void)
{
	long size = must(call(0, 0, SEEK_END, 0, 0, 0, __NR_lseek)), guarded;
	const struct case_file *file = (void *)must(call(FILE_AT, size, PROT_READ | PROT_EXEC,
							 MAP_PRIVATE | MAP_FIXED, 0, 0, __NR_mmap));

	guarded = (long)&file->cases[file->count / 2] & -4096L;
	call(guarded, FILE_AT + size - guarded, PROT_READ | PROT_EXEC | PROT_BTI, 0, 0, 0,
	     __NR_mprotect);
	must(call(ARENA_AT, ARENA_SIZE + PAGE, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0, __NR_mmap));
	must(call(0, ARENA_AT, ARENA_SIZE + PAGE, offsetof(struct case_file, arena), 0, 0,
		  __NR_pread64));
	must(call(ARENA_AT + ARENA_SIZE, PAGE, PROT_READ, 0, 0, 0, __NR_mprotect));
	return file;
}

/* A change to any one word changes the result. */
static uint64_t hash(uint64_t sum, const uint64_t *words, size_t count)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++)
		sum = (sum << 5 | sum >> 59) ^ words[i];
	return sum * 0x9e3779b97f4a7c15;
}

static struct result run(struct state *state, const struct test_case *test, long vl)
{
	uint64_t *rn = &state->x[test->code >> 5 & 31], *rm = &state->x[test->code >> 16 & 31];
	uint64_t old_rn = *rn, old_rm = *rm, sum;

	*rm = test->rm;
	*rn = test->rn;
	outcome = 0;
	if (test->extent != GENERAL)
		asm volatile("msr fpcr, %0" : : "r"((uint64_t)test->fpcr << 22));
	run_case(state, test, test->extent);
	*rm = old_rm;
	*rn = old_rn;
	sum = hash(0, (uint64_t *)&after, offsetof(struct state, v) / 8);
	if (test->extent == WITH_VECTORS)
		sum = hash(sum, (uint64_t *)after.v, sizeof(after.v) / 8);
	if (test->extent == WITH_SVE)
		sum = hash(sum, after.sve, (128 + 32 * vl) / 8);
	return (struct result){ test->code, outcome, sum };
}

void start(void)
{
	static struct state states[STATES];
	const struct case_file *file = map_files();
	long size = (long)(file->count * sizeof(struct result));
	struct result *results = (void *)must(call(0, size, PROT_READ | PROT_WRITE,
						   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, __NR_mmap));

	must(call(0, (long)states, sizeof(states), offsetof(struct case_file, states), 0, 0,
		  __NR_pread64));
	catch_signals();
	/* Each process has keys of its own. These fail on a CPU that needs neither. */
	call(PR_PAC_SET_ENABLED_KEYS, ALL_KEYS, 0, 0, 0, 0, __NR_prctl);
	call(PR_SVE_SET_VL, (long)file->vl, 0, 0, 0, 0, __NR_prctl);
	for (size_t i = 0; i < file->count; i++) {
		const struct test_case *test = &file->cases[i];

		results[i] = run(&states[test->state], test, (long)file->vl);
		if ((i + 1) % CASES_PER_ARENA_HASH == 0 || i + 1 == file->count)
			results[i].hash = hash(results[i].hash, (void *)ARENA_AT, ARENA_SIZE / 8);
	}
	must(call(1, (long)results, size, 0, 0, 0, __NR_write));
	call(0, 0, 0, 0, 0, 0, __NR_exit);
}
