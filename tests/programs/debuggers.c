// SPDX-License-Identifier: MIT
// build: -static
/* Programs that use ptrace and seccomp on themselves. */
#include <elf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "assembly.h"
#include "check.h"

static struct user_regs_struct regs;
static struct iovec regs_buffer = { &regs, sizeof(regs) };
static volatile long poked;

static pid_t start_tracee(void (*body)(void))
{
	pid_t child = fork();

	if (!child) {
		CHECK(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		body();
		_exit(0);
	}
	return child;
}

/* Returns the signal that stopped @child, or 0 if it exited well. */
static int next_stop(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && (!status || WIFSTOPPED(status)));
	if (status)
		CHECK(!ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &regs_buffer));
	return status ? WSTOPSIG(status) : 0;
}

static int resume(pid_t child, int request)
{
	CHECK(!ptrace(request, child, NULL, NULL));
	return next_stop(child);
}

static void get_past_breakpoint(pid_t child)
{
	CHECK(next_stop(child) == SIGTRAP);
	TRACEE_PC(regs) += BREAKPOINT_REST;
	TRACEE_REGISTER(regs, 9) = 42;
	CHECK(!ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &regs_buffer));
}

NAMED static void needs_its_parent(void)
{
	long secret;

	poked = 1;
	/* QEMU keeps the resume flag of that page fault until its next branch. */
	getppid();
	__asm__ volatile(SET(9, 0) BREAKPOINT COPY_TO("%0", 9) : "=r"(secret) : : SCRATCH);
	CHECK(secret == 42 && poked == 2);
}

/* As a packer does: the parent supplies what the child's code lacks. */
static void parent_edits_child(void)
{
	pid_t child = start_tracee(needs_its_parent);

	get_past_breakpoint(child);
	printf("flags %#llx\n", TRACEE_FLAGS(regs));
	CHECK(!ptrace(PTRACE_POKEDATA, child, &poked, 2L));
	CHECK(!resume(child, PTRACE_CONT));
}

NAMED static void counts_in_register_10(void)
{
	/* clang-format off */
	__asm__ volatile(SET(10, 0) SET_CALL_NUMBER("%0") BREAKPOINT
			 ".rept 3\n" INCREMENT(10) ".endr\n" SYSTEM_CALL
			 ".rept 5\n" INCREMENT(10) ".endr" : : "i"(SYS_getuid) : SCRATCH);
	/* clang-format on */
}

static void parent_steps_child(void)
{
	pid_t child = start_tracee(counts_in_register_10);

	get_past_breakpoint(child);
	for (int i = 0; i < 6; i++) {
		CHECK(resume(child, PTRACE_SINGLESTEP) == SIGTRAP);
		printf("%#llx: %llu\n", TRACEE_PC(regs), TRACEE_REGISTER(regs, 10));
	}
	CHECK(!resume(child, PTRACE_CONT));
}

NAMED static void writes_three_times(void)
{
	__asm__ volatile(BREAKPOINT ::: SCRATCH);
	for (int i = 1; i <= 3; i++)
		poked = i;
}

/* Where the trap comes before the store, the parent steps over that with the watchpoint off. */
static void parent_watches_child(void)
{
	pid_t child = start_tracee(writes_three_times);

	get_past_breakpoint(child);
	for (;;) {
		CHECK(!watch_stores(child, &poked));
		if (!resume(child, PTRACE_CONT))
			return;
		printf("%#llx: %ld\n", TRACEE_PC(regs),
		       ptrace(PTRACE_PEEKDATA, child, &poked, NULL));
		CHECK(!watch_stores(child, NULL));
		CHECK(!WATCHPOINT_PRECEDES_ACCESS || resume(child, PTRACE_SINGLESTEP) == SIGTRAP);
	}
}

static void calls_getppid(void)
{
	__asm__ volatile(BREAKPOINT ::: SCRATCH);
	printf("%ld\n", syscall(SYS_getppid));
}

static void parent_edits_calls(void)
{
	pid_t child = start_tracee(calls_getppid);

	get_past_breakpoint(child);
	CHECK(resume(child, PTRACE_SYSCALL) == SIGTRAP && TRACEE_CALL_NUMBER(regs) == SYS_getppid);
	CHECK(resume(child, PTRACE_SYSCALL) == SIGTRAP &&
	      TRACEE_RESULT(regs) == (unsigned int)getpid());
	TRACEE_RESULT(regs) = 12345;
	CHECK(!ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &regs_buffer));
	CHECK(!resume(child, PTRACE_CONT));
}

#define ANSWER(nr, action) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, nr, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)

static void on_sigsys(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	FRAME_RESULT(context) = 1000 + info->si_syscall;
}

static void meets_its_filter(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ANSWER(SYS_getppid, SECCOMP_RET_ERRNO | EPERM),
		ANSWER(SYS_uname, SECCOMP_RET_ERRNO | 0),
		ANSWER(SYS_read, SECCOMP_RET_TRAP),
		ANSWER(SYS_getgid, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	char buffer[512] = "untouched";

	sigaction(SIGSYS, &(struct sigaction){ .sa_sigaction = on_sigsys, .sa_flags = SA_SIGINFO },
		  NULL);
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	CHECK(syscall(SYS_getppid) < 0 && errno == EPERM);
	CHECK(!syscall(SYS_uname, buffer));
	printf("%ld %s\n", syscall(SYS_read, 5, buffer, 100), buffer);
}

static void filtered(void)
{
	meets_its_filter();
	getgid();
}

static void filtered_under_a_debugger(void)
{
	pid_t child = start_tracee(meets_its_filter);

	for (int signal; (signal = next_stop(child));) {
		printf("stopped by %d\n", signal);
		CHECK(!ptrace(PTRACE_CONT, child, NULL, (long)signal));
	}
}

SCENARIOS(SCENARIO(parent_edits_child), SCENARIO(parent_steps_child),
	  SCENARIO(parent_watches_child), SCENARIO(parent_edits_calls), SCENARIO(filtered),
	  SCENARIO(filtered_under_a_debugger))
