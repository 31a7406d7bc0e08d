/* SPDX-License-Identifier: MIT */
/* For libtiptoe: takes the messages of report.h in place of standard error. */
#ifndef TIPTOE_LISTENER_H
#define TIPTOE_LISTENER_H

enum report_kind {
	REPORT_ERROR,
	REPORT_HINT,
	REPORT_WARNING,
	REPORT_NOTE,
};

/* @text is printable, and has no prefix. */
typedef void report_listener(enum report_kind kind, const char *text, void *data);

void report_to(report_listener *new_listener, void *data);

/* Reports what another process's listener was given. */
void report_again(enum report_kind kind, const char *text);

#endif
