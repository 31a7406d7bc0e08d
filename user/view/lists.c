// SPDX-License-Identifier: MIT
/* Lists to jump from. Each is the text of another command, which runs as a job. */
#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "print/output.h"
#include "util/clock.h"
#include "util/text.h"
#include "view/viewer.h"

#define MAX_ROWS 200000
#define MAX_ROW_BYTES 2048
#define MAX_WORDS 8
#define STEPS_IN_SIGHT 6
#define CALL_COLUMN 26

/* Without its colours, and without what is in quotes, which is the target's. */
static void plain_text(const char *text, char plain[MAX_ROW_BYTES])
{
	bool is_quoted = false;
	size_t size = 0;

	for (; *text && size < MAX_ROW_BYTES - 1; text++) {
		if (is_quoted && *text == '\\' && text[1])
			text++;
		else if (*text == '"')
			is_quoted = !is_quoted;
		else if (!is_quoted && (unsigned char)*text >= ' ')
			plain[size++] = *text;
	}
	plain[size] = '\0';
}

void view_add_row(struct view_rows *rows, const char *text)
{
	struct view_row row = { xasprintf("%.*s", MAX_ROW_BYTES, text), .n = NO_MOMENT };
	char plain[MAX_ROW_BYTES], *at = plain, *end;
	const uint64_t first = (plain_text(text, plain), strtoull(plain, &end, 10));

	row.is_inst = end != plain && *end == ' ';
	row.n = row.is_inst ? first : NO_MOMENT;
	while (row.n == NO_MOMENT && (at = strstr(at, " at "))) {
		const uint64_t n = strtoull(at += strlen(" at "), &end, 10);

		row.n = isdigit(*at) && *end != 'x' ? n : NO_MOMENT;
	}
	ARRAY_ADD(rows->list, rows->count, rows->capacity) = row;
}

void view_free_rows(struct view_rows *rows)
{
	while (rows->count--) {
		free(rows->list[rows->count].text);
		free(rows->list[rows->count].path);
	}
	free(rows->list);
	*rows = (struct view_rows){};
}

void view_begin_list(struct viewer *viewer, enum view_list_kind kind, const char *title)
{
	struct view_list *list = &viewer->list;

	if (!list->is_open)
		viewer->focus_under_list = viewer->focus;
	job_stop(&list->job);
	view_free_rows(&list->rows);
	free(list->title);
	*list = (struct view_list){ text_printable(title, strlen(title)), kind, .is_open = true };
	viewer->focus = PANE_LISTING;
}

void view_run(struct viewer *viewer, enum view_list_kind kind, const char *title, const char *verb,
	      ...)
{
	size_t count = 0;
	const char **words;
	va_list args;

	while (viewer->passed_on[count])
		count++;
	words = xcalloc(count + MAX_WORDS, sizeof(*words));
	words[0] = verb;
	memcpy(words + 1, viewer->passed_on, count++ * sizeof(*words));
	words[count++] = kind == LIST_TRACES ? viewer->family : viewer->path;
	va_start(args, verb);
	while ((words[count++] = va_arg(args, const char *)))
		;
	va_end(args);
	view_begin_list(viewer, kind, title);
	job_start(&viewer->list.job, (char **)words, true);
	free(words);
}

/* Takes over @path and @about. */
static void add_trace(struct viewer *viewer, char *path, char *about)
{
	struct view_rows *rows = &viewer->list.rows;
	char *name = text_printable(basename(path), strlen(basename(path)));

	if (viewer->path && !strcmp(basename(path), basename(viewer->path)))
		viewer->list.chosen = rows->count;
	ARRAY_ADD(rows->list, rows->count, rows->capacity) =
		(struct view_row){ xasprintf("%c%-24s  %c%s", OUTPUT_MARK + BLUE, name,
					     OUTPUT_MARK + PLAIN, about),
				   NO_MOMENT, .path = path };
	free(name);
	free(about);
}

/* Of `info` on a directory, or on a first trace. */
static void take_file_line(struct viewer *viewer, const char *line)
{
	json_t *file = json_loads(line, 0, NULL);
	char *name = text_unescape(xstrdup(json_get_text(file, "name")), NULL);

	add_trace(viewer, xasprintf("%s/%s", viewer->family, basename(name)),
		  xasprintf("%12" PRIu64 " instructions  %s", json_get_number(file, "instructions"),
			    json_get_text(file, "program")));
	free(name);
	json_decref(file);
}

/* All is folded but the calls that lead to the chosen instruction. */
static void place_call(struct viewer *viewer, struct view_row *row)
{
	char plain[MAX_ROW_BYTES], *count;

	plain_text(row->text, plain);
	if (!row->is_inst || strlen(plain) < CALL_COLUMN)
		return;
	strtoull(plain, &count, 10);
	row->depth = strspn(plain + CALL_COLUMN, "| ") / 2 + 1;
	row->is_folded = viewer->now.n - row->n >= strtoull(count, NULL, 10) &&
			 (row->depth > 1 || viewer->now.n < row->n);
}

static void take_line(struct viewer *viewer, const char *line)
{
	struct view_list *list = &viewer->list;
	struct view_row *row;

	if (list->kind == LIST_TRACES) {
		take_file_line(viewer, line);
		return;
	}
	if (!*line)
		return;
	view_add_row(&list->rows, line);
	row = &list->rows.list[list->rows.count - 1];
	/* The findings of origin and taint come after their steps, and matter most. */
	if (!list->was_moved_in && !strncmp(line + 1, "It ", 3)) {
		list->chosen = list->rows.count - 1;
		list->top = list->chosen - MIN(list->chosen, STEPS_IN_SIGHT);
		list->was_moved_in = true;
	}
	if (list->kind == LIST_CALLS)
		place_call(viewer, row);
	if (!list->was_moved_in && row->n != NO_MOMENT &&
	    (list->rows.list[list->chosen].n == NO_MOMENT ||
	     (row->is_inst && !row->is_folded && row->n <= viewer->now.n)))
		list->chosen = list->rows.count - 1;
}

void view_feed_list(struct viewer *viewer, int ms)
{
	const uint64_t due = clock_ns() + ms * NS_PER_MS;
	struct view_list *list = &viewer->list;
	enum job_event event = JOB_LINE;
	char *line;

	while (event < JOB_IDLE && clock_ns() < due && list->rows.count < MAX_ROWS) {
		event = job_read(&list->job, ms, STDIN_FILENO, &line);
		if (event == JOB_LINE) {
			take_line(viewer, line);
		} else if (event == JOB_MESSAGE) {
			ARRAY_ADD(list->rows.list, list->rows.count, list->rows.capacity) =
				(struct view_row){ xasprintf("%c%s", OUTPUT_MARK + RED, line),
						   .n = NO_MOMENT };
		} else if (event == JOB_PROGRESS && strstr(line, ": ")) {
			free(viewer->progress);
			viewer->progress = xstrdup(strstr(line, ": ") + 2);
		}
	}
	if (list->job.pid && list->rows.count >= MAX_ROWS) {
		job_stop(&list->job);
		report_warning("these are only the first %d rows", MAX_ROWS);
	} else if (event == JOB_ENDED && list->job.status > 128) {
		report_error("the list is not whole: signal %d ended its command",
			     list->job.status - 128);
	}
}

/* The outermost folded call that hides @row, or else @row. */
static size_t visible_row(const struct view_list *list, size_t row)
{
	const struct view_row *rows = list->rows.list;
	uint32_t depth = rows[row].depth;

	for (size_t i = row; depth > 1 && i--;) {
		if (!rows[i].depth || rows[i].depth >= depth)
			continue;
		depth = rows[i].depth;
		row = rows[i].is_folded ? i : row;
	}
	return row;
}

size_t view_next_row(const struct view_list *list, size_t row, int direction)
{
	const struct view_row *rows = list->rows.list;
	size_t next = row + direction;

	while (direction > 0 && next < list->rows.count && rows[row].is_folded &&
	       rows[next].depth > rows[row].depth)
		next++;
	return next >= list->rows.count ? row : direction < 0 ? visible_row(list, next) : next;
}

void view_move_in_list(struct viewer *viewer, struct view_list *list, int64_t distance)
{
	const int direction = distance < 0 ? -1 : 1;

	list->was_moved_in = true;
	for (size_t next;
	     distance && (next = view_next_row(list, list->chosen, direction)) != list->chosen;
	     distance -= direction)
		list->chosen = next;
	if (list->kind == LIST_FOLDED && list->rows.count && list->rows.list[list->chosen].is_inst)
		view_go(viewer, list->rows.list[list->chosen].n);
}

/* The memory that a row of `find` or `strings` is about. */
static bool memory_of(const struct view_row *row, uint64_t *addr, uint64_t *size)
{
	char plain[MAX_ROW_BYTES], *end;
	const char *at, *quote = strchr(row->text, '"');

	plain_text(row->text, plain);
	at = row->is_inst ? strstr(plain, "  0x") : NULL;
	if (!at)
		return false;
	*addr = strtoull(at, &end, 16);
	*size = *end == '/' ? strtoull(end + 1, NULL, 10) : 0;
	for (at = quote ? quote + 1 : ""; *end != '/' && *at && *at != '"'; ++*size)
		at += *at != '\\' || !at[1] ? 1 : at[1] == 'x' && at[2] && at[3] ? 4 : 2;
	return *size;
}

void view_open_row(struct viewer *viewer)
{
	struct view_list *list = &viewer->list;
	const struct view_row *row = list->rows.count ? &list->rows.list[list->chosen] : NULL;

	if (row && row->path)
		viewer_switch_to(viewer, row->path);
	if (!row || !viewer->now.exists || !view_jump(viewer, row->n)) {
		report_note("this row leads to no instruction");
		return;
	}
	viewer->is_pinned =
		list->kind == LIST_PLAIN && memory_of(row, &viewer->addr, &viewer->size);
	if (!viewer->is_pinned && viewer->now.size) {
		viewer->addr = viewer->now.addr;
		viewer->size = viewer->now.size;
	}
	list->is_open = false;
}

/* Of an instruction, it is what it wrote, a function's result, or what a branch goes by. */
static char *value_in_listing(const struct viewer *viewer, bool *is_after)
{
	const struct view_moment *now = &viewer->now;
	const struct arch *arch = viewer->trace->arch;
	uint64_t mask = now->reg_mask & ~(UINT64_C(1) << arch->sp_slot);

	for (size_t i = 0; i < QBDT_MAX_SLOTS; i++)
		if (!arch->reg_names[i] || strstr(arch->reg_names[i], "flags"))
			mask &= ~(UINT64_C(1) << i);
	*is_after = now->control != CONTROL_CONDITIONAL;
	if (now->control == CONTROL_RETURN)
		return xstrdup(arch->reg_names[arch->result_slot]);
	/* It may go by a register, and not by the flags. */
	if (!mask && !now->size && now->operand[0])
		return xstrdup(now->operand);
	if (now->size && (now->writes || !(mask | now->vector_mask)))
		return xasprintf("0x%" PRIx64 "/%" PRIu64, now->addr, now->size);
	if (mask)
		return xstrdup(arch->reg_names[__builtin_ctzll(mask)]);
	if (now->vector_mask)
		return xasprintf("%s%d", arch->vector_prefix, __builtin_ctzll(now->vector_mask));
	return xstrdup(arch->has_nzcv ? "nzcv" : "eflags");
}

void view_follow(struct viewer *viewer, int direction)
{
	const struct view_list *list = &viewer->list;
	const struct view_row *row =
		list->is_open && list->kind != LIST_FOLDED && list->rows.count ?
			&list->rows.list[list->chosen] :
			NULL;
	uint64_t addr = viewer->addr, size = viewer->size;
	bool is_after = row;
	char *value, *title, n[24];

	if (row && !view_jump(viewer, row->n)) {
		report_note("this row leads to no instruction");
		return;
	}
	if (row ? memory_of(row, &addr, &size) : viewer->focus == PANE_MEMORY)
		value = xasprintf("0x%" PRIx64 "/%" PRIu64, addr, size);
	else if (!row && viewer->focus == PANE_REGISTERS)
		value = xstrdup(view_register_name(viewer, viewer->reg));
	else
		value = value_in_listing(viewer, &is_after);
	snprintf(n, sizeof(n), "%" PRIu64, viewer->now.n);
	title = xasprintf("%s of %s", direction < 0 ? "Origin" : "Taint", value);
	view_run(viewer, LIST_PLAIN, title, direction < 0 ? "origin" : "taint", n, value,
		 is_after ? "--after" : NULL, NULL);
	free(title);
	free(value);
}

void view_search(struct viewer *viewer, const char *text)
{
	char *kind = xasprintf("%.*s", (int)strcspn(text, ":"), text), *option;
	char *title = xasprintf("Search for %s", text);

	if (text[strlen(kind)] && text_is_one_of(kind, "insn value addr bytes string"))
		option = xasprintf("--%s=%s", kind, text + strlen(kind) + 1);
	else
		option = xasprintf("--%s=%s", strncmp(text, "0x", 2) ? "string" : "value", text);
	view_run(viewer, LIST_PLAIN, title, "find", option, NULL);
	free(option);
	free(title);
	free(kind);
}

void view_list_traces(struct viewer *viewer)
{
	const struct trace *first;
	DIR *directory = opendir(viewer->family);

	if (directory) {
		closedir(directory);
		view_run(viewer, LIST_TRACES, "Processes", "info", "--json", NULL);
		return;
	}
	if (!(first = trace_open(viewer->family, NULL)))
		return;
	view_begin_list(viewer, LIST_TRACES, "Processes");
	add_trace(viewer, xstrdup(first->path), xstrdup("the first"));
	for (const struct meta_event *each = first->files; each < first->files + first->file_count;
	     each++) {
		char *name = text_unescape(xstrdup(each->file.name), NULL);
		json_t *line = meta_to_json(each);

		add_trace(viewer,
			  xasprintf("%.*s%s", (int)(basename(first->path) - first->path),
				    first->path, basename(name)),
			  xasprintf("process %" PRIu64 ", child of %" PRIu64 ", after %s",
				    json_get_number(line, "pid"),
				    json_get_number(line, "parent_pid"),
				    json_get_text(line, "cause")));
		json_decref(line);
		free(name);
	}
	trace_close(first);
}
