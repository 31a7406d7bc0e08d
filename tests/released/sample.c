// SPDX-License-Identifier: MIT
/*
 * The program in traces/. It has no C library, to keep them small.
 *
 * It reads more than a record holds, takes a signal and, given an argument, has two threads draw
 * tickets under a lock. Its output is the tickets.
 */
#include <asm/signal.h>
#include <asm/unistd.h>
#include <linux/fcntl.h>
#include <linux/sched.h>

#define TICKETS 64
#define THREAD (CLONE_VM | CLONE_THREAD | CLONE_SIGHAND)

long call(long nr, long a, long b, long c, long d);
long spawn(long flags, void *stack, void (*body)(void));
void restorer(void);
void done(void);
void begin(long *arguments);

#ifdef __x86_64__
__asm__(".globl _start; _start: mov %rsp, %rdi; call begin\n"
	"call: mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx; mov %r8, %r10\n"
	"syscall; ret\n"
	"spawn: mov $56, %eax; syscall; test %eax, %eax; jnz 1f; call *%rdx; 1: ret\n"
	"restorer: mov $15, %eax; syscall\n");
#else
__asm__(".globl _start; _start: mov x0, sp; bl begin\n"
	"call: mov x8, x0; mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; svc #0; ret\n"
	"spawn: mov x8, #220; svc #0; cbnz x0, 1f; blr x2; 1: ret\n"
	"restorer: mov x8, #139; svc #0\n");
#endif

char input[5000];
long tickets[TICKETS], drawn, sum;
static long stack[512] __attribute__((aligned(16)));
static int lock, started, finished;

static void on_signal(int number)
{
	sum += number;
}

static void draw(void)
{
	__atomic_add_fetch(&started, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&started, __ATOMIC_ACQUIRE) < 2)
		call(__NR_sched_yield, 0, 0, 0, 0);
	for (int i = 0; i < TICKETS; i++) {
		for (volatile int pause = 0; pause < 20; pause++)
			;
		while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE))
			;
		tickets[i] = ++drawn;
		__atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
	}
	__atomic_add_fetch(&finished, 1, __ATOMIC_SEQ_CST);
}

static void second_thread(void)
{
	draw();
	call(__NR_exit, 0, 0, 0, 0);
}

__attribute__((noinline)) void done(void)
{
	__asm__ volatile("");
}

void begin(long *arguments)
{
	static const struct sigaction action = { .sa_handler = on_signal,
						 .sa_flags = SA_RESTORER,
						 .sa_restorer = restorer };
	long fd = call(__NR_openat, AT_FDCWD, (long)"input", O_RDONLY, 0);

	call(__NR_read, fd, (long)input, sizeof(input), 0);
	for (unsigned int i = 0; i < sizeof(input); i += 250)
		sum += input[i];
	call(__NR_rt_sigaction, SIGUSR1, (long)&action, 0, sizeof(sigset_t));
	call(__NR_kill, call(__NR_getpid, 0, 0, 0, 0), SIGUSR1, 0, 0);
	if (arguments[0] > 1) {
		spawn(THREAD, stack + 512, second_thread);
		draw();
		while (__atomic_load_n(&finished, __ATOMIC_ACQUIRE) < 2)
			call(__NR_sched_yield, 0, 0, 0, 0);
	}
	done();
	call(__NR_write, 1, (long)tickets, sizeof(tickets), 0);
	call(__NR_exit_group, 0, 0, 0, 0);
}
