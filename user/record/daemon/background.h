/* SPDX-License-Identifier: MIT */
/* --daemon: the command that was typed waits for the recorder, so that it can report its errors. */
#ifndef TIPTOE_BACKGROUND_H
#define TIPTOE_BACKGROUND_H

#include "record/record.h"

/*
 * Forks. The parent exits, when the child has detached or given up. The
 * child gets the descriptor for background_detach(), or -1 after a message.
 */
int background_begin(void);

/* Sends later messages to a log beside the output, and lets the parent go. */
int background_detach(int fd, const struct record_options *options);

/* Has the parent exit with @status. */
void background_release(int fd, int status);

/* The caller frees it. */
char *background_log_path(const struct record_options *options);

#endif
