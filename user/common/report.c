// SPDX-License-Identifier: MIT
#include "common/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/alloc.h"
#include "common/text.h"

static const char error_prefix[] = "tiptoe: ";
static _Thread_local char last_error[1024];

static void report(const char *prefix, const char *format, va_list args)
{
	char *raw, *text;
	int length = vasprintf(&raw, format, args);

	if (length < 0)
		out_of_memory();
	text = text_printable(raw, length);
	fprintf(stderr, "%s%s\n", prefix, text);
	if (prefix == error_prefix)
		snprintf(last_error, sizeof(last_error), "%s", raw);
	free(text);
	free(raw);
}

#define REPORT(prefix, format)                \
	do {                                  \
		va_list args;                 \
                                              \
		va_start(args, format);       \
		report(prefix, format, args); \
		va_end(args);                 \
	} while (0)

int report_error(const char *format, ...)
{
	REPORT(error_prefix, format);
	return -1;
}

const char *report_last_error(void)
{
	return last_error;
}

int report_hint(const char *format, ...)
{
	REPORT("hint: ", format);
	return -1;
}

void report_warning(const char *format, ...)
{
	REPORT("tiptoe: warning: ", format);
}

void report_note(const char *format, ...)
{
	REPORT("tiptoe: ", format);
}
