/* SPDX-License-Identifier: MIT */
/* Messages for the user. All go to standard error, with control characters escaped. */
#ifndef TIPTOE_REPORT_H
#define TIPTOE_REPORT_H

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* "tiptoe: TEXT". Returns -1, so that a failing function can end with it. */
int report_error(const char *format, ...) PRINTF_LIKE(1);

/* The TEXT of this thread's latest error, not escaped, or "". */
const char *report_last_error(void);

/* "hint: TEXT": the way out of the error just reported. Returns -1. */
int report_hint(const char *format, ...) PRINTF_LIKE(1);

/* "tiptoe: warning: TEXT" */
void report_warning(const char *format, ...) PRINTF_LIKE(1);

/* The same, unless this thread has just given it: each cursor of a trace meets the same flaws. */
void report_warning_once(const char *format, ...) PRINTF_LIKE(1);

/* "tiptoe: TEXT": progress and summaries. */
void report_note(const char *format, ...) PRINTF_LIKE(1);

enum report_kind {
	REPORT_ERROR,
	REPORT_HINT,
	REPORT_WARNING,
	REPORT_NOTE,
};

/* @text is printable, and has no prefix. */
typedef void report_listener(enum report_kind kind, const char *text, void *data);

/* A front end takes the messages with this. NULL goes back to report_print(). */
void report_to(report_listener *new_listener, void *data);
/* To the FILE @stream, or with NULL to standard error. */
void report_print(enum report_kind kind, const char *text, void *stream);

/* Reports what another process's listener was given. */
void report_again(enum report_kind kind, const char *text);

#endif
