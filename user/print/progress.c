// SPDX-License-Identifier: MIT
#include "print/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/job.h"

#define FIRST_DELAY (500 * NS_PER_MS)
#define INTERVAL (200 * NS_PER_MS)

static struct {
	bool is_wanted, shares_terminal, is_shown, output_flows;
	uint64_t due;
	int width;
} progress;

void progress_show(const char *activity, uint64_t done, uint64_t total)
{
	uint64_t now = clock_ns();

	if (!progress.due) {
		progress.is_wanted = isatty(STDERR_FILENO) || getenv(JOB_FOR_VIEWER);
		progress.shares_terminal = isatty(STDOUT_FILENO);
		progress.due = now + FIRST_DELAY;
	}
	if (!progress.is_wanted || now < progress.due)
		return;
	progress.due = now + INTERVAL;
	/* Lines that scroll by are progress enough. */
	if (progress.output_flows) {
		progress.output_flows = false;
		return;
	}
	progress_clear();
	fflush(stdout);
	if (total)
		progress.width = fprintf(stderr, "tiptoe: %s: %.0f%%\r", activity,
					 100.0 * (double)done / (double)total);
	else
		progress.width = fprintf(stderr, "tiptoe: %s\r", activity);
	progress.is_shown = true;
}

void progress_clear(void)
{
	if (!progress.is_shown)
		return;
	fprintf(stderr, "%*s\r", progress.width, "");
	progress.is_shown = false;
}

void progress_make_way(void)
{
	if (!progress.shares_terminal)
		return;
	progress.output_flows = true;
	progress_clear();
}
