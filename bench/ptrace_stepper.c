// SPDX-License-Identifier: MIT
/*
 * ptrace_stepper STEPS COMMAND...: the least that a ptrace tracer must do, which is to step and
 * read the general registers. Both sides are pinned to one CPU, which is ptrace's best case.
 */
#include <elf.h>
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static void wait_for_stop(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) < 0 || !WIFSTOPPED(status))
		errx(1, "the program ended before the last step");
}

int main(int argc, char **argv)
{
	struct user_regs_struct registers;
	struct iovec buffer = { &registers, sizeof(registers) };
	cpu_set_t one_cpu;
	pid_t pid;

	if (argc < 3)
		errx(2, "usage: ptrace_stepper STEPS COMMAND...");
	CPU_ZERO(&one_cpu);
	CPU_SET(0, &one_cpu);
	if (sched_setaffinity(0, sizeof(one_cpu), &one_cpu) || (pid = fork()) < 0)
		err(1, "cannot start");
	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(argv[2], argv + 2);
		err(127, "%s", argv[2]);
	}
	wait_for_stop(pid);
	for (long steps = strtol(argv[1], NULL, 0); steps > 0; steps--) {
		if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &buffer) ||
		    ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL))
			err(1, "ptrace");
		wait_for_stop(pid);
	}
	kill(pid, SIGKILL);
	return waitpid(pid, NULL, 0) < 0;
}
