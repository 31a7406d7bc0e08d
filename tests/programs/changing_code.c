// SPDX-License-Identifier: MIT
/* Different code at one address. Each scenario prints 1 and then 2. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "assembly.h"
#include "check.h"

#define PAGE 4096

static void run(void *code)
{
	printf("%d\n", ((int (*)(void))code)());
}

static void *map(int protection, int flags, int fd)
{
	void *page = mmap(NULL, PAGE, protection, flags, fd, 0);

	CHECK(page != MAP_FAILED);
	return page;
}

static void in_place(void)
{
	void *code = map(PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	for (int value = 1; value <= 2; value++) {
		write_function(code, code, value);
		run(code);
	}
}

static void write_then_execute(void)
{
	void *code = map(PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	for (int value = 1; value <= 2; value++) {
		CHECK(!mprotect(code, PAGE, PROT_READ | PROT_WRITE));
		write_function(code, code, value);
		CHECK(!mprotect(code, PAGE, PROT_READ | PROT_EXEC));
		run(code);
	}
}

static void second_mapping(void)
{
	int fd = memfd_create("code", 0);
	void *code, *writable;

	CHECK(!ftruncate(fd, PAGE));
	code = map(PROT_READ | PROT_EXEC, MAP_SHARED, fd);
	writable = map(PROT_READ | PROT_WRITE, MAP_SHARED, fd);
	for (int value = 1; value <= 2; value++) {
		write_function(writable, code, value);
		run(code);
	}
}

/* Each library is gone, from memory and from the disk, long before the daemon hears of it. */
static void replaced_library(void)
{
	static const char *const names[][2] = { { "/tmp/libone.so", "one" },
						{ "/tmp/libtwo.so", "two" } };
	void *addresses[2];

	for (int i = 0; i < 2; i++) {
		void *library = dlopen(names[i][0], RTLD_NOW);

		CHECK(library && (addresses[i] = dlsym(library, names[i][1])));
		run(addresses[i]);
		CHECK(!dlclose(library) && !unlink(names[i][0]));
	}
	CHECK(addresses[0] == addresses[1]);
}

SCENARIOS(SCENARIO(in_place), SCENARIO(write_then_execute), SCENARIO(second_mapping),
	  SCENARIO(replaced_library))
