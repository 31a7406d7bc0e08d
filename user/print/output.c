// SPDX-License-Identifier: MIT
#include "print/output.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

#include "print/progress.h"
#include "util/alloc.h"
#include "util/exit_status.h"
#include "util/job.h"

static struct {
	FILE *diversion;
	const char *file;
	bool has_begun_line;
	bool coloured, is_marked;
	int error;
	size_t column, spaces_owed;
	char *scratch;
	size_t capacity;
} output;

static void *allocate(size_t size)
{
	void *memory = malloc(size);

	if (!memory)
		out_of_memory();
	return memory;
}

static void flush(void)
{
	progress_clear();
	if (fflush(stdout) && !output.error)
		output.error = errno;
}

static FILE *stream(void)
{
	return output.diversion ?: stdout;
}

static void print_message(enum report_kind kind, const char *text, void *unused)
{
	(void)unused;
	flush();
	report_print(kind, text, output.diversion);
}

void output_divert(FILE *to)
{
	progress_clear();
	output.diversion = to;
	output.is_marked = false;
}

void output_divert_marked(FILE *to)
{
	output_divert(to);
	output.is_marked = true;
}

bool output_is_marked(void)
{
	return output.is_marked;
}

void output_set_file(const char *name)
{
	output.file = name;
}

void output_begin(void)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

	output.coloured = isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
			  !(terminal && !strcmp(terminal, "dumb"));
	output.is_marked = getenv(JOB_FOR_VIEWER);
	output.scratch = xgrow(output.scratch, &output.capacity, BUFSIZ, 1);
	signal(SIGPIPE, SIG_IGN);
	/* So that building JSON cannot fail. */
	json_set_alloc_funcs(allocate, free);
	report_to(print_message, NULL);
}

int output_end(int status)
{
	flush();
	if (!output.error || output.error == EPIPE)
		return status;
	report_error("cannot write the output: %s", strerror(output.error));
	report_hint("what was written is incomplete; send it somewhere else");
	return EXIT_TROUBLE;
}

bool output_failed(void)
{
	return output.error;
}

static void put(const char *bytes, size_t size)
{
	progress_make_way();
	if (!output.error && fwrite_unlocked(bytes, 1, size, stream()) != size)
		output.error = errno;
}

static size_t width_of(const char *text, size_t size)
{
	const utf8proc_uint8_t *at = (const utf8proc_uint8_t *)text, *end = at + size;
	size_t width = 0;

	while (at < end) {
		utf8proc_int32_t point = *at;
		utf8proc_ssize_t length = point < 0x80 ? 1 : utf8proc_iterate(at, end - at, &point);

		width += length > 1 ? utf8proc_charwidth(point) : 1;
		at += length > 1 ? length : 1;
	}
	return width;
}

void print(enum colour colour, const char *format, ...)
{
	static const char *const escapes[] = { "\033[0m",  "\033[2m",  "\033[1m",
					       "\033[31m", "\033[32m", "\033[33m",
					       "\033[34m", "\033[35m", "\033[36m" };
	bool coloured = output.coloured && colour != PLAIN && !output.diversion;
	size_t size;

	for (;;) {
		va_list args;

		va_start(args, format);
		size = vsnprintf(output.scratch, output.capacity, format, args);
		va_end(args);
		if (size < output.capacity)
			break;
		output.scratch = xgrow(output.scratch, &output.capacity, size + 1, 1);
	}
	progress_make_way();
	if (output.file && !output.has_begun_line)
		fprintf(stream(), "%s: ", output.file);
	output.has_begun_line = true;
	for (; size && output.spaces_owed; output.spaces_owed--)
		putc_unlocked(' ', stream());
	if (output.is_marked)
		putc_unlocked(OUTPUT_MARK + (int)colour, stream());
	if (coloured)
		put(escapes[colour], strlen(escapes[colour]));
	put(output.scratch, size);
	if (coloured)
		put(escapes[PLAIN], strlen(escapes[PLAIN]));
	output.column += width_of(output.scratch, size);
}

void print_tab(size_t column, size_t gap)
{
	size_t printed = output.column - output.spaces_owed;

	output.column = printed + gap > column ? printed + gap : column;
	output.spaces_owed = output.column - printed;
}

void print_newline(void)
{
	put("\n", 1);
	if (!output.error && ferror_unlocked(stream()))
		output.error = errno ? errno : EIO;
	output.column = output.spaces_owed = output.has_begun_line = 0;
}

void print_json(json_t *object)
{
	const size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(6);
	size_t size;

	json_put(object, "file", json_string(output.file));
	while ((size = json_dumpb(object, output.scratch, output.capacity, flags)) >
	       output.capacity)
		output.scratch = xgrow(output.scratch, &output.capacity, size, 1);
	put(output.scratch, size);
	print_newline();
	json_decref(object);
}

void print_rows(const json_t *rows, const char *heading, void (*print_row)(const json_t *))
{
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		if (!i) {
			print_newline();
			print_line(BOLD, "%s", heading);
		}
		print_row(row);
		print_newline();
	}
}
