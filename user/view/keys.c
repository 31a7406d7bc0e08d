// SPDX-License-Identifier: MIT
/* What each key does. */
#include <curses.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "state/stacks/frame_log.h"
#include "util/text.h"
#include "view/screen.h"
#include "view/viewer.h"

#define SIDEWAYS 16
#define WHEEL_ROWS 3
#define FAR INT32_MAX
#define CALLS_REACH UINT64_C(1000000)

static struct view_list *open_list(struct viewer *viewer)
{
	if (viewer->help.is_open)
		return &viewer->help;
	return viewer->list.is_open && viewer->focus == PANE_LISTING ? &viewer->list : NULL;
}

static size_t moved(size_t at, int64_t distance, size_t count)
{
	return MIN((size_t)MAX((int64_t)at + distance, 0), count - 1);
}

static void move_in_memory(struct viewer *viewer, int64_t distance)
{
	viewer->addr = (viewer->addr + distance) & viewer->trace->arch->address_mask;
	viewer->is_pinned = true;
}

static void move_by_rows(struct viewer *viewer, int rows)
{
	if (open_list(viewer))
		view_move_in_list(viewer, open_list(viewer), rows);
	else if (viewer->focus == PANE_REGISTERS)
		viewer->reg = moved(viewer->reg, rows, view_register_count(viewer));
	else if (viewer->focus == PANE_MEMORY)
		move_in_memory(viewer,
			       (int64_t)rows * (viewer->boxes[PANE_MEMORY].width < 78 ? 8 : 16));
	else if (viewer->focus == PANE_STACK)
		viewer->frame = moved(viewer->frame, rows, SIZE_MAX);
	else if (viewer->now.exists)
		view_scroll(viewer, rows);
}

static void move_by_page(struct viewer *viewer, int direction)
{
	move_by_rows(viewer, direction * MAX(viewer->boxes[viewer->focus].height - 1, 1));
}

static void move_by_half(struct viewer *viewer, int direction)
{
	move_by_rows(viewer, direction * MAX(viewer->boxes[viewer->focus].height / 2, 1));
}

static void move_sideways(struct viewer *viewer, int direction)
{
	struct view_list *list = open_list(viewer);
	size_t *left = list ? &list->left : &viewer->listing_left;

	if (viewer->focus == PANE_MEMORY)
		move_in_memory(viewer, direction);
	else if (viewer->focus == PANE_REGISTERS)
		move_by_rows(viewer, direction);
	else
		*left = moved(*left, (int64_t)direction * SIDEWAYS, 2048);
}

static void move_to_end(struct viewer *viewer, int direction)
{
	if (open_list(viewer))
		move_by_rows(viewer, direction * FAR);
	else if (viewer->now.exists)
		view_go_to_text(viewer, direction < 0 ? "0" : "end");
}

static void move_focus(struct viewer *viewer, int direction)
{
	viewer->focus = (viewer->focus + PANE_TIMELINE + direction) % PANE_TIMELINE;
}

static void resize_choice(struct viewer *viewer, int direction)
{
	viewer->size = MAX(viewer->size + direction, 1);
	viewer->is_pinned = true;
}

static void enter(struct viewer *viewer, int unused)
{
	struct past_frame *frames;
	size_t count;

	(void)unused;
	if (open_list(viewer) == &viewer->list) {
		view_open_row(viewer);
	} else if (viewer->focus == PANE_REGISTERS) {
		view_show_memory(viewer, view_register_name(viewer, viewer->reg));
	} else if (viewer->focus == PANE_STACK && viewer->frame && viewer_await_index(viewer)) {
		frames = frame_reader_stack(viewer->timeline->frames, viewer->now.n, &count);
		if (viewer->frame < count && frames[viewer->frame - 1].call_n.has)
			view_jump(viewer, frames[viewer->frame - 1].call_n.value);
		else
			report_note("the trace does not have that call");
		free(frames);
	} else if (viewer->focus == PANE_LISTING) {
		move_by_rows(viewer, 1);
	}
}

static void go(struct viewer *viewer, const char *text)
{
	/* So gg, as in vim, only needs Enter. */
	if (!strcmp(text, "g")) {
		move_to_end(viewer, -1);
	} else if (*text && viewer->now.exists) {
		viewer->list.is_open = false;
		view_go_to_text(viewer, text);
	}
}

static void search(struct viewer *viewer, const char *text)
{
	if (*text)
		view_search(viewer, text);
}

static void ask(struct viewer *viewer, int which)
{
	static const struct {
		const char *label;
		void (*take)(struct viewer *viewer, const char *text);
	} prompts[] = { { "Go to: ", go },
			{ "Search: ", search },
			{ "Memory at: ", view_show_memory } };
	char *text;

	text = screen_prompt(prompts[which].label, "");
	if (text)
		prompts[which].take(viewer, text);
	free(text);
}

static void next_result(struct viewer *viewer, int direction)
{
	struct view_list *list = &viewer->list;
	size_t row = list->chosen + direction;

	while (row < list->rows.count && list->rows.list[row].n == NO_MOMENT)
		row += direction;
	if (row >= list->rows.count) {
		report_note("the last list has no %s row", direction < 0 ? "earlier" : "later");
		return;
	}
	list->chosen = row;
	view_open_row(viewer);
}

static void show_last_list(struct viewer *viewer, int unused)
{
	(void)unused;
	viewer->list.is_open = viewer->list.title;
}

static void fold(struct viewer *viewer, int unused)
{
	struct view_list *list = &viewer->list;
	char from[32];

	(void)unused;
	snprintf(from, sizeof(from), "--from=%" PRIu64, viewer->now.n);
	if (list->is_open && list->kind == LIST_CALLS && list->rows.count)
		list->rows.list[list->chosen].is_folded ^= list->rows.list[list->chosen].depth > 0;
	else if (list->is_open && list->kind == LIST_FOLDED)
		job_stop(&list->job), list->is_open = false;
	else
		view_run(viewer, LIST_FOLDED, "From here on, with loops folded", "dump", "--fold",
			 from, NULL);
}

static void list_calls(struct viewer *viewer, int unused)
{
	char from[32], count[32];

	(void)unused;
	snprintf(from, sizeof(from), "--from=%" PRIu64,
		 viewer->now.n - MIN(viewer->now.n, CALLS_REACH));
	snprintf(count, sizeof(count), "--count=%" PRIu64, 2 * CALLS_REACH);
	view_run(viewer, LIST_CALLS, "Calls within a million instructions; z folds", "calls", from,
		 count, NULL);
}

static void list_whole(struct viewer *viewer, int which)
{
	static const char *const lists[][3] = { { "System calls", "syscalls" },
						{ "Strings", "strings" },
						{ "Ciphers and hashes", "find", "--crypto" },
						{ "Handlers", "handlers" } };

	view_run(viewer, LIST_PLAIN, lists[which][0], lists[which][1], lists[which][2], NULL);
}

static void list_traces(struct viewer *viewer, int unused)
{
	(void)unused;
	view_list_traces(viewer);
}

static void list_bookmarks(struct viewer *viewer, int unused)
{
	(void)unused;
	view_begin_list(viewer, LIST_PLAIN, "Bookmarks");
	for (size_t i = 0; i < viewer->notes.count; i++) {
		const struct note *note = &viewer->notes.list[i];
		char *row = xasprintf("%8" PRIu64 "  %s", note->at, note->text);

		if (note->kind == NOTE_BOOKMARK)
			view_add_row(&viewer->list.rows, row);
		free(row);
	}
}

/* Without a symbol, a function reaches as far as it ran. */
static bool find_function(struct viewer *viewer, struct note *note)
{
	const struct view_moment *now = &viewer->now;
	const struct symbol *symbol = location_in(now->module, now->pc).symbol;
	struct logged_function *functions;
	struct past_frame *frames;
	size_t count;
	uint64_t start;

	if (symbol) {
		note->at = symbol->addr;
		return (note->size = symbol->size ?: 1);
	}
	frames = frame_reader_stack(viewer->timeline->frames, now->n, &count);
	start = count ? frames->pc : 0;
	free(frames);
	functions = frame_reader_functions(viewer->timeline->frames, &count);
	for (size_t i = 0; i < count; i++)
		if (functions[i].module_id == now->module->id && functions[i].pc == start)
			note->size = MAX(note->size, functions[i].size);
	for (size_t i = 0; i < count; i++)
		if (functions[i].module_id == now->module->id && functions[i].was_called &&
		    functions[i].pc > MAX(start, now->pc))
			note->size = MIN(note->size, functions[i].pc - start);
	free(functions);
	note->at = start - now->module->slide;
	return note->size;
}

static void write_note(struct viewer *viewer, int kind)
{
	static const char *const labels[] = { [NOTE_BOOKMARK] = "Bookmark: ",
					      [NOTE_COMMENT] = "Comment: ",
					      [NOTE_NAME] = "The function's name: " };
	struct note note = { kind, .at = viewer->now.n };
	const struct note *old;
	char *text;

	if (!viewer_await_index(viewer))
		return;
	note.module = kind == NOTE_BOOKMARK ? NULL : viewer->now.module;
	note.at = note.module ? viewer->now.pc - note.module->slide : note.at;
	if (kind != NOTE_BOOKMARK &&
	    (!note.module || (kind == NOTE_NAME && !find_function(viewer, &note)))) {
		report_error("this code is in no %s", note.module ? "known function" : "module");
		return;
	}
	old = notes_find(&viewer->notes, kind, note.module, note.at);
	text = screen_prompt(labels[kind], old ? old->text : "");
	if (!text)
		return;
	note.text = !*text && !old && kind == NOTE_BOOKMARK ?
			    location_describe(viewer->now.module, viewer->now.pc) :
			    text_printable(text, strlen(text));
	if (!notes_change(&viewer->notes, viewer->trace, &note) && kind == NOTE_NAME) {
		if (*note.text)
			notes_apply_name((struct trace *)viewer->trace, &note);
		else
			report_note("the name is gone when the trace is next opened");
		view_free_rows(&viewer->listing);
	}
	free(note.text);
	free(text);
}

static void show_help(struct viewer *viewer, int unused);

#define BOTH_WAYS(back, forth, action) \
	{ { back }, action, -1 },      \
	{                              \
		{ forth }, action, 1   \
	}
#define KEYS(...) __VA_ARGS__

/* A group is a line of the help. */
static const struct key_group {
	const char *names, *meaning;
	struct {
		int keys[4];
		void (*act)(struct viewer *viewer, int argument);
		int argument;
	} actions[2];
	bool works_anywhere;
} groups[] = {
	{ "k j, arrows",
	  "Up and down; in the listing, an instruction back or on",
	  { BOTH_WAYS(KEYS('k', KEY_UP, CONTROL('p')), KEYS('j', KEY_DOWN, CONTROL('n')),
		      move_by_rows) },
	  true },
	{ "b Space",
	  "A page",
	  { BOTH_WAYS(KEYS('b', KEY_PPAGE, CONTROL('b')), KEYS(' ', KEY_NPAGE, CONTROL('f')),
		      move_by_page) },
	  true },
	{ "^U ^D", "Half a page", { BOTH_WAYS(CONTROL('u'), CONTROL('d'), move_by_half) }, true },
	{ "h l",
	  "Left and right",
	  { BOTH_WAYS(KEYS('h', KEY_LEFT), KEYS('l', KEY_RIGHT), move_sideways) },
	  true },
	{ "< G",
	  "The start; the end",
	  { BOTH_WAYS(KEYS('<', KEY_HOME), KEYS('G', '>', KEY_END), move_to_end) },
	  true },
	{ "g", "Go to a number, end-N or a LOC", { { { 'g', ':' }, ask, 0 } }, true },
	{ "S s", "Step back or on, in this thread", { BOTH_WAYS('S', 's', view_step) }, false },
	{ "N n", "The same, over calls", { BOTH_WAYS('N', 'n', view_step_over) }, false },
	{ "F f",
	  "To this function's call; to after its return",
	  { BOTH_WAYS('F', 'f', view_step_out) },
	  false },
	{ "# *",
	  "The previous or next run of this instruction",
	  { BOTH_WAYS('#', '*', view_find_run) },
	  false },
	{ "[ ]",
	  "The same for an access to the chosen bytes, or a register's change",
	  { BOTH_WAYS('[', ']', view_find_access) },
	  false },
	{ "{ }", "The same for a write", { BOTH_WAYS('{', '}', view_find_write) }, false },
	{ "u ^R",
	  "Back and forth in the history",
	  { BOTH_WAYS(KEYS('u', CONTROL('o'), KEY_BACKSPACE), CONTROL('r'), view_travel) },
	  false },
	{ "o t",
	  "The origin or the taint of what is chosen",
	  { BOTH_WAYS('o', 't', view_follow) },
	  false },
	{ "Tab", "The next pane", { BOTH_WAYS(KEY_BTAB, '\t', move_focus) }, false },
	{ "Enter",
	  "Go to a row, a register's memory or a frame's call",
	  { { { '\n' }, enter, 0 } },
	  true },
	{ "x", "Pin the memory at LOC[/BYTES]; nothing unpins it", { { { 'x' }, ask, 2 } }, false },
	{ "- +",
	  "Choose fewer or more bytes",
	  { BOTH_WAYS('-', KEYS('+', '='), resize_choice) },
	  false },
	{ "/",
	  "Search for text, 0xVALUE, insn:TEXT, addr:LOC or bytes:HEX",
	  { { { '/' }, ask, 1 } },
	  false },
	{ "1 2",
	  "System calls; strings",
	  { { { '1' }, list_whole, 0 }, { { '2' }, list_whole, 1 } },
	  false },
	{ "3 4",
	  "Ciphers; the call tree",
	  { { { '3' }, list_whole, 2 }, { { '4' }, list_calls, 0 } },
	  false },
	{ "5", "A virtual machine's handlers", { { { '5' }, list_whole, 3 } }, false },
	{ "p", "The recording's processes", { { { 'p' }, list_traces, 0 } }, true },
	{ ", ;",
	  "The previous or next row of the last list",
	  { BOTH_WAYS(',', ';', next_result) },
	  false },
	{ "L", "That list again", { { { 'L' }, show_last_list, 0 } }, true },
	{ "z", "Fold loops; in the call tree, fold a call", { { { 'z' }, fold, 0 } }, false },
	{ "m '",
	  "Set a bookmark; list them",
	  { { { 'm' }, write_note, NOTE_BOOKMARK }, { { '\'' }, list_bookmarks, 0 } },
	  false },
	{ "a r",
	  "Add a comment; rename this function",
	  { { { 'a' }, write_note, NOTE_COMMENT }, { { 'r' }, write_note, NOTE_NAME } },
	  false },
	{ "?", "These keys", { { { '?', KEY_F(1) }, show_help, 0 } }, true },
	{ "Esc q", "Cancel or close; quit", {}, true },
};

static void show_help(struct viewer *viewer, int unused)
{
	(void)unused;
	viewer->help.title = "Keys";
	viewer->help.is_open = !viewer->help.is_open;
	for (size_t i = viewer->help.rows.count; i < ARRAY_SIZE(groups); i++) {
		char *row = xasprintf("%c%-12s%c%s", OUTPUT_MARK + BOLD, groups[i].names,
				      OUTPUT_MARK + PLAIN, groups[i].meaning);

		view_add_row(&viewer->help.rows, row);
		free(row);
	}
}

/* A tap's press and release come together, and the later is given first. */
static void take_mouse(struct viewer *viewer)
{
	MEVENT event;

	do {
		if (getmouse(&event) != OK)
			return;
	} while (event.bstate & BUTTON1_RELEASED);
	screen_clear_message();
	if (event.bstate & BUTTON1_PRESSED)
		view_click(viewer, event.y, event.x);
	else if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
		move_by_rows(viewer, event.bstate & BUTTON4_PRESSED ? -WHEEL_ROWS : WHEEL_ROWS);
}

static void escape(struct viewer *viewer)
{
	if (viewer->help.is_open) {
		viewer->help.is_open = false;
	} else if (viewer->list.job.pid) {
		job_stop(&viewer->list.job);
		report_note("cancelled");
	} else if (viewer->list.is_open) {
		viewer->list.is_open = !viewer->now.exists;
		viewer->focus = viewer->focus_under_list;
	} else {
		viewer->focus = PANE_LISTING;
		viewer->is_pinned = false;
	}
}

static void act(struct viewer *viewer, int key)
{
	for (const struct key_group *group = groups; group < groups + ARRAY_SIZE(groups); group++) {
		for (size_t i = 0; i < ARRAY_SIZE(group->actions); i++) {
			if (!wmemchr((const wchar_t *)group->actions[i].keys, key,
				     ARRAY_SIZE(group->actions[i].keys)))
				continue;
			if (group->works_anywhere || (viewer->now.exists && !viewer->help.is_open))
				group->actions[i].act(viewer, group->actions[i].argument);
			else
				report_note(viewer->help.is_open ? "Esc closes the list of keys" :
								   "that key needs an instruction");
			return;
		}
	}
	report_note("that key does nothing; ? lists those that do");
}

bool view_take_key(struct viewer *viewer, int key)
{
	if (key == KEY_RESIZE || !key)
		return true;
	if (key != KEY_MOUSE)
		screen_clear_message();
	if (key == KEY_MOUSE)
		take_mouse(viewer);
	else if (key == KEY_ESCAPE)
		escape(viewer);
	else if (key == CONTROL('l'))
		clearok(curscr, true);
	else if (key != 'q')
		act(viewer, key);
	return key != 'q';
}
