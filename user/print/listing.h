/* SPDX-License-Identifier: MIT */
/* The lines of `tiptoe dump`, as text or as JSON, and the parts that other commands share. */
#ifndef TIPTOE_LISTING_H
#define TIPTOE_LISTING_H

#include "print/output.h"
#include "trace/cursor.h"

/* Where the text after an instruction's number begins. */
#define LOCATION_COLUMN 10
#define USUAL_DATA_SIZE 256

struct listing {
	const struct cursor *cursor;
	bool json, state;
	bool numbers_syscalls; /* by their instructions */
	size_t code_column;
	size_t data_size; /* the most that is shown of a system call's buffer */
};

/* listing_inst.c */
void listing_init(struct listing *listing, const struct cursor *cursor, bool json, bool state);
/* With @and_syscall, any system call that it makes follows it. */
void listing_inst(const struct listing *listing, const struct cursor_item *item, bool and_syscall);
/* {"regs", "vregs", "nzcv"}, as far as the trace has them; or the same as a table. */
json_t *listing_state_json(const struct cursor *cursor, const struct qbdt_state *state);
void print_state(const struct cursor *cursor, const struct qbdt_state *state);

/* listing_values.c */
void print_access(const struct qbdt_access *access);
void print_accesses(const struct qbdt_inst *inst);
/* Printable @text, in quotes. */
void print_quoted(const char *text, bool truncated);
/* Prints argument @index if it is among @strings, which may be NULL. */
bool print_string_argument(const struct meta_strings *strings, size_t index);
/* With @is_terse, "truncated" is left out where it is false. */
json_t *listing_strings_json(const struct meta_strings *strings, bool is_terse);

/* listing_syscall.c. @inst may be NULL. */
void listing_syscall(const struct listing *listing, const struct cursor_syscall *call,
		     const struct qbdt_inst *inst);

/* That of an instruction which has one. */
void listing_syscall_of(const struct listing *listing, const struct cursor_item *item);

/* Adds "fd" and "path", for the descriptor whose data the instruction at @item moved. */
void listing_put_descriptor(const struct cursor *cursor, json_t *object,
			    const struct cursor_item *item);

/* listing_events.c: whatever else happens. */
bool listing_has_event(const struct cursor_item *item);
void listing_event(const struct listing *listing, const struct cursor_item *item);
void listing_thread_switch(const struct listing *listing, uint64_t n, uint64_t tid);
void listing_ending(const struct listing *listing);

/* listing_json.c */

/* A new object with the keys that most lines begin with. */
json_t *listing_object(const char *type, uint64_t n, uint64_t tid);
/* Adds "pc" and its names, and returns @object. */
json_t *listing_put_pc(json_t *object, const struct module *module, uint64_t pc);
/* Adds "tid", those, "text" and, for a system call, "syscall". */
void listing_put_inst(const struct cursor *cursor, json_t *object, const struct cursor_inst *inst);
/* Adds to the line where such an object's instruction is. */
void print_location_of(const json_t *object, const char *before, enum colour colour,
		       enum colour symbol_colour);
/* A line of the .meta, with the names of its signal and its pc added. */
json_t *listing_event_json(const struct cursor *cursor, const struct meta_event *event);
/* {"kind", "message", "offset"}, or NULL if the trace was whole. */
json_t *listing_problem_json(const struct cursor *cursor);

#endif
