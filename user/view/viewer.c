// SPDX-License-Identifier: MIT
#include "view/viewer.h"

#include <curses.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/exit_status.h"
#include "util/numbers.h"
#include "view/screen.h"

#define TICK_MS 100

static void set_progress(struct viewer *viewer, char *text)
{
	free(viewer->progress);
	viewer->progress = text;
}

/* From now on, the thread's trace serves. Modules belong to a trace, so all is read again. */
static void adopt_index(struct viewer *viewer)
{
	const struct trace *indexed = viewer->overview->trace;
	const struct qbdt_state earlier = viewer->earlier;
	struct cursor *cursor = cursor_open(indexed, 0);

	viewer->timeline = cursor ? timeline_open(indexed) : NULL;
	if (!viewer->timeline) {
		viewer->overview->is_indexed = false;
		cursor_close(cursor);
		return;
	}
	notes_free(&viewer->notes);
	cursor_close(viewer->cursor);
	trace_close(viewer->trace);
	viewer->trace = indexed;
	viewer->cursor = cursor;
	notes_read(&viewer->notes, indexed);
	timeline_report_problem(viewer->timeline);
	viewer->now.module = NULL;
	if (viewer->now.exists)
		view_go(viewer, viewer->now.n);
	viewer->earlier = earlier;
}

static bool has_index(struct viewer *viewer)
{
	if (!viewer->timeline && viewer->overview && viewer->overview->is_indexed)
		adopt_index(viewer);
	return viewer->timeline;
}

bool viewer_is_cancelled(const char *activity, uint64_t done, uint64_t total)
{
	static uint64_t due;
	int typed[64], count = 0;
	bool is_cancelled = false;

	if (clock_ns() < due)
		return false;
	due = clock_ns() + TICK_MS * NS_PER_MS;
	move(LINES - 1, 0);
	clrtoeol();
	screen_printf(LINES - 1, 0, COLS, 0, "%s: %d%%. Esc cancels.", activity,
		      (int)(100 * done / (total ?: 1)));
	/* Other keys were typed ahead, and wait their turn. */
	while (count < (int)ARRAY_SIZE(typed) && (typed[count] = screen_key(0)) != ERR)
		is_cancelled |= typed[count++] == KEY_ESCAPE;
	while (count-- && !is_cancelled)
		ungetch(typed[count]);
	if (is_cancelled)
		report_note("cancelled");
	return is_cancelled;
}

bool viewer_await_index(struct viewer *viewer)
{
	while (viewer->overview) {
		const bool is_done = viewer->overview->is_done;

		if (has_index(viewer))
			return true;
		if (is_done)
			report_error("that needs the index, which could not be built");
		if (is_done || viewer_is_cancelled("indexing", viewer->overview->percent, 100))
			break;
		napms(5);
	}
	return false;
}

/* Starting afresh is the way to be rid of the thread that indexes. */
_Noreturn void viewer_switch_to(struct viewer *viewer, const char *path)
{
	size_t count = 0;
	char **argv;

	while (viewer->passed_on[count])
		count++;
	argv = xcalloc(count + 6, sizeof(*argv));
	argv[0] = "tiptoe";
	argv[1] = "view";
	argv[2] = xasprintf("--among=%s", viewer->family);
	memcpy(mempcpy(argv + 3, viewer->passed_on, count * sizeof(*argv)),
	       (const char *[]){ "--", path }, 2 * sizeof(*argv));
	job_stop(&viewer->list.job);
	screen_end();
	unsetenv(JOB_FOR_VIEWER);
	execv("/proc/self/exe", argv);
	report_to(NULL, NULL);
	report_error("cannot start the viewer again: %m");
	exit(EXIT_TROUBLE);
}

static int open_trace(struct viewer *viewer, const struct trace_options *given)
{
	struct trace_options options = *given;

	options.show_progress = NULL;
	viewer->trace = trace_open(viewer->path, &options);
	viewer->cursor = viewer->trace ? cursor_open(viewer->trace, 0) : NULL;
	if (!viewer->cursor)
		return -1;
	notes_read(&viewer->notes, viewer->trace);
	return 0;
}

static void show_first(struct viewer *viewer, const char *start)
{
	if (!viewer->path) {
		view_list_traces(viewer);
	} else if (!trace_has_instructions(viewer->trace)) {
		view_run(viewer, LIST_PLAIN, "System calls", "syscalls", NULL);
	} else if (view_go(viewer, 0) && start) {
		view_draw(viewer);
		view_go_to_text(viewer, start);
	}
}

int viewer_run(struct viewer *viewer, const struct trace_options *options, const char *start)
{
	struct stat file;
	int key = ERR;

	if (!stat(viewer->path, &file) && S_ISDIR(file.st_mode))
		viewer->path = NULL;
	if ((viewer->path && open_trace(viewer, options)) || screen_begin())
		return -1;
	if (viewer->path)
		viewer->overview = overview_start(viewer->path, options);
	show_first(viewer, start);
	while (key == ERR || view_take_key(viewer, key)) {
		const bool is_busy = viewer->overview && !viewer->overview->is_done;

		has_index(viewer);
		/* Keys that repeat must not queue up behind the drawing. */
		if ((key = screen_key(0)) != ERR)
			continue;
		if (!viewer->list.job.pid)
			set_progress(viewer, is_busy && !viewer->timeline ?
						     xasprintf("indexing: %u%%",
							       viewer->overview->percent) :
						     NULL);
		view_draw(viewer);
		if (viewer->list.job.pid)
			view_feed_list(viewer, TICK_MS);
		else
			key = screen_key(is_busy ? viewer->timeline ? TICK_MS : TICK_MS / 4 : -1);
	}
	job_stop(&viewer->list.job);
	screen_end();
	return 0;
}
