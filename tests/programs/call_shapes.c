// SPDX-License-Identifier: MIT
/* Calls and loops whose shape is known from this source, for `calls`, `cfg` and `info --stats`. */
// build: -Wl,-z,lazy
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "assembly.h"

/* The compiler must not inline, clone or merge these. */
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

#define STACK_SIZE 65536

static volatile long sink;
static jmp_buf landing;
static sigjmp_buf signal_landing;
static ucontext_t outer, inner;

KEPT long leaf(long a, long b)
{
	return a * b;
}

KEPT long factorial(long n)
{
	return n < 2 ? 1 : leaf(n, factorial(n - 1)) + sink;
}

KEPT long tail_second(long a)
{
	return leaf(a, 3);
}

KEPT long tail_first(long a)
{
	return tail_second(a + 1);
}

KEPT void dive(long depth)
{
	if (depth > 0)
		dive(depth - 1);
	if (!depth)
		longjmp(landing, 1);
	sink = 0;
}

KEPT long jumps(void)
{
	if (!setjmp(landing))
		dive(2);
	if (!setjmp(landing))
		longjmp(landing, 1);
	return leaf(5, 5) + sink;
}

KEPT void on_signal(int number)
{
	sink = leaf(number, 0);
	if (number == SIGUSR2)
		siglongjmp(signal_landing, 1);
}

/* The handler's stack lies within this function's frame, above the code that it interrupts. */
KEPT long signals(void)
{
	char space[STACK_SIZE];
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK };

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	raise(SIGUSR1);
	sigaltstack(&(stack_t){ .ss_sp = space, .ss_size = sizeof(space) }, NULL);
	raise(SIGUSR1);
	if (!sigsetjmp(signal_landing, 1))
		raise(SIGUSR2);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
	return leaf(6, 6) + sink;
}

KEPT void coroutine(void)
{
	sink = leaf(1, 0);
	swapcontext(&inner, &outer);
	sink = leaf(2, 0);
	swapcontext(&inner, &outer);
}

KEPT long switches(void)
{
	static char space[STACK_SIZE];

	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = space, .ss_size = sizeof(space) };
	makecontext(&inner, coroutine, 0);
	swapcontext(&outer, &inner);
	swapcontext(&outer, &inner);
	return leaf(7, 7) + sink;
}

KEPT int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEPT long sorts(void)
{
	int numbers[] = { 2, 1 };

	qsort(numbers, 2, sizeof(*numbers), compare);
	return numbers[0];
}

/* The inner loop makes @columns trips, then one more each time. */
KEPT void loops(long rows, long columns)
{
	do {
		long left = columns++;

		do
			sink = leaf(left, 0);
		while (--left);
	} while (--rows);
}

KEPT void *worker(void *unused)
{
	loops(3, 100);
	return unused;
}

KEPT long rewrites(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long sum = 0;

	for (unsigned int i = 0; i < 3; i++) {
		write_function(code, code, i % 2 + 1);
		sum += ((long (*)(void))code)();
	}
	return sum;
}

KEPT long collatz(unsigned long n)
{
	long steps = 0;

	for (; n != 1; steps++) {
		if (n & 1)
			n = leaf(n, 3) + 1;
		else
			n /= 2;
	}
	return steps;
}

int main(void)
{
	long sum = factorial(4);
	pthread_t thread;

	sum += tail_first(10);
	sum += jumps();
	sum += signals();
	sum += switches();
	sum += sorts();
	sum += rewrites();
	sum += collatz(27);
	pthread_create(&thread, NULL, worker, NULL);
	loops(7, 13);
	pthread_join(thread, NULL);
	return sum != 24 + 33 + 25 + 36 + 49 + 1 + 4 + 111;
}
