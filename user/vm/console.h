/* SPDX-License-Identifier: MIT */
/* Watches the guest's console. It stays out of sight until the kernel reports trouble. */
#ifndef TIPTOE_CONSOLE_H
#define TIPTOE_CONSOLE_H

#include <stdbool.h>
#include <stddef.h>

#define CONSOLE_KEPT_LINES 20
#define CONSOLE_LINE_MAX 1024

struct console {
	int fd; /* does not block; -1 once QEMU has closed it */
	int log_fd; /* or -1 */
	bool log_failed;
	bool trouble;
	size_t shown_lines, whole_lines;
	size_t length; /* of the line being read */
	char lines[CONSOLE_KEPT_LINES][CONSOLE_LINE_MAX];
};

/* Takes what has arrived. From the first sign of trouble on, it goes to standard error. */
void console_drain(struct console *console);

/* Shows the latest lines that have not been shown. */
void console_show(struct console *console);

#endif
