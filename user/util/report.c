// SPDX-License-Identifier: MIT
#include "util/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

static _Thread_local char last_error[1024];
static report_listener *listener;
static void *listener_data;

void report_to(report_listener *new_listener, void *data)
{
	listener = new_listener;
	listener_data = data;
}

void report_print(enum report_kind kind, const char *text, void *stream)
{
	static const char *const prefixes[] = {
		[REPORT_ERROR] = "tiptoe: ",
		[REPORT_HINT] = "hint: ",
		[REPORT_WARNING] = "tiptoe: warning: ",
		[REPORT_NOTE] = "tiptoe: ",
	};

	fprintf(stream ?: stderr, "%s%s\n", prefixes[kind], text);
}

void report_again(enum report_kind kind, const char *text)
{
	if (kind == REPORT_ERROR)
		snprintf(last_error, sizeof(last_error), "%s", text);
	(listener ?: report_print)(kind, text, listener_data);
}

static bool is_repeat(const char *text)
{
	static _Thread_local char last[sizeof(last_error)];
	const bool is_same = !strncmp(last, text, sizeof(last) - 1);

	snprintf(last, sizeof(last), "%s", text);
	return is_same;
}

static void report(enum report_kind kind, bool once, const char *format, va_list args)
{
	char *raw, *text;
	int length = vasprintf(&raw, format, args);

	if (length < 0)
		out_of_memory();
	text = text_printable(raw, length);
	if (!once || !is_repeat(text))
		report_again(kind, text);
	if (kind == REPORT_ERROR)
		snprintf(last_error, sizeof(last_error), "%s", raw);
	free(text);
	free(raw);
}

#define REPORT(kind, once, format)                \
	do {                                      \
		va_list args;                     \
                                                  \
		va_start(args, format);           \
		report(kind, once, format, args); \
		va_end(args);                     \
	} while (0)

int report_error(const char *format, ...)
{
	REPORT(REPORT_ERROR, false, format);
	return -1;
}

const char *report_last_error(void)
{
	return last_error;
}

int report_hint(const char *format, ...)
{
	REPORT(REPORT_HINT, false, format);
	return -1;
}

void report_warning(const char *format, ...)
{
	REPORT(REPORT_WARNING, false, format);
}

void report_warning_once(const char *format, ...)
{
	REPORT(REPORT_WARNING, true, format);
}

void report_note(const char *format, ...)
{
	REPORT(REPORT_NOTE, false, format);
}
