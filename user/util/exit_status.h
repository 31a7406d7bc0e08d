/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_EXIT_STATUS_H
#define TIPTOE_EXIT_STATUS_H

/* Of the commands that read traces. */
#define EXIT_NO 1
#define EXIT_TROUBLE 2

/* Of the commands that run a program, beside the program's own. */
#define EXIT_GUEST_KERNEL 123
#define EXIT_TIMED_OUT 124
#define EXIT_OUR_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

#endif
