// SPDX-License-Identifier: MIT
#include "selftest/kernel_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/kernel_trouble.h"
#include "selftest/ktap.h"

#define LOG_PATH "/dev/kmsg"
#define NAME "kernel_log"
#define MODULE_PREFIX "tiptoe: "
#define MAX_RECORD 8192
#define MAX_SHOWN_LINES 100

int kernel_log_open(void)
{
	int log = open(LOG_PATH, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (log < 0)
		return -errno;
	lseek(log, 0, SEEK_END);
	return log;
}

static bool is_trouble(long priority, const char *text)
{
	/* What programs write to the log has another facility. */
	if ((priority & LOG_FACMASK) != LOG_KERN)
		return false;
	return kernel_is_trouble(text) ||
	       (priority <= LOG_ERR && !strncmp(text, MODULE_PREFIX, strlen(MODULE_PREFIX)));
}

void kernel_log_check(int log)
{
	char record[MAX_RECORD + 1];
	unsigned int shown = 0;
	bool is_whole = true;
	ssize_t size;

	if (log < 0) {
		char *reason = xasprintf("cannot read " LOG_PATH ": %s", strerror(-log));

		ktap_skip(NAME, reason);
		free(reason);
		return;
	}
	/* A read gives "PRIORITY,...;TEXT\n" and more, or EPIPE if records were overwritten. */
	while (shown < MAX_SHOWN_LINES &&
	       ((size = read(log, record, MAX_RECORD)) > 0 || (size < 0 && errno == EPIPE))) {
		char *text;

		is_whole &= size > 0;
		record[size > 0 ? size : 0] = '\0';
		record[strcspn(record, "\n")] = '\0';
		text = strchr(record, ';');
		if (text && (shown || is_trouble(strtol(record, NULL, 10), text + 1))) {
			ktap_note("%s", text + 1);
			shown++;
		}
	}
	close(log);
	if (shown || is_whole)
		ktap_result(NAME, !shown);
	else
		ktap_skip(NAME, "the log overflowed; what is left of it is clean");
}
