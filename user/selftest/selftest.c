// SPDX-License-Identifier: MIT
#include "selftest/selftest.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/directory.h"
#include "util/version.h"
#include "selftest/checks.h"
#include "selftest/kernel_log.h"
#include "selftest/fixtures.h"
#include "selftest/ktap.h"

#define QUOTED(text) #text
#define TEXT_OF(number) QUOTED(number)

const char *const selftest_engine_names[SELFTEST_ENGINES] = { "step", "fast", "syscalls" };

enum recording {
	TOUR,
	TRIGGER,
	WATCH,
	ATTACH
};

/* Those of one recording are together. */
static const struct test {
	const char *name;
	bool (*check)(const struct test_run *run);
	enum recording recording;
	bool needs_instructions;
} tests[] = {
	{ "recording", check_recording, TOUR, false }, { "pcs", check_pcs, TOUR, true },
	{ "registers", check_registers, TOUR, true },  { "memory", check_memory, TOUR, true },
	{ "system_calls", check_calls, TOUR, false },  { "signal", check_signal, TOUR, true },
	{ "fault", check_fault, TOUR, true },	       { "threads", check_threads, TOUR, true },
	{ "child", check_child, TOUR, true },	       { "trigger", check_trigger, TRIGGER, true },
	{ "watch", check_watch, WATCH, true },	       { "attach", check_attach, ATTACH, true },
};

struct suite {
	const struct selftest_options *options;
	const char *directory;
	enum selftest_engine engine;
	const char *skip_reason; /* for skipping what is left */
};

static bool applies(const struct suite *suite, const struct test *test)
{
	return suite->engine != SELFTEST_SYSCALLS || !test->needs_instructions;
}

static void record(struct test_run *run, enum recording recording)
{
	char *place = NULL, *option = NULL;

	switch (recording) {
	case TOUR:
		run->program = "tour";
		break;
	case TRIGGER:
		place = test_run_location(routine_walk);
		run->program = "walks";
		run->options[0] = option = xasprintf("--start=%s", place);
		run->options[1] = "--skip-hits=1";
		break;
	case WATCH:
		place = test_run_location(&fixture_data.watched[2]);
		run->program = "walks";
		run->options[0] = option = xasprintf("--watch=%s/8", place);
		break;
	case ATTACH:
		run->program = "spin";
		run->attaches = true;
		run->options[0] = "--max-insns=" TEXT_OF(ATTACHED_INSTRUCTIONS);
		break;
	}
	test_run_run(run);
	free(option);
	free(place);
}

/* Makes the recording of @first, and runs its tests. Returns the test after them. */
static const struct test *run_recording(struct suite *suite, const struct test *first)
{
	const char *engine = selftest_engine_names[suite->engine];
	char *path = xasprintf("%s/%s-%s.bin", suite->directory, engine, first->name);
	struct test_run run = { .engine = engine,
				.path = path,
				.timeout_ms = suite->options->timeout_ms };
	const struct test *test;

	if (test_run_ending)
		suite->skip_reason = test_run_ending == SIGALRM ?
					     "an earlier recording did not end" :
					     "interrupted";
	if (!suite->skip_reason && applies(suite, first))
		record(&run, first->recording);
	for (test = first; test < tests + ARRAY_SIZE(tests) && test->recording == first->recording;
	     test++) {
		if (!applies(suite, test))
			continue;
		if (suite->skip_reason)
			ktap_skip(test->name, suite->skip_reason);
		else
			ktap_result(test->name, run.has_parsed && test->check(&run));
		if (!suite->skip_reason && !run.has_parsed && test->recording == TOUR)
			suite->skip_reason = "the first recording failed";
	}
	if (run.has_parsed)
		parsed_trace_free(&run.parsed);
	free(path);
	return test;
}

static const char *why_absent(enum selftest_engine engine)
{
	if (engine == SELFTEST_FAST && !arch_native()->has_fast_engine)
		return "this architecture has no fast engine";
	if (engine == SELFTEST_SYSCALLS && syscall(SYS_bpf, -1, NULL, 0) && errno == ENOSYS)
		return "the kernel lacks CONFIG_BPF_SYSCALL";
	return NULL;
}

static void run_engine(struct suite suite)
{
	const char *name = selftest_engine_names[suite.engine], *absence = why_absent(suite.engine);
	const struct test *test;
	size_t count = 0;

	if (absence && suite.options->engines) {
		ktap_result(name, ktap_note("%s", absence));
		return;
	}
	if (absence) {
		ktap_skip(name, absence);
		return;
	}
	for (test = tests; test < tests + ARRAY_SIZE(tests); test++)
		count += applies(&suite, test);
	ktap_begin(name, count);
	for (test = tests; test < tests + ARRAY_SIZE(tests);)
		test = run_recording(&suite, test);
	ktap_end(name);
}

/* Returns NULL, or a message that the caller frees. */
static char *prepare(char *directory)
{
	if (!arch_native())
		return xstrdup("tiptoe records on arm64 and x86-64 only");
	if (geteuid())
		return xstrdup(
			"recording needs root: use sudo, or test a guest with 'tiptoe vm -- tiptoe selftest'");
	if (!mkdtemp(directory))
		return xasprintf("cannot create %s: %m; TMPDIR names another place", directory);
	return NULL;
}

static void conclude(const char *directory)
{
	struct ktap_totals totals = ktap_totals();

	ktap_note("%u passed, %u failed, %u skipped", totals.passed, totals.failed, totals.skipped);
	if (!totals.failed || (test_run_ending && test_run_ending != SIGALRM)) {
		directory_empty(directory);
		rmdir(directory);
		return;
	}
	if (rmdir(directory))
		ktap_note("the traces are kept in %s", directory);
	ktap_note("'tiptoe doctor' says what this machine lacks");
}

bool selftest_run(const struct selftest_options *options)
{
	unsigned int engines = options->engines ?: (1U << SELFTEST_ENGINES) - 1;
	char *directory = xasprintf("%s/tiptoe-selftest.XXXXXX", directory_for_temporaries());
	struct utsname system;
	char *obstacle;
	int log;

	setlinebuf(stdout);
	test_run_take_signals();
	obstacle = prepare(directory);
	if (obstacle) {
		ktap_begin(NULL, 1);
		ktap_result("start", ktap_note("%s", obstacle));
		free(obstacle);
		free(directory);
		return false;
	}
	ktap_begin(NULL, __builtin_popcount(engines) + 1);
	uname(&system);
	ktap_note("tiptoe " TIPTOE_VERSION " on %s %s, with pages of %dK", system.machine,
		  system.release, getpagesize() >> 10);
	log = kernel_log_open();
	for (enum selftest_engine engine = 0; engine < SELFTEST_ENGINES; engine++)
		if (engines >> engine & 1)
			run_engine((struct suite){ options, directory, engine, NULL });
	kernel_log_check(log);
	conclude(directory);
	free(directory);
	return !ktap_totals().failed && !test_run_ending;
}
