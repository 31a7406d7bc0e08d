/* SPDX-License-Identifier: MIT */
/* The commands. Each takes its own name in argv[0] and returns the exit status. */
#ifndef TIPTOE_VERBS_H
#define TIPTOE_VERBS_H

/* Exit statuses of the commands that read traces. */
#define EXIT_NO 1
#define EXIT_TROUBLE 2

/* Exit statuses of the commands that run a program, beside the program's own. */
#define EXIT_GUEST_KERNEL 123
#define EXIT_TIMED_OUT 124
#define EXIT_OUR_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

int cmd_record(int argc, char **argv);
int cmd_vm(int argc, char **argv);
int cmd_info(int argc, char **argv);
int cmd_dump(int argc, char **argv);
int cmd_verify(int argc, char **argv);

#endif
