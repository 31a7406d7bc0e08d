/* SPDX-License-Identifier: MIT */
/* FILE.notes: bookmarks, comments and names, as lines that a person can edit. */
#ifndef TIPTOE_NOTES_H
#define TIPTOE_NOTES_H

#include "trace/trace.h"

enum note_kind {
	NOTE_OTHER, /* it is kept as it is */
	NOTE_BOOKMARK,
	NOTE_COMMENT,
	NOTE_NAME,
};

struct note {
	enum note_kind kind;
	const struct module *module; /* NULL for a bookmark */
	uint64_t at; /* an instruction, or an ELF address */
	uint64_t size; /* of a function */
	char *text; /* printable; the whole line of another kind */
};

struct notes {
	struct note *list;
	size_t count, capacity;
	bool ends_with_own; /* its last section is this recording's */
};

/* Warns of lines that make no sense. Returns -1 after reporting that the file cannot be read. */
int notes_read(struct notes *notes, const struct trace *trace);
void notes_free(struct notes *notes);

/* NULL if there is none. */
const struct note *notes_find(const struct notes *notes, enum note_kind kind,
			      const struct module *module, uint64_t at);

/* Reads the file anew, and saves it with @note, or without it if that has no text. */
int notes_change(struct notes *notes, const struct trace *trace, const struct note *note);

/* No other thread may be looking at its names. */
void notes_apply_name(struct trace *trace, const struct note *note);

#endif
