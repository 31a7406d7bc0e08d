/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_FAILURE_LINE_H
#define TIPTOE_FAILURE_LINE_H

/* Ends the .meta at @fd, which could not be finished, with a line that says why, if it can. */
void failure_line_write(int fd, const char *message);

#endif
