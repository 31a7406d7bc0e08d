// SPDX-License-Identifier: MIT
#include "selftest/selftest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <syslog.h>
#include <unistd.h>

#include "selftest/checks.h"
#include "selftest/fixtures.h"
#include "selftest/ktap.h"
#include "util/alloc.h"
#include "util/directory.h"
#include "util/kernel_trouble.h"
#include "util/version.h"

#define QUOTED(text) #text
#define TEXT_OF(number) QUOTED(number)
#define LOG_PATH "/dev/kmsg"
#define LOG_TEST "kernel_log"
#define MODULE_PREFIX "tiptoe: "
#define MAX_RECORD 8192
#define MAX_SHOWN_LINES 100

const char *const selftest_engine_names[SELFTEST_ENGINES] = { "step", "fast", "syscalls" };

struct suite {
	const struct selftest_options *options;
	const char *directory;
	enum selftest_engine engine;
	const char *skip_reason; /* for skipping what is left */
};

static bool applies(const struct suite *suite, const struct selftest_check *test)
{
	return suite->engine != SELFTEST_SYSCALLS || !test->needs_instructions;
}

static void record(struct test_run *run, enum check_recording recording)
{
	char *location = NULL, *option = NULL;

	switch (recording) {
	case TOUR:
		run->program = "tour";
		break;
	case TRIGGER:
		location = test_run_location(routine_walk);
		run->program = "walks";
		run->options[0] = option = xasprintf("--start=%s", location);
		run->options[1] = "--skip-hits=1";
		break;
	case WATCH:
		location = test_run_location(&fixture_data.watched[2]);
		run->program = "walks";
		run->options[0] = option = xasprintf("--watch=%s/8", location);
		break;
	case ATTACH:
		run->program = "spin";
		run->attaches = true;
		run->options[0] = "--max-insns=" TEXT_OF(ATTACHED_INSTRUCTIONS);
		break;
	}
	test_run_run(run);
	free(option);
	free(location);
}

/* Makes the recording of @first, and runs its tests. Returns the test after them. */
static const struct selftest_check *run_recording(struct suite *suite,
						  const struct selftest_check *first)
{
	const char *engine = selftest_engine_names[suite->engine];
	char *path = xasprintf("%s/%s-%s.bin", suite->directory, engine, first->name);
	struct test_run run = { .engine = engine,
				.path = path,
				.timeout_ms = suite->options->timeout_ms };
	const struct selftest_check *test;

	if (test_run_ending)
		suite->skip_reason = test_run_ending == SIGALRM ?
					     "an earlier recording did not end" :
					     "interrupted";
	if (!suite->skip_reason && applies(suite, first))
		record(&run, first->recording);
	for (test = first; test->name && test->recording == first->recording; test++) {
		if (!applies(suite, test))
			continue;
		if (suite->skip_reason)
			ktap_skip(test->name, suite->skip_reason);
		else
			ktap_result(test->name, run.has_parsed && test->passes(&run));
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
	if (engine == SELFTEST_SYSCALLS && syscall(SYS_bpf, -1, NULL, 0) && errno == ENOSYS)
		return "the kernel lacks CONFIG_BPF_SYSCALL";
	return NULL;
}

static void run_engine(struct suite suite)
{
	const char *name = selftest_engine_names[suite.engine], *absence = why_absent(suite.engine);
	const struct selftest_check *test;
	size_t count = 0;

	if (absence && suite.options->engines) {
		ktap_result(name, ktap_note("%s", absence));
		return;
	}
	if (absence) {
		ktap_skip(name, absence);
		return;
	}
	for (test = selftest_checks; test->name; test++)
		count += applies(&suite, test);
	ktap_begin(name, count);
	for (test = selftest_checks; test->name;)
		test = run_recording(&suite, test);
	ktap_end(name);
}

/* Returns a descriptor that is at the log's end, or a negative errno. */
static int kernel_log_open(void)
{
	int log = open(LOG_PATH, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (log < 0)
		return -errno;
	lseek(log, 0, SEEK_END);
	return log;
}

static bool is_trouble(long priority, const char *text)
{
	/* What programs write to the log has another facility. */
	if ((priority & LOG_FACMASK) != LOG_KERN)
		return false;
	return kernel_is_trouble(text) ||
	       (priority <= LOG_ERR && !strncmp(text, MODULE_PREFIX, strlen(MODULE_PREFIX)));
}

/* Gives a KTAP result for what has been logged since, and closes @log. */
static void kernel_log_check(int log)
{
	char record[MAX_RECORD + 1];
	unsigned int shown = 0;
	bool is_whole = true;
	ssize_t size;

	if (log < 0) {
		char *reason = xasprintf("cannot read " LOG_PATH ": %s", strerror(-log));

		ktap_skip(LOG_TEST, reason);
		free(reason);
		return;
	}
	/* A read gives "PRIORITY,...;TEXT\n" and more, or EPIPE if records were overwritten. */
	while (shown < MAX_SHOWN_LINES &&
	       ((size = read(log, record, MAX_RECORD)) > 0 || (size < 0 && errno == EPIPE))) {
		char *text;

		is_whole &= size > 0;
		record[size > 0 ? size : 0] = '\0';
		record[strcspn(record, "\n")] = '\0';
		text = strchr(record, ';');
		if (text && (shown || is_trouble(strtol(record, NULL, 10), text + 1))) {
			ktap_note("%s", text + 1);
			shown++;
		}
	}
	close(log);
	if (shown || is_whole)
		ktap_result(LOG_TEST, !shown);
	else
		ktap_skip(LOG_TEST, "the log overflowed; what is left of it is clean");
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
