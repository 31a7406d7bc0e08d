// SPDX-License-Identifier: MIT
// build: -static
/* Loops that retry until they get through undisturbed. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/rseq.h>
#include <time.h>

#include "assembly.h"
#include "check.h"

#define ROUNDS 1000
#define THREADS 3

static void clock_reads(void)
{
	long last = 0;

	for (int i = 0; i < ROUNDS; i++) {
		struct timespec now;

		CHECK(!clock_gettime(CLOCK_MONOTONIC, &now));
		CHECK(now.tv_sec * 1000000000 + now.tv_nsec >= last);
		last = now.tv_sec * 1000000000 + now.tv_nsec;
	}
}

static long per_cpu[CPU_SETSIZE];
static volatile int trap_once;

/* Adds 1 to this CPU's counter, without an atomic. Returns 0 if the kernel aborted the attempt. */
NAMED static int try_to_count(void)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
	int done;

	__asm__ volatile(".pushsection .data.rel.ro, \"aw\"\n"
			 ".balign 32\n"
			 "9:	.long 0, 0\n"
			 "	.quad 1f, 3f - 1f, 4f\n"
			 ".popsection\n" COUNT_ON_THIS_CPU
			 : [done] "=&r"(done), [section] "=m"(area->rseq_cs)
			 : [cpu] "m"(area->cpu_id), [counters] "r"(per_cpu), [trap] "m"(trap_once),
			   [signature] "i"(RSEQ_SIG)
			 : SCRATCH);
	return done;
}

static void *count_with_rseq(void *unused)
{
	for (int i = 0; i < ROUNDS; i += try_to_count())
		;
	return unused;
}

static void in_threads(void *(*function)(void *))
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, function, NULL));
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static void rseq_counter(void)
{
	CHECK(__rseq_size);
	in_threads(count_with_rseq);
	printf("%ld\n", per_cpu[0] + per_cpu[1]);
}

static void disarm_trap(int signal)
{
	(void)signal;
	trap_once = 0;
}

static void rseq_with_a_fault(void)
{
	signal(SIGILL, disarm_trap);
	trap_once = 1;
	count_with_rseq(NULL);
	printf("%ld\n", per_cpu[0] + per_cpu[1]);
}

static pthread_spinlock_t spin_lock;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long under_spin_lock, under_mutex;

static void *count_with_locks(void *unused)
{
	for (int i = 0; i < ROUNDS / 10; i++) {
		pthread_spin_lock(&spin_lock);
		under_spin_lock++;
		pthread_spin_unlock(&spin_lock);
		pthread_mutex_lock(&mutex);
		under_mutex++;
		sched_yield();
		pthread_mutex_unlock(&mutex);
	}
	return unused;
}

static void locks(void)
{
	pthread_spin_init(&spin_lock, 0);
	in_threads(count_with_locks);
	printf("%ld %ld\n", under_spin_lock, under_mutex);
}

SCENARIOS(SCENARIO(clock_reads), SCENARIO(rseq_counter), SCENARIO(rseq_with_a_fault),
	  SCENARIO(locks))
