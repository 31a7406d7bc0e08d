// SPDX-License-Identifier: MIT
// build: -static
/* Signals, faults, and the calls that they interrupt. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "assembly.h"
#include "check.h"

static volatile int handled;
static int pipe_fds[2];

static void on(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

	CHECK(!sigaction(signal, &action, NULL));
}

#define HANDLER(name)                                                   \
	NAMED static void name(__attribute__((unused)) int signal,      \
			       __attribute__((unused)) siginfo_t *info, \
			       __attribute__((unused)) void *context)

HANDLER(count_signal)
{
	handled++;
}

HANDLER(show_and_skip)
{
	printf("signal %d, code %d, at %p\n", signal, info->si_code,
	       info->si_code > 0 ? info->si_addr : NULL);
	if (info->si_code > 0)
		FRAME_PC(context) += FAULT_SIZE;
}

static void blocked_sigtrap(void)
{
	struct sigaction action;
	sigset_t set;

	on(SIGTRAP, show_and_skip, 0);
	on(SIGUSR1, count_signal, 0);
	sigemptyset(&set);
	sigaddset(&set, SIGTRAP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	raise(SIGUSR1);
	CHECK(handled == 1);
	CHECK(!sigprocmask(SIG_BLOCK, NULL, &set) && sigismember(&set, SIGTRAP));
	CHECK(!sigpending(&set) && !sigismember(&set, SIGTRAP));
	CHECK(!sigaction(SIGTRAP, NULL, &action) && action.sa_sigaction == show_and_skip);
}

NAMED static void adjacent_calls(void)
{
	long marker, count;

	/* clang-format off */
	__asm__ volatile(SET_MARKER(77) SET(9, 0) ADJACENT_CALLS
			 INCREMENT(9) INCREMENT(9) INCREMENT(9)
			 COPY_MARKER_TO("%0") COPY_TO("%1", 9)
			 : "=r"(marker), "=r"(count) : : SCRATCH);
	/* clang-format on */
	CHECK(marker == 77 && count == 3);
}

/* Returns once @pid is asleep in call @nr. */
static void await_call(pid_t pid, long nr)
{
	char path[64], text[32] = "running";

	snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
	while (text[0] == 'r' || strtol(text, NULL, 10) != nr) {
		int fd = open(path, O_RDONLY);

		CHECK(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
		usleep(10000);
	}
}

HANDLER(supply_byte)
{
	CHECK(write(pipe_fds[1], "x", 1) == 1);
}

static void read_with_signal(int flags)
{
	char byte;

	CHECK(!pipe(pipe_fds));
	on(SIGUSR1, supply_byte, flags);
	if (!fork()) {
		await_call(getppid(), SYS_read);
		_exit(kill(getppid(), SIGUSR1));
	}
	errno = 0;
	printf("%zd", read(pipe_fds[0], &byte, 1));
	printf(", errno %d\n", errno);
	wait(NULL);
}

static void restarted(void)
{
	read_with_signal(SA_RESTART);
}

static void interrupted(void)
{
	read_with_signal(0);
}

/* With no handler, the kernel goes on with restart_syscall. */
static void stopped_and_continued(void)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(nanosleep(&(struct timespec){ .tv_sec = 1000 }, NULL));
	await_call(child, SYS_clock_nanosleep);
	kill(child, SIGSTOP);
	CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	kill(child, SIGCONT);
	await_call(child, SYS_restart_syscall);
	kill(child, SIGTERM);
	CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
}

static const int read_only = 1;

NAMED static void faults(void)
{
	on(SIGSEGV, show_and_skip, 0);
	on(SIGILL, show_and_skip, 0);
	on(SIGTRAP, show_and_skip, 0);
	on(SIGFPE, show_and_skip, 0);
	__asm__ volatile(FAULTS("%0") : : "r"(&read_only) : SCRATCH);
	raise(SIGTRAP);
	CHECK(*(const volatile int *)&read_only == 1);
}

static char other_stack[1 << 16];

HANDLER(nest)
{
	CHECK((size_t)((char *)&signal - other_stack) < sizeof(other_stack));
	if (++handled < 4)
		raise(SIGUSR1);
	__asm__ volatile(SPOIL_A_VECTOR ::: SCRATCH);
}

/* Both signals are pending at once, so the second frame is built before the first handler runs. */
static void nested(void)
{
	sigset_t both;

	CHECK(!sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) },
			   NULL));
	on(SIGUSR1, nest, SA_ONSTACK | SA_NODEFER);
	on(SIGUSR2, nest, SA_ONSTACK);
	memset(other_stack + sizeof(other_stack) - 8192, 0x11, 8192);
	sigemptyset(&both);
	sigaddset(&both, SIGUSR1);
	sigaddset(&both, SIGUSR2);
	sigprocmask(SIG_BLOCK, &both, NULL);
	raise(SIGUSR1);
	raise(SIGUSR2);
	sigprocmask(SIG_UNBLOCK, &both, NULL);
	printf("%d\n", handled);
}

/* The timer stops itself, or a slow enough machine would run nothing but this. */
HANDLER(count_tick)
{
	if (++handled == 100)
		setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
}

/* Signals land between any two instructions. */
NAMED static void timer_storm(void)
{
	unsigned long steps = 0, sum = 0;
	double real = 0;

	on(SIGALRM, count_tick, 0);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 5000 }, { 0, 5000 } }, NULL);
	while (handled < 100) {
		sum += ++steps;
		real += 0.5;
		__asm__ volatile("" : "+r"(sum), "+" IN_A_VECTOR(real));
	}
	CHECK(sum == steps * (steps + 1) / 2 && real * 2 == (double)steps);
}

NAMED static void *crash_here(void *unused)
{
	__asm__ volatile(SET(9, 0x1230) SET(10, 1) STORE(10, 9, 8)::: SCRATCH);
	return unused;
}

static void crash(void)
{
	crash_here(NULL);
}

static void crash_in_a_thread(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, crash_here, NULL));
	pause();
}

static void call(void *volatile code)
{
	((void (*)(void))code)();
}

static void jump_to_nowhere(void)
{
	call((void *)0x1000);
}

static void jump_to_data(void)
{
	static uint64_t code;

	write_function(&code, &code, 0);
	call(&code);
}

/* The second call finds the page where it was, but no longer executable. */
static void jump_to_regrown_heap(void)
{
	void *code = (void *)(((unsigned long)sbrk(3 * 4096L) + 8191) & ~4095UL);

	CHECK(!mprotect(code, 4096, PROT_READ | PROT_WRITE | PROT_EXEC));
	for (int pass = 0; pass < 2; pass++) {
		write_function(code, code, 0);
		call(code);
		CHECK(sbrk(-3 * 4096L) && sbrk(3 * 4096L));
	}
}

SCENARIOS(SCENARIO(blocked_sigtrap), SCENARIO(adjacent_calls), SCENARIO(restarted),
	  SCENARIO(interrupted), SCENARIO(stopped_and_continued), SCENARIO(faults),
	  SCENARIO(nested), SCENARIO(timer_storm), SCENARIO(crash), SCENARIO(crash_in_a_thread),
	  SCENARIO(jump_to_nowhere), SCENARIO(jump_to_data), SCENARIO(jump_to_regrown_heap))
