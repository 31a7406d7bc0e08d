// SPDX-License-Identifier: MIT
// build: -static
/* Makes the usual checks for a debugger or an injected tracer, and prints what each finds. */
#include <dirent.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "assembly.h"
#include "check.h"

#define UNUSED_STACK_WORDS 256

static void show_status(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "TracerPid:", 10))
			printf("tracer: %s\n", strtol(line + 10, NULL, 10) ? "yes" : "no");
		else if (!strncmp(line, "Sig", 3) && line[3] != 'Q')
			printf("signals: %s", line);
	fclose(status);
}

/* Addresses differ from run to run; the rest does not. */
static void show_maps(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	while (fgets(line, sizeof(line), maps))
		printf("map:%s", strchr(line, ' '));
	fclose(maps);
}

static void show_count(const char *what, const char *path)
{
	DIR *directory = opendir(path);
	int count = -2;

	while (readdir(directory))
		count++;
	closedir(directory);
	printf("%s: %d\n", what, count);
}

NAMED static void show_checksum(void)
{
	const volatile unsigned int *code = (const unsigned int *)show_status;
	unsigned int sum = 0;

	for (int i = 0; i < 1024; i++)
		sum = sum * 31 + code[i];
	for (code = (const unsigned int *)show_checksum;
	     code < (const unsigned int *)show_checksum + 32; code++)
		sum = sum * 31 + *code;
	printf("checksum: %#x\n", sum);
}

static void show_guard_child(void)
{
	pid_t parent = getpid(), child = fork();
	int status;

	if (!child) {
		long control;

		if (ptrace(PTRACE_SEIZE, parent, NULL, NULL))
			_exit(1);
		CHECK(!ptrace(PTRACE_INTERRUPT, parent, NULL, NULL) &&
		      waitpid(parent, NULL, 0) > 0);
		control = breakpoint_controls(parent);
		CHECK(!ptrace(PTRACE_DETACH, parent, NULL, NULL));
		_exit(control ? 2 : 0);
	}
	CHECK(waitpid(child, &status, 0) == child);
	printf("guard child: %#x\n", status);
}

static unsigned long own_sp, frame_flags, frame_sp;
static volatile int own_breakpoints;

static void on_trap(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info;
	own_breakpoints++;
	frame_flags = FRAME_FLAGS(context);
	frame_sp = FRAME_SP(context);
	FRAME_PC(context) += BREAKPOINT_REST;
}

static void show_own_breakpoint(void)
{
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
		  NULL);
	__asm__ volatile(COPY_SP_AND_SET_FLAGS("%0") BREAKPOINT : "=r"(own_sp) : : SCRATCH);
	printf("own breakpoints: %d\n", own_breakpoints);
	printf("frame: flags %#lx, sp %s\n", frame_flags, frame_sp == own_sp ? "ours" : "another");
}

NAMED static void show_unused_stack(void)
{
	volatile long *below = (long *)__builtin_frame_address(0) - 2 * (long)UNUSED_STACK_WORDS;
	int changed = 0;

	for (int i = 0; i < UNUSED_STACK_WORDS; i++)
		below[i] = ~i;
	getppid();
	for (int i = 0; i < UNUSED_STACK_WORDS; i++)
		changed += below[i] != ~i;
	printf("words changed below sp: %d\n", changed);
}

int main(void)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	show_status();
	show_maps();
	show_count("threads", "/proc/self/task");
	show_count("descriptors", "/proc/self/fd");
	show_checksum();
	show_unused_stack();
	show_guard_child();
	show_own_breakpoint();
	printf("traceme: %ld\n", ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	return 0;
}
