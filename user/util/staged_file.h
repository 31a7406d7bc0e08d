/* SPDX-License-Identifier: MIT */
/* An output file that takes its name only when it is whole. A failure or a signal leaves nothing. */
#ifndef TIPTOE_STAGED_FILE_H
#define TIPTOE_STAGED_FILE_H

#include <stdbool.h>
#include <stdio.h>

struct staged_file {
	char *path;
	FILE *stream; /* NULL while it is parked */

	/* The rest is staged_file.c's. */
	char *target, *temporary; /* NULL for a pipe or a device, which is written directly */
	bool is_removal;
	struct staged_file *next;
};

/*
 * "-" is standard output. Refuses a @path that is the trace @input or its .meta, by any name.
 * Like the others, it reports a failure; it then returns NULL, and they return -1.
 */
struct staged_file *staged_file_open(const char *path, const char *input);

/* Has @path removed, if it exists, when the others take their names. */
int staged_file_remove(const char *path, const char *input);

/* Gives up the descriptor until staged_file_resume(), and checks all that was written. */
int staged_file_park(struct staged_file *file);
int staged_file_resume(struct staged_file *file);

/* Parks every open file, and if all are whole, gives them their names. Frees them either way. */
int staged_files_commit(void);

/* Removes and frees them all. */
void staged_files_discard(void);

#endif
