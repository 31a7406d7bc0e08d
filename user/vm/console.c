// SPDX-License-Identifier: MIT
#include "vm/console.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/kernel_trouble.h"
#include "util/report.h"
#include "util/text.h"

static bool is_trouble(const char *line)
{
	const char *end_of_time = line[0] == '[' ? strstr(line, "] ") : NULL;

	return kernel_is_trouble(end_of_time ? end_of_time + 2 : line);
}

void console_show(struct console *console)
{
	/* One slot holds the line being read. */
	if (console->whole_lines - console->shown_lines >= CONSOLE_KEPT_LINES)
		console->shown_lines = console->whole_lines - CONSOLE_KEPT_LINES + 1;
	while (console->shown_lines < console->whole_lines) {
		const char *line = console->lines[console->shown_lines++ % CONSOLE_KEPT_LINES];
		char *text = text_printable(line, strlen(line));

		fprintf(stderr, "%s\n", text);
		free(text);
	}
}

static void take(struct console *console, char byte)
{
	char *line = console->lines[console->whole_lines % CONSOLE_KEPT_LINES];

	if (byte != '\n') {
		if (byte != '\r' && console->length < CONSOLE_LINE_MAX - 1)
			line[console->length++] = byte == '\t' ? ' ' : byte;
		return;
	}
	line[console->length] = '\0';
	console->length = 0;
	console->whole_lines++;
	if (!console->trouble && is_trouble(line)) {
		report_error("the guest's kernel is in trouble; its log follows");
		console->trouble = true;
	}
	if (console->trouble)
		console_show(console);
}

void console_drain(struct console *console)
{
	char bytes[4096];
	ssize_t count;

	while ((count = read(console->fd, bytes, sizeof(bytes))) > 0) {
		if (console->log_fd >= 0 && !console->log_failed &&
		    write(console->log_fd, bytes, count) != count) {
			report_error("cannot write the console log: %m");
			console->log_failed = true;
		}
		for (ssize_t i = 0; i < count; i++)
			take(console, bytes[i]);
	}
	if (count == 0) {
		close(console->fd);
		console->fd = -1;
	}
}
