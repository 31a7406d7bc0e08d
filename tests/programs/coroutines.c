// SPDX-License-Identifier: MIT
// build: -fno-optimize-sibling-calls -fno-ipa-icf -fno-ipa-cp -fno-ipa-sra -fno-ipa-ra -Wl,-z,now
/*
 * Calls of job() that switch stacks, or are unwound. triple() runs only while a job is open, and
 * no_job() only while none is. It prints the calls of triple(), then each job's result or 0.
 */
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

#include "check.h"
#include "switching.h"

#define STACK_SIZE 32768
#define STACK(name) char name[STACK_SIZE] __attribute__((aligned(16)))
#define AUTODISARM (1U << 31) /* SS_AUTODISARM */
#define FUNCTION(name, body)                                                             \
	__asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name ":\n" body \
		".size " #name ", . - " #name)

void switch_and_return(void **from, void *to);
void *switch_and_jump(void *to);
void switch_and_call(void **from, void *top, void (*function)(void *));
FUNCTION(switch_and_return, SWITCH_AND_RETURN);
FUNCTION(switch_and_jump, SWITCH_AND_JUMP);
FUNCTION(switch_and_call, SWITCH_AND_CALL);

static enum {
	BY_UCONTEXT,
	BY_RETURN,
	BY_JUMP,
	BY_CALL,
	BY_LONGJMP,
	METHODS
} method;

static struct context {
	ucontext_t whole;
	jmp_buf landing;
	void *sp;
	char *fresh; /* its stack, until it has run */
	void (*function)(void);
} contexts[3], *current = contexts, *previous;

static struct context *const home = contexts, *const first = home + 1, *const second = home + 2;
static jmp_buf escape, inner;
static long triples, jobs, results[128];
static volatile long watched;

NAMED static long triple(long n)
{
	__asm__ volatile("" : "+r"(n));
	return 3 * n;
}

static void work(void)
{
	long n = ++triples;

	CHECK(triple(n) == 3 * n);
}

NAMED static void no_job(void)
{
	__asm__ volatile("");
}

NAMED static long job(long number, void (*body)(void))
{
	work();
	body();
	work();
	return number + 0x1000;
}

NAMED static void run_job(void (*body)(void))
{
	long number = jobs++;

	results[number] = job(number, body);
}

NAMED static void begin(void *previous_sp)
{
	if (method == BY_JUMP)
		previous->sp = previous_sp;
	current->function();
	abort();
}

static void create(struct context *context, char *stack, void (*function)(void))
{
	void **words = (void **)(stack + STACK_SIZE) - SAVED_WORDS;

	context->fresh = stack;
	context->function = function;
	context->sp = words;
	words[ENTRY_WORD] = begin;
	if (method != BY_UCONTEXT && method != BY_LONGJMP)
		return;
	getcontext(&context->whole);
	context->whole.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
	makecontext(&context->whole, (void (*)(void))begin, 0);
}

NAMED static void switch_to(struct context *to)
{
	char *fresh = to->fresh;

	to->fresh = NULL;
	previous = current;
	current = to;
	if (method == BY_UCONTEXT) {
		swapcontext(&previous->whole, &to->whole);
	} else if (method == BY_JUMP) {
		void *sp = switch_and_jump(to->sp);

		previous->sp = sp;
	} else if (method == BY_CALL && fresh) {
		switch_and_call(&previous->sp, fresh + STACK_SIZE, begin);
	} else if (method != BY_LONGJMP) {
		switch_and_return(&previous->sp, to->sp);
	} else if (!_setjmp(previous->landing)) {
		if (fresh)
			setcontext(&to->whole);
		_longjmp(to->landing, 1);
	}
}

static void work_and_yield(void)
{
	struct context *caller = previous;

	for (;;) {
		work();
		switch_to(caller);
	}
}

static void resume_twice(void)
{
	switch_to(first);
	work();
	switch_to(first);
}

static void resume_in_own_frame(void)
{
	STACK(own);

	create(first, own, work_and_yield);
	resume_twice();
}

static void run_with_coroutine(char *stack)
{
	create(first, stack, work_and_yield);
	run_job(resume_twice);
	no_job();
}

static void yield(void)
{
	switch_to(home);
}

static void job_that_yields(void)
{
	run_job(yield);
	yield();
}

static void job_that_resumes(void)
{
	run_job(resume_twice);
	yield();
}

/* The second begins while the first is open, and outlasts it. */
static void overlap(char *one, char *other)
{
	create(first, one, job_that_yields);
	create(second, other, job_that_yields);
	switch_to(first);
	switch_to(second);
	switch_to(first);
	work();
	switch_to(second);
	no_job();
}

static void switches(void)
{
	static STACK(low);
	static STACK(beside);
	STACK(in_caller);

	for (method = 0; method < METHODS; method++) {
		run_with_coroutine(low);
		overlap(low, beside);
		for (int i = 0; i < 2; i++) {
			create(first, i ? low : beside, work_and_yield);
			create(second, i ? beside : low, job_that_resumes);
			switch_to(second);
			no_job();
		}
		/* There, a longjmp would be just what it seems. */
		if (method == BY_LONGJMP)
			continue;
		run_with_coroutine(in_caller);
		overlap(in_caller, low);
		run_job(resume_in_own_frame);
		no_job();
	}
}

NAMED static void leap(void)
{
	_longjmp(escape, 1);
}

static void leap_past_setjmp(void)
{
	if (!_setjmp(inner))
		leap();
}

static void leap_twice(void)
{
	if (!_setjmp(inner))
		_longjmp(inner, 1);
	work();
	_longjmp(escape, 1);
}

static void leap_from_coroutine(void)
{
	static STACK(low);

	create(first, low, leap);
	switch_to(first);
}

static void on_signal(int number)
{
	work();
	if (number == SIGUSR2)
		leap();
}

static void take_signal(void)
{
	raise(SIGUSR1);
}

static void leap_from_handler(void)
{
	raise(SIGUSR2);
}

static void set_context(void)
{
	setcontext(&second->whole);
}

NAMED static void catch_job(void (*body)(void))
{
	if (!_setjmp(escape))
		run_job(body);
	current = home;
	no_job();
}

static void unwinding(void)
{
	static STACK(low);
	static volatile bool is_back;
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_NODEFER };
	STACK(in_caller);

	catch_job(leap);
	catch_job(leap_past_setjmp);
	catch_job(leap_twice);
	catch_job(leap_from_coroutine);
	getcontext(&second->whole);
	if (!is_back) {
		is_back = true;
		run_job(set_context);
	}
	no_job();
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	for (int i = 0; i < 4; i++) {
		stack_t stack = { i & 1 ? low : in_caller, i & 2 ? (int)AUTODISARM : 0,
				  STACK_SIZE };

		CHECK(!sigaltstack(&stack, NULL));
		catch_job(take_signal);
		catch_job(leap_from_handler);
	}
}

static sem_t handed_over;

static void *take_over(void *unused)
{
	sem_wait(&handed_over);
	watched = 1;
	switch_to(first);
	no_job();
	return unused;
}

/* The job ends in another thread than it began in. */
static void migration(void)
{
	static STACK(low);
	pthread_t other;

	for (method = 0; method < BY_LONGJMP; method++) {
		CHECK(!pthread_create(&other, NULL, take_over, NULL));
		create(first, low, job_that_yields);
		switch_to(first);
		sem_post(&handed_over);
		pthread_join(other, NULL);
		no_job();
	}
}

__attribute__((destructor)) static void report(void)
{
	printf("%ld", triples);
	for (int i = 0; i < jobs; i++)
		printf(" %ld", results[i]);
	puts("");
}

SCENARIOS(SCENARIO(switches), SCENARIO(unwinding), SCENARIO(migration))
