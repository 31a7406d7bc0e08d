// SPDX-License-Identifier: MIT
/*
 * Each case warms a function on memory that it may use, takes the right away, and runs it again. It
 * prints the signal that came, its code, and whether the memory has changed.
 */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "check.h"

#define PAGE 4096L
#define KERNEL_TEXT 0xffffffff81000000UL

static sigjmp_buf escape;
static int fault, fault_code;
static char *pages;

static void on_fault(int number, siginfo_t *info, void *context)
{
	(void)context;
	asm volatile("add $-128, %rsp; pushf; btrl $18, (%rsp); popf; sub $-128, %rsp");
	fault = number;
	fault_code = info->si_code;
	siglongjmp(escape, 1);
}

// NOLINTBEGIN(bugprone-macro-parentheses): asm takes a bare string.
#define ROUTINE(name, text)                                                                \
	static void name(char *place)                                                      \
	{                                                                                  \
		asm volatile(text : "+D"(place) : : "rax", "rcx", "xmm0", "cc", "memory"); \
	}
// NOLINTEND(bugprone-macro-parentheses)
ROUTINE(load, "mov (%0), %%rax")
ROUTINE(store, "movq $-1, (%0)")
ROUTINE(add, "addq $1, (%0)")
ROUTINE(locked_add, "lock addq $1, (%0)")
ROUTINE(failed_swap, "mov $77, %%eax; lock cmpxchg %%rcx, (%0)")
ROUTINE(store_pair, "pcmpeqb %%xmm0, %%xmm0; movups %%xmm0, (%0)")
ROUTINE(store_aligned_pair, "pcmpeqb %%xmm0, %%xmm0; movaps %%xmm0, (%0)")
ROUTINE(fill, "mov $200, %%ecx; mov $1, %%al; rep stosb")
ROUTINE(checked_load, "add $-128, %%rsp; pushf; btsl $18, (%%rsp); popf; nop; mov (%0), %%rax\n"
		      "pushf; btrl $18, (%%rsp); popf; sub $-128, %%rsp")

static void call(char *place)
{
	((void (*)(void))place)();
}

static void protect(int rights, int key)
{
	CHECK(!(key ? pkey_mprotect(pages + PAGE, PAGE, rights, key) :
		      mprotect(pages + PAGE, PAGE, rights)));
}

/* The second of two pages loses its rights. A key loses them without a system call. */
static void try(const char *name, void (*routine)(char *), char *place, int rights, int key,
		int denied)
{
	size_t changed;

	protect(PROT_READ | PROT_WRITE | PROT_EXEC, key);
	pages[PAGE] = (char)0xc3;
	routine(pages + PAGE);
	memset(pages, 0xc3, 2 * PAGE);
	fault = fault_code = 0;
	if (!sigsetjmp(escape, 1)) {
		if (key)
			pkey_set(key, denied);
		else
			protect(rights, 0);
		routine(place);
	}
	if (key)
		pkey_set(key, 0);
	protect(PROT_READ | PROT_WRITE, 0);
	changed = 0;
	for (long i = 0; i < 2 * PAGE; i += 8)
		changed += *(const long *)(pages + i) != (long)0xc3c3c3c3c3c3c3c3;
	printf("%s: signal %d, code %d, %zu words changed\n", name, fault, fault_code, changed);
}

/* At this distance, a replay keeps both in one place. */
static void compare_far_apart(void)
{
	static char bytes[(1 << 18) + 4] = "ab";
	char *first = bytes, *second = bytes + (1 << 18);
	long left = 3;

	memcpy(second, "ac", 3);
	asm volatile("repe cmpsb" : "+S"(first), "+D"(second), "+c"(left) : : "cc", "memory");
	printf("compare: %ld left\n", left);
}

int main(void)
{
	const struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	const int key = pkey_alloc(0, 0), all = PROT_READ | PROT_WRITE;
	char *second;

	pages = mmap(NULL, 2 * PAGE, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(pages != MAP_FAILED && !sigaction(SIGSEGV, &action, NULL) &&
	      !sigaction(SIGBUS, &action, NULL));
	second = pages + PAGE;
	try("load", load, second, PROT_NONE, 0, 0);
	try("load across", load, second - 4, PROT_NONE, 0, 0);
	try("kernel", load, (char *)KERNEL_TEXT, all, 0, 0);
	try("not canonical", load, second + (1UL << 62), all, 0, 0);
	try("store", store, second, PROT_READ, 0, 0);
	try("store across", store, second - 4, PROT_READ, 0, 0);
	try("add", add, second, PROT_READ, 0, 0);
	try("locked add", locked_add, second, PROT_READ, 0, 0);
	try("failed swap", failed_swap, second, PROT_READ, 0, 0);
	try("pair", store_aligned_pair, second, PROT_READ, 0, 0);
	try("misaligned pair", store_aligned_pair, second + 8, all, 0, 0);
	try("pair across", store_pair, second - 8, PROT_READ, 0, 0);
	try("fill across", fill, second - 96, PROT_READ, 0, 0);
	try("call", call, second, all, 0, 0);
	try("alignment check", checked_load, second + 1, all, 0, 0);
	compare_far_apart();
	if (key < 0)
		return 0;
	try("key against loads", load, second, all, key, PKEY_DISABLE_ACCESS);
	try("key against stores", store, second, all, key, PKEY_DISABLE_WRITE);
	try("key against locked adds", locked_add, second, all, key, PKEY_DISABLE_WRITE);
	try("key against code", call, second, all, key, PKEY_DISABLE_ACCESS);
	return 0;
}
