/* SPDX-License-Identifier: MIT */
/* What the parts of `tiptoe view` share. All but overview.c's thread runs on the main one. */
#ifndef TIPTOE_VIEWER_H
#define TIPTOE_VIEWER_H

#include "state/timeline.h"
#include "trace/notes.h"
#include "util/job.h"
#include "view/overview.h"

#define MAX_HISTORY 256

/* Lines of a command's text, with the marks of output.h for colours. */
struct view_rows {
	struct view_row {
		char *text;
		uint64_t n; /* that it leads to, or NO_MOMENT */
		bool is_inst; /* it begins with that number */
		bool is_folded;
		uint32_t depth; /* in the call tree, from 1; otherwise 0 */
		char *path; /* of the trace that it opens, or NULL */
	} * list;
	size_t count, capacity;
};

enum view_list_kind {
	LIST_PLAIN,
	LIST_CALLS,
	LIST_FOLDED, /* moving in it is moving in time */
	LIST_TRACES,
};

struct view_list {
	char *title;
	enum view_list_kind kind;
	struct view_rows rows;
	size_t chosen, top; /* rows */
	size_t left; /* the columns that are scrolled out of sight */
	struct job job;
	bool is_open, was_moved_in;
};

enum view_pane {
	PANE_LISTING,
	PANE_REGISTERS,
	PANE_MEMORY,
	PANE_STACK,
	PANE_TIMELINE,
	PANES
};

struct view_box {
	int top, left, height, width;
};

/* The instruction that is chosen, and the registers before it. */
struct view_moment {
	uint64_t n, tid, pc;
	const struct module *module;
	struct qbdt_state state;
	enum control_kind control;
	uint64_t reg_mask, vector_mask; /* that it changes */
	uint64_t addr, size; /* of its access, a write if it has one; the size may be 0 */
	char operand[8]; /* the register that a branch or a move begins with, or "" */
	bool writes, exists;
};

struct viewer {
	const char *path; /* NULL until one of a directory is chosen */
	const char *family; /* the directory or the first trace */
	char *const *passed_on; /* options for other commands */
	const struct trace *trace; /* without the index, until that is built */
	struct cursor *cursor; /* of @trace */
	struct timeline *timeline; /* NULL until then */
	struct overview *overview;
	struct notes notes;

	struct view_moment now;
	struct qbdt_state earlier; /* the registers before the last move */
	uint64_t history[MAX_HISTORY];
	size_t history_count, history_at;

	struct view_rows listing;
	size_t listing_top, listing_left;
	struct view_list list, help;
	enum view_pane focus, focus_under_list;
	struct view_box boxes[PANES];
	size_t reg, reg_top, frame;
	uint64_t addr, size, memory_top; /* the bytes that are chosen */
	bool is_pinned; /* so they do not follow the instruction */
	char *progress;
};

/* viewer.c. @start may be NULL. Returns -1 after reporting why it could not begin. */
int viewer_run(struct viewer *viewer, const struct trace_options *options, const char *start);
/* Waits for the index, unless the user gives up. Returns whether there is one. */
bool viewer_await_index(struct viewer *viewer);
/* For long work: shows its progress now and then, and returns whether the user wants it to end. */
bool viewer_is_cancelled(const char *activity, uint64_t done, uint64_t total);
_Noreturn void viewer_switch_to(struct viewer *viewer, const char *path);

/* moves.c. Those that return a bool say whether they moved. */
bool view_go(struct viewer *viewer, uint64_t n);
/* The same, but the history can lead back. */
bool view_jump(struct viewer *viewer, uint64_t n);
void view_travel(struct viewer *viewer, int direction);
void view_scroll(struct viewer *viewer, int64_t distance);
void view_step(struct viewer *viewer, int direction);
void view_step_over(struct viewer *viewer, int direction);
void view_step_out(struct viewer *viewer, int direction);
void view_find_run(struct viewer *viewer, int direction);
void view_find_access(struct viewer *viewer, int direction);
void view_find_write(struct viewer *viewer, int direction);
void view_go_to_text(struct viewer *viewer, const char *text);
void view_show_memory(struct viewer *viewer, const char *text);
/* The rows around the chosen instruction, if they are not at hand. Returns its own. */
size_t view_load_listing(struct viewer *viewer);

/* lists.c */
void view_add_row(struct view_rows *rows, const char *text);
void view_free_rows(struct view_rows *rows);
void view_begin_list(struct viewer *viewer, enum view_list_kind kind, const char *title);
/* Runs VERB on the trace, with the further words up to a NULL. */
void view_run(struct viewer *viewer, enum view_list_kind kind, const char *title, const char *verb,
	      ...) __attribute__((sentinel));
/* Takes what the list's command has written, for up to @ms or until a key is pressed. */
void view_feed_list(struct viewer *viewer, int ms);
/* The next or the previous row that no fold hides; @row itself if there is none. */
size_t view_next_row(const struct view_list *list, size_t row, int direction);
void view_move_in_list(struct viewer *viewer, struct view_list *list, int64_t distance);
void view_open_row(struct viewer *viewer);
void view_follow(struct viewer *viewer, int direction);
void view_search(struct viewer *viewer, const char *text);
void view_list_traces(struct viewer *viewer);

/* panes.c */
void view_draw(struct viewer *viewer);
size_t view_register_count(const struct viewer *viewer);
/* The name lasts until the next call. */
const char *view_register_name(const struct viewer *viewer, size_t index);
/* Chooses what is at that place on the screen. */
void view_click(struct viewer *viewer, int line, int column);

/* keys.c. Returns false to quit. */
bool view_take_key(struct viewer *viewer, int key);

#endif
