// SPDX-License-Identifier: MIT
// build: -static
/* Stores to tagged, protected and absent memory, above all those that a tracer has to emulate. */
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "extensions.h"

#define KERNEL_ADDRESS ((void *)0xffff800008000000)
#define GOOD_TAG 3
#define BAD_TAG 5
#define TO_BAD_TAG "eor x4, x0, #6 << 56;"

ROUTINE(load, "ldr x0, [x0]");
ROUTINE(store, "str x1, [x0]");
ROUTINE(set_tag, "stg x0, [x0]");
ROUTINE(override_tag_checks, "msr tco, #1");
ROUTINE(add_blind, "stadd x1, [x0]");
ROUTINE(add_exclusive, "1: ldxr x2, [x0]; add x2, x2, x1; stxr w3, x2, [x0]; cbnz w3, 1b");
ROUTINE(add_across_branch, "1: ldxr x2, [x0]; add x2, x2, x1; adr x4, 2f; br x4; udf #0;"
			   "2: stxr w3, x2, [x0]; cbnz w3, 1b");
ROUTINE(stxr_after_new_tag,
	TO_BAD_TAG "1: ldxr x2, [x0]; stg x4, [x4]; stxr w3, x1, [x0]; cbnz w3, 1b");

static routine *adder = add_exclusive;

/* A second argument names another way to add. glibc passes constructors the arguments of main(). */
__attribute__((constructor)) static void choose_adder(int argc, char **argv)
{
	if (argc > 2 && strcmp(argv[2], "add_blind") == 0)
		adder = add_blind;
	if (argc > 2 && strcmp(argv[2], "add_across_branch") == 0)
		adder = add_across_branch;
}

static void add_five(void *at)
{
	attempt("add", adder, at, 5);
}

static void prepare_word(int more_protection)
{
	fresh_pages(DATA, PAGE, more_protection)[0] = 100;
}

static void prepare_tagged_word(unsigned long mode)
{
	CHECK(prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | mode, 0, 0, 0) == 0);
	prepare_word(PROT_MTE);
	ATTEMPT(set_tag, tagged(DATA, GOOD_TAG), 0);
}

static void top_byte(void)
{
	prepare_word(0);
	ATTEMPT(store, tagged(DATA, 0xa5), 77);
	ATTEMPT(load, DATA, 0);
}

static void memory_tags(void)
{
	prepare_tagged_word(PR_MTE_TCF_SYNC);
	attempt("match", store, tagged(DATA, GOOD_TAG), 77);
	attempt("mismatch", store, tagged(DATA, BAD_TAG), 88);
	ATTEMPT(load, tagged(DATA, GOOD_TAG), 0);
}

static void tag_changes_inside_the_pair(void)
{
	prepare_tagged_word(PR_MTE_TCF_SYNC);
	attempt("stxr", stxr_after_new_tag, tagged(DATA, GOOD_TAG), 88);
	ATTEMPT(load, tagged(DATA, BAD_TAG), 0);
}

static void ordinary(void)
{
	prepare_word(0);
	add_five(DATA);
	ATTEMPT(load, DATA, 0);
}

static void untouched(void)
{
	add_five(fresh_pages(DATA, PAGE, 0));
	ATTEMPT(load, DATA, 0);
}

static void ignored_tag(void)
{
	prepare_word(0);
	add_five(tagged(DATA, 0xa5));
	ATTEMPT(load, DATA, 0);
}

static void matching_tag(void)
{
	prepare_tagged_word(PR_MTE_TCF_SYNC);
	add_five(tagged(DATA, GOOD_TAG));
	ATTEMPT(load, tagged(DATA, GOOD_TAG), 0);
}

static void mismatched_tag(void)
{
	prepare_tagged_word(PR_MTE_TCF_SYNC);
	add_five(tagged(DATA, BAD_TAG));
	ATTEMPT(load, tagged(DATA, GOOD_TAG), 0);
}

static void overridden_mismatch(void)
{
	prepare_tagged_word(PR_MTE_TCF_SYNC);
	override_tag_checks(NULL, 0);
	add_five(tagged(DATA, BAD_TAG));
	ATTEMPT(load, tagged(DATA, GOOD_TAG), 0);
}

/* Where an asynchronous fault lands is a matter of timing, so it is kept pending and asked for. */
static void late_mismatch(void)
{
	volatile char *absent = fresh_pages(DATA + PAGE, PAGE, 0);
	siginfo_t info = {};
	sigset_t segv;

	sigemptyset(&segv);
	sigaddset(&segv, SIGSEGV);
	CHECK(sigprocmask(SIG_BLOCK, &segv, NULL) == 0);
	prepare_tagged_word(PR_MTE_TCF_ASYNC);
	adder(tagged(DATA, BAD_TAG), 5);
	/* If a system call were the first to notice the blocked fault, Linux would fail that call. */
	*absent = 1;
	ATTEMPT(load, tagged(DATA, GOOD_TAG), 0);
	sigtimedwait(&segv, &info, &(struct timespec){});
	printf("{\"name\":\"late_fault\",\"result\":%d}\n", info.si_code);
}

static void add_to_read_only(void *at)
{
	prepare_word(0);
	CHECK(mprotect(DATA, PAGE, PROT_READ) == 0);
	add_five(at);
	ATTEMPT(load, DATA, 0);
}

static void read_only(void)
{
	add_to_read_only(DATA);
}

static void tagged_read_only(void)
{
	add_to_read_only(tagged(DATA, 0xa5));
}

static void unprotect(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)context;
	CHECK(mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE) == 0);
}

/* As a garbage collector's write barrier does it. */
static void unprotected_by_handler(void)
{
	handle(SIGSEGV, unprotect);
	add_to_read_only(DATA);
}

static void misaligned(void)
{
	prepare_word(0);
	add_five(DATA + 12);
}

static void unmapped(void)
{
	add_five(DATA);
}

static void kernel(void)
{
	add_five(KERNEL_ADDRESS);
}

/* The child adds while the page is shared, and the parent when it has it to itself again. */
static void copy_on_write(void)
{
	int status;

	prepare_word(0);
	if (fork())
		CHECK(wait(&status) > 0 && status == 0);
	add_five(DATA);
	ATTEMPT(load, DATA, 0);
}

SCENARIOS(SCENARIO(top_byte), SCENARIO(memory_tags), SCENARIO(tag_changes_inside_the_pair),
	  SCENARIO(ordinary), SCENARIO(untouched), SCENARIO(ignored_tag), SCENARIO(matching_tag),
	  SCENARIO(mismatched_tag), SCENARIO(overridden_mismatch), SCENARIO(late_mismatch),
	  SCENARIO(read_only), SCENARIO(tagged_read_only), SCENARIO(unprotected_by_handler),
	  SCENARIO(misaligned), SCENARIO(unmapped), SCENARIO(kernel), SCENARIO(copy_on_write))
