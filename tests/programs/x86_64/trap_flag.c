// SPDX-License-Identifier: MIT
// build: -static
/* Every place where the trap flag could show, and programs that set it themselves. */
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "routines.h"

#define TRAP_FLAG 0x100
#define MAX_TRAPS 64

#define KNOWN_FLAGS "cmp %eax, %eax;"
#define SET_TRAP_FLAG "pushf; orq $0x100, (%rsp); popf;"
#define CLEAR_TRAP_FLAG "pushf; andq $~0x100, (%rsp); popf;"
#define GETPID "mov $39, %eax; syscall;"
#define RELOAD_SS KNOWN_FLAGS "mov %ss, %edx; mov %edx, %ss;"

ROUTINE(push_twice, KNOWN_FLAGS "pushf; pushf; pop %rax; pop %rdx; shl $32, %rdx; or %rdx, %rax");
ROUTINE(push_16_bits,
	"movq $-1, -8(%rsp);" KNOWN_FLAGS "pushfw; lea 2(%rsp), %rsp; mov -8(%rsp), %rax");
ROUTINE(push_on_other_stack, "xchg %rdi, %rsp;" KNOWN_FLAGS "pushf; pop %rax; mov %rdi, %rsp");

static void pushes(void)
{
	ATTEMPT(push_twice, NULL, 0);
	ATTEMPT(push_16_bits, NULL, 0);
	/* The flags straddle two pages, and neither has been touched. */
	ATTEMPT(push_on_other_stack, fresh_pages(DATA, 2 * PAGE, 0) + PAGE + 7, 0);
}

ROUTINE(save_flags, KNOWN_FLAGS "pushf; pop (%rdi); mov (%rdi), %rax");
ROUTINE(restore_flags, "push (%rdi); popf; nop; nop; pushf; pop %rax");

static void saved_for_later(void)
{
	uint64_t flags;

	ATTEMPT(save_flags, &flags, 0);
	ATTEMPT(restore_flags, &flags, 0);
}

ROUTINE(after_getpid, KNOWN_FLAGS GETPID "mov %r11, %rax");
/* The child exits with the second byte of its r11. */
ROUTINE(after_fork, KNOWN_FLAGS "mov $57, %eax; syscall; test %eax, %eax; mov %r11, %rax; jnz 1f;"
				"movzbl %ah, %edi; mov $60, %eax; syscall; 1:");
ROUTINE(child_status, "mov %rsi, %rax");

static void calls(void)
{
	int status;

	ATTEMPT(after_getpid, NULL, 0);
	ATTEMPT(after_fork, NULL, 0);
	CHECK(wait(&status) > 0);
	ATTEMPT(child_status, NULL, status);
}

static volatile uint64_t frames, flags_in_frames, r11_in_frames;

static void note_frame(int signal, siginfo_t *info, void *context)
{
	(void)info;
	frames++;
	flags_in_frames |= FRAME_FLAGS(context) | push_twice(NULL, 0);
	if (signal == SIGUSR1)
		r11_in_frames |= FRAME(context)[REG_R11];
	if (signal == SIGILL)
		FRAME_PC(context) += FAULT_SIZE;
}

/* A signal after a call, at a fault, after a trap, and between two instructions. */
static void signal_frames(void)
{
	handle(SIGUSR1, note_frame);
	handle(SIGILL, note_frame);
	handle(SIGTRAP, note_frame);
	handle(SIGALRM, note_frame);
	raise(SIGUSR1);
	asm volatile("ud2; int3" ::: "memory");
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 10000 }, NULL);
	while (frames < 4)
		;
	printf("{\"name\":\"frames\",\"flags\":%" PRIu64 ",\"r11\":%" PRIu64 "}\n",
	       flags_in_frames & TRAP_FLAG, r11_in_frames & TRAP_FLAG);
}

static struct {
	uint64_t pc, flag;
	int code;
} traps[MAX_TRAPS];
static int trap_count, last_trap = MAX_TRAPS;

NAMED static void note_trap(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	traps[trap_count].pc = FRAME_PC(context);
	traps[trap_count].flag = FRAME_FLAGS(context) & TRAP_FLAG;
	traps[trap_count].code = info->si_code;
	if (++trap_count == last_trap)
		FRAME_FLAGS(context) &= ~TRAP_FLAG;
}

static void set_flag_in_frame(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info;
	FRAME_PC(context) += FAULT_SIZE;
	FRAME_FLAGS(context) |= TRAP_FLAG;
	last_trap = 3;
}

static void with_traps_shown(const char *name, routine *run)
{
	handle(SIGTRAP, note_trap);
	handle(SIGILL, set_flag_in_frame);
	attempt(name, run, fresh_pages(DATA, PAGE, 0), 0);
	printf("{\"name\":\"traps\",\"traps\":[");
	for (int i = 0; i < trap_count; i++)
		printf("%s{\"pc\":%" PRIu64 ",\"flag\":%" PRIu64 ",\"code\":%d}", i ? "," : "",
		       traps[i].pc, traps[i].flag, traps[i].code);
	puts("]}");
}

/* The scenario "run_NAME" runs the routine NAME. */
#define WITH_TRAPS(name, instructions)         \
	ROUTINE(name, instructions);           \
	static void run_##name(void)           \
	{                                      \
		with_traps_shown(#name, name); \
	}

WITH_TRAPS(five_nops, "xor %eax, %eax;" SET_TRAP_FLAG ".rept 5; nop; .endr;" CLEAR_TRAP_FLAG)
WITH_TRAPS(own_push, SET_TRAP_FLAG KNOWN_FLAGS "pushf; pop %rax;" CLEAR_TRAP_FLAG)
WITH_TRAPS(own_call, SET_TRAP_FLAG KNOWN_FLAGS GETPID "mov %r11, %rax; nop;" CLEAR_TRAP_FLAG)
WITH_TRAPS(own_rep, "mov $3, %ecx; xor %eax, %eax;" SET_TRAP_FLAG "rep stosb;" CLEAR_TRAP_FLAG)
WITH_TRAPS(own_shadow, SET_TRAP_FLAG RELOAD_SS "pushf; pop %rax;" CLEAR_TRAP_FLAG)
WITH_TRAPS(set_after_emulation,
	   "pushf; orq $0x100, (%rsp); smsw %eax; popf; pushf; pop %rax;" CLEAR_TRAP_FLAG)
WITH_TRAPS(set_by_handler, "xor %eax, %eax; ud2; .rept 5; nop; .endr")
WITH_TRAPS(set_by_iret, "mov %rsp, %rax; mov %ss, %edx; push %rdx; push %rax; push $0x302;"
			"mov %cs, %edx; push %rdx; push $1f; iretq;"
			"1: pushf; pop %rax;" CLEAR_TRAP_FLAG)

WITH_TRAPS(shadowed_store, RELOAD_SS "movb $7, (%rdi); movzbl (%rdi), %eax")
WITH_TRAPS(shadowed_push, RELOAD_SS "pushf; pop %rax")
WITH_TRAPS(shadowed_pop, KNOWN_FLAGS "pushf;" RELOAD_SS "popf; pushf; pop %rax")
WITH_TRAPS(shadowed_call, "mov $39, %eax;" RELOAD_SS "syscall; mov %r11, %rax")
WITH_TRAPS(shadowed_breakpoint, RELOAD_SS "int3; pushf; pop %rax")
WITH_TRAPS(shadow_from_memory, KNOWN_FLAGS "mov %ss, (%rdi); mov (%rdi), %ss; pushf; pop %rax")
WITH_TRAPS(shadowed_shadow, RELOAD_SS "mov %edx, %ss; pushf; pop %rax")

static void unreadable_shadow(void)
{
	attempt("call", copy_to_code_page(shadowed_push, PROT_EXEC), NULL, 0);
}

static void unhandled(void)
{
	five_nops(NULL, 0);
}

SCENARIOS(SCENARIO(pushes), SCENARIO(saved_for_later), SCENARIO(calls), SCENARIO(signal_frames),
	  SCENARIO(run_five_nops), SCENARIO(run_own_push), SCENARIO(run_own_call),
	  SCENARIO(run_own_rep), SCENARIO(run_own_shadow), SCENARIO(run_set_by_handler),
	  SCENARIO(run_set_by_iret), SCENARIO(run_shadowed_store), SCENARIO(run_shadowed_push),
	  SCENARIO(run_shadowed_pop), SCENARIO(run_shadowed_call),
	  SCENARIO(run_shadowed_breakpoint), SCENARIO(run_shadow_from_memory),
	  SCENARIO(run_shadowed_shadow), SCENARIO(run_set_after_emulation),
	  SCENARIO(unreadable_shadow), SCENARIO(unhandled))
