// SPDX-License-Identifier: MIT
// build: -static
/* Does what could lead a tracer astray. Some scenarios take numbers after their name. */
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "routines.h"
#include "tests/include/random.h"

#define SPAN 0x10000UL /* whole pages, of any size */
#define TOP_BYTE (0xffULL << 56)
#define CASES_PER_CHILD 100
#define STORMS 4

static char **words;

/* glibc passes constructors the arguments of main(). */
__attribute__((constructor)) static void keep_arguments(int argc, char **argv)
{
	words = argv + (argc > 2 ? 2 : argc);
}

static uint64_t number(int index)
{
	return strtoull(words[index], NULL, 0);
}

static void *map_at(void *at, int protection, int fd)
{
	CHECK(mmap(at, SPAN, protection,
		   MAP_FIXED | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), fd, 0) == at);
	return at;
}

/* These return whether they reached the memory, unless they fault. */

static NAMED bool load(void *at)
{
	*(volatile uint64_t *)at;
	return true;
}

static bool copy(void *at)
{
	static volatile size_t size = 64;
	static char to[64];

	memcpy(to, at, size);
	__asm__ volatile("" : : "r"(to) : "memory");
	return true;
}

static bool store(void *at)
{
	*(volatile uint64_t *)at = 0;
	return true;
}

static bool add(void *at)
{
	__atomic_fetch_add((uint64_t *)at, 0, __ATOMIC_SEQ_CST);
	return true;
}

static bool compare(void *at)
{
	__sync_val_compare_and_swap((uint64_t *)at, 1, 0);
	return true;
}

static NAMED bool pass_as_path(void *at)
{
	return !access(at, F_OK) || errno != EFAULT;
}

static bool pass_as_buffer(void *at)
{
	return syscall(SYS_getrandom, at, 32, 0) > 0;
}

static bool jump(void *at)
{
	return ((int (*)(void))at)() == 1;
}

static bool (*const uses[])(void *) = { load, copy,  pass_as_path,   compare,
					add,  store, pass_as_buffer, jump };
#define USES (sizeof(uses) / sizeof(uses[0]))

static bool reaches(size_t use, void *at)
{
	return !sigsetjmp(after_fault, false) && uses[use](at);
}

/* ADDRESS. Its top byte may be ignored, so others are tried there too. */
static void kernel_operands(void)
{
	uint64_t bare = number(0) & ~TOP_BYTE;

	for (size_t use = 0; use < USES; use++) {
		CHECK(!reaches(use, (void *)(bare | TOP_BYTE)) && !reaches(use, (void *)bare) &&
		      !reaches(use, (void *)(bare | 0x5aULL << 56)));
		__builtin_prefetch((void *)(bare | TOP_BYTE));
	}
}

/* WORD. Shows what a trace would hold if the kernel's could be read. */
static void own_operand(void)
{
	load(&(uint64_t){ number(0) });
}

static atomic_bool finished;
static atomic_uint pulls;
static int code_file, empty_file;

static void *pull_away(void *unused)
{
	for (unsigned int turn = 0; !finished; turn = ++pulls) {
		char *at = turn / 2 % 2 ? CODE : DATA;

		if (turn % 2 && at == CODE)
			map_at(CODE, PROT_READ | PROT_EXEC, code_file);
		else if (turn % 2)
			map_at(DATA, PROT_READ | PROT_WRITE, -1);
		else if (turn / 4 % 4 == 0)
			CHECK(!munmap(at, SPAN));
		else if (turn / 4 % 4 == 1)
			CHECK(!mprotect(at, SPAN, PROT_NONE));
		else if (turn / 4 % 4 == 2)
			CHECK(!madvise(at, SPAN, MADV_DONTNEED));
		else
			map_at(at, PROT_READ | PROT_WRITE | PROT_EXEC, empty_file);
	}
	return unused;
}

/* ROUNDS. Goes on until it has both reached and missed its memory that often. */
static void mappings_pulled_away(void)
{
	uint64_t outcomes[2] = {}, rounds = number(0);
	pthread_t puller;

	code_file = memfd_create("code", 0);
	empty_file = memfd_create("empty", 0);
	CHECK(!ftruncate(code_file, SPAN));
	write_function(map_at(DATA, PROT_READ | PROT_WRITE, code_file),
		       map_at(CODE, PROT_READ | PROT_EXEC, code_file), 1);
	map_at(DATA, PROT_READ | PROT_WRITE, -1);
	signal(SIGILL, SIG_DFL);
	CHECK(!pthread_create(&puller, NULL, pull_away, NULL));
	while (outcomes[false] < rounds || outcomes[true] < rounds || pulls < rounds)
		for (size_t use = 0; use < USES; use++)
			outcomes[reaches(use, uses[use] == jump ? CODE : DATA + SPAN / 2 - 16)]++;
	finished = true;
	CHECK(!pthread_join(puller, NULL));
}

static uint64_t kernel_address;
static atomic_uint *cases;
static unsigned int last_case;

static uint64_t draw(void)
{
	return random64() >> 32;
}

/* Whatever the last case did to the registers, even the thread pointer, this needs none of them. */
static void next_case(int signal, siginfo_t *info, void *context)
{
	const uint64_t operands[] = { kernel_address, (uint64_t)DATA + SPAN / 2,
				      (uint64_t)DATA + SPAN - 8, 0 };
	uint64_t choices = draw() << 32 | draw();

	(void)signal, (void)info;
	if (*cases >= last_case)
		syscall(SYS_exit, 0);
	++*cases;
	for (int i = 0; i < FRAME_REGISTERS; i++, choices >>= 2)
		FRAME_REGISTER(context, i) = operands[choices & 3];
	FRAME_SP(context) = operands[draw() % 8 > 0];
	FRAME_PC(context) = (uint64_t)CODE + draw() % SPAN / 4 * 4;
}

/* The timer ends loops, and seccomp leaves the noise no call that matters. */
static void run_noise(void)
{
	static const int signals[] = { SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV, SIGPROF };
	static char stack[1 << 17];
	struct sigaction action = { .sa_sigaction = next_case,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };

	last_case = *cases + CASES_PER_CHILD;
	random_state += *cases;
	sigfillset(&action.sa_mask);
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	for (size_t i = 0; i < sizeof(signals) / sizeof(signals[0]); i++)
		CHECK(!sigaction(signals[i], &action, NULL));
	CHECK(!setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 300000 }, { 0, 300000 } }, NULL));
	closefrom(0);
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	__builtin_trap();
}

/* ADDRESS SEED CASES, with the noise as standard input. A child that it kills is replaced. */
static void random_code(void)
{
	kernel_address = number(0);
	random_state = number(1);
	cases = mmap(NULL, SPAN, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(mmap(CODE, SPAN, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, 0, 0) == CODE);
	map_at(DATA, PROT_READ | PROT_WRITE, -1);
	while (*cases < number(2)) {
		unsigned int before = *cases;

		if (!fork())
			run_noise();
		CHECK(wait(NULL) > 0 && *cases > before);
	}
}

/* Half of the children are killed at birth, and the others fork again. None is waited for yet. */
static void *storm(void *count)
{
	for (uintptr_t i = 0; i < (uintptr_t)count; i++) {
		pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

		if (!child && i % 2)
			for (;;)
				pause();
		if (!child)
			_exit(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) < 0 ? 1 : 7);
		CHECK(child > 0 && (i % 2 == 0 || !kill(child, SIGKILL)));
	}
	return NULL;
}

/* An even COUNT for each of the threads that fork at once. */
static void fork_storm(void)
{
	uint64_t count = number(0), killed = 0, exited = 0;
	pthread_t threads[STORMS];
	int status;

	CHECK(!prctl(PR_SET_CHILD_SUBREAPER, 1));
	for (int i = 0; i < STORMS; i++)
		CHECK(!pthread_create(&threads[i], NULL, storm, (void *)count));
	for (int i = 0; i < STORMS; i++)
		CHECK(!pthread_join(threads[i], NULL));
	while (wait(&status) > 0) {
		killed += status == SIGKILL;
		exited += status == 7 << 8;
	}
	printf("%" PRIu64 " killed, %" PRIu64 " exited\n", killed, exited);
}

SCENARIOS(SCENARIO(kernel_operands), SCENARIO(own_operand), SCENARIO(mappings_pulled_away),
	  SCENARIO(random_code), SCENARIO(fork_storm))
