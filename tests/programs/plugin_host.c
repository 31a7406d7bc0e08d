// SPDX-License-Identifier: MIT
/* Loads libplugin, whose path is in $PLUGIN, in several ways. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "assembly.h"
#include "check.h"

typedef int check_function(const char *key);

static check_function *_Atomic shared_check;

static void *load(void)
{
	void *plugin = dlopen(getenv("PLUGIN"), RTLD_LAZY);

	CHECK(plugin);
	return plugin;
}

static check_function *check_of(void *plugin)
{
	return (check_function *)dlsym(plugin, "plugin_check");
}

static void refuse_debuggers(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	CHECK(status);
	while (fgets(line, sizeof(line), status))
		CHECK(strncmp(line, "TracerPid:", 10) != 0 || !strtol(line + 10, NULL, 10));
	fclose(status);
	CHECK(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
}

static void guarded(void)
{
	refuse_debuggers();
	printf("%d\n", check_of(load())("wrong guess"));
}

/* Each load is likely to get the same address, and so is the code that runs between them. */
static void briefly(void)
{
	for (int i = 0; i < 3; i++) {
		void *plugin = load();
		check_function *check = check_of(plugin);
		void *page = (void *)((size_t)check & -(size_t)getpagesize());

		printf("%d\n", check("open sesame"));
		CHECK(!dlclose(plugin));
		CHECK(mmap(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == page);
		write_function(check, check, 0);
		check("");
		munmap(page, 1);
	}
}

static void *spin_then_check(void *unused)
{
	while (!shared_check)
		;
	CHECK(shared_check("open sesame"));
	return unused;
}

static void for_other_threads(void)
{
	pthread_t threads[2];

	for (int i = 0; i < 2; i++)
		CHECK(!pthread_create(&threads[i], NULL, spin_then_check, NULL));
	shared_check = check_of(load());
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

/* Says its waiting thread's id, and loads the library when a line comes. */
static void *say_id_then_check(void *unused)
{
	printf("%d\n", gettid());
	return spin_then_check(unused);
}

static void for_one_thread(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, say_id_then_check, NULL) && getchar() == '\n');
	shared_check = check_of(load());
	CHECK(!pthread_join(thread, NULL));
}

/* As Android's loader maps it: at $OFFSET in the archive. $ENTRY is plugin_idle's address. */
static void from_archive(void)
{
	int fd = open(getenv("PLUGIN") ?: "", O_RDONLY);
	long entry = strtol(getenv("ENTRY") ?: "", NULL, 0);
	char *code = mmap(NULL, entry + 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd,
			  strtol(getenv("OFFSET") ?: "", NULL, 0));

	CHECK(code != MAP_FAILED);
	((void (*)(void))(code + entry))();
}

/* The mprotect() fails at a hole, but only after it has made the library executable. */
static void before_a_hole(void)
{
	int fd = open(getenv("PLUGIN") ?: "", O_RDONLY);
	long entry = strtol(getenv("ENTRY") ?: "", NULL, 0), page = getpagesize();
	long size = (entry / page + 1) * page;
	char *code = mmap(NULL, size + page, PROT_READ, MAP_PRIVATE, fd, 0);

	CHECK(code != MAP_FAILED && !munmap(code + size, page));
	CHECK(mprotect(code, size + page, PROT_READ | PROT_EXEC) && errno == ENOMEM);
	((void (*)(void))(code + entry))();
}

static void never(void)
{
}

SCENARIOS(SCENARIO(guarded), SCENARIO(briefly), SCENARIO(for_other_threads),
	  SCENARIO(for_one_thread), SCENARIO(from_archive), SCENARIO(before_a_hole),
	  SCENARIO(never))
