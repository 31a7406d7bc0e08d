// SPDX-License-Identifier: MIT
// build: -fno-builtin -fno-ipa-icf
/* Ways out of the program's own code, and back in. */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "assembly.h"
#include "check.h"

char from[20000], to[20000];
static jmp_buf escape;
static int depth;

NAMED static void landed(void)
{
	__asm__ volatile("");
}

NAMED static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

static int compare_and_sort(const void *left, const void *right);

NAMED static void sort_again(void) /* NOLINT(misc-no-recursion) */
{
	int pair[] = { 2, 1 };

	qsort(pair, 2, sizeof(*pair), ++depth < 3 ? compare_and_sort : compare);
	CHECK(pair[0] == 1);
	landed();
}

NAMED static int compare_and_sort(const void *left,
				  const void *right) /* NOLINT(misc-no-recursion) */
{
	sort_again();
	return compare(left, right);
}

NAMED static int compare_and_leap(const void *left, const void *right)
{
	longjmp(escape, left != right);
}

NAMED static void on_signal(int signal)
{
	depth = signal;
}

NAMED static size_t tail_call(const char *text)
{
	return strlen(text);
}

NAMED static void callbacks(void)
{
	int numbers[] = { 3, 1, 2 };

	qsort(numbers, 3, sizeof(*numbers), compare);
	sort_again();
	if (!setjmp(escape))
		qsort(numbers, 3, sizeof(*numbers), compare_and_leap);
	landed();
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	CHECK(tail_call("four") == 4 && depth == SIGUSR1);
}

NAMED static void copies(void)
{
	int fd = open("/proc/self/comm", O_RDONLY);

	strcpy(from, "short"); /* NOLINT(clang-analyzer-security.insecureAPI.strcpy) */
	memcpy(to, from, 6);
	landed();
	memset(from, 0x5a, sizeof(from));
	memcpy(to, from, sizeof(to));
	CHECK(read(fd, to + 100, 6) == 6);
	landed();
}

NAMED static void library_calls(void)
{
	size_t (*volatile by_pointer)(const char *) = strlen;
	char long_text[400];

	memset(long_text, 0, sizeof(long_text));
	for (int i = 0; i < 2; i++) {
		CHECK(strcmp("left", "right") < 0);
		close(socket(AF_UNIX, SOCK_STREAM, 0));
	}
	CHECK(by_pointer("pointer") == 7 && !strncmp("prefix-a", "prefix-b", 6));
	memset(long_text, 'x', sizeof(long_text) - 1);
	CHECK(!getenv(long_text) && !getenv("\033[31m\xff"));
}

/* Each signal comes at another point of the loop. */
NAMED static void interrupted(void)
{
	const char *volatile text = "four";

	signal(SIGALRM, on_signal);
	ualarm(5000, 5000);
	for (int i = 0; i < 1000; i++)
		CHECK(strlen(text) == 4);
	pause();
	ualarm(0, 0);
}

NAMED static void unpacks(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	write_function(page, page, 42);
	CHECK(!mprotect(page, 1, PROT_READ | PROT_EXEC));
	for (int i = 0; i < 2; i++)
		CHECK(((int (*)(void))page)() == 42);
}

SCENARIOS(SCENARIO(callbacks), SCENARIO(copies), SCENARIO(library_calls), SCENARIO(unpacks),
	  SCENARIO(interrupted))
