// SPDX-License-Identifier: MIT
/* Code that comes, goes and moves. The commands are words on the standard input. */
#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

#define LARGEST_PAGE 0x10000
#ifdef __clang__
#define noipa noinline
#endif
#define OWN_PAGES(name) __attribute__((noipa, aligned(LARGEST_PAGE), section("moving." #name)))

static void *library, *function, *blocker;
static int calls;

OWN_PAGES(1) int triple(int n)
{
	return 3 * n;
}

/* It begins otherwise than triple() does. */
OWN_PAGES(2) int seven(void)
{
	return 7;
}

static void *map(void *at, int flags)
{
	void *page = mmap(at, getpagesize(), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	CHECK(page != MAP_FAILED);
	return page;
}

static char *copy_code(char *to, const void *from)
{
	memcpy(to, from, getpagesize());
	__builtin___clear_cache(to, to + getpagesize());
	CHECK(!mprotect(to, getpagesize(), PROT_READ | PROT_EXEC));
	return to;
}

static void move_over_triple(const void *code)
{
	CHECK(mremap(copy_code(map(NULL, 0), code), getpagesize(), getpagesize(),
		     MREMAP_MAYMOVE | MREMAP_FIXED, triple) == triple);
}

static void load(void)
{
	char path[256], name[256];

	CHECK(scanf("%255s %255s", path, name) == 2);
	CHECK((library = dlopen(path, RTLD_LAZY)) && (function = dlsym(library, name)));
	printf("%p %d\n", function, ((int (*)(int))function)(++calls));
}

int main(void)
{
	char word[16];

	setvbuf(stdout, NULL, _IOLBF, 0);
	while (scanf("%15s", word) == 1) {
		if (!strcmp(word, "load")) {
			load();
		} else if (!strcmp(word, "unload")) {
			CHECK(!dlclose(library));
		} else if (!strcmp(word, "block")) {
			blocker = map((void *)((uintptr_t)function & -getpagesize()), MAP_FIXED);
		} else if (!strcmp(word, "unblock")) {
			CHECK(!munmap(blocker, getpagesize()));
		} else if (!strcmp(word, "triple")) {
			printf("%d\n", triple(++calls));
		} else if (!strcmp(word, "move")) {
			move_over_triple(triple);
		} else if (!strcmp(word, "refill")) {
			const char *saved = copy_code(map(NULL, 0), triple);

			copy_code(map(triple, MAP_FIXED), saved);
		} else {
			CHECK(!strcmp(word, "replace"));
			move_over_triple(seven);
		}
	}
	return 0;
}
