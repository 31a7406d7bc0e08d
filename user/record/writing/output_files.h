/* SPDX-License-Identifier: MIT */
/* The names of a recording's files, and keeping what had those names before. */
#ifndef TIPTOE_OUTPUT_FILES_H
#define TIPTOE_OUTPUT_FILES_H

#include <stdio.h>

/* All report their failures, and return -1. No other user's symbolic link can lead root elsewhere. */

/* Checks that a trace can be written at @path, and changes nothing. */
int output_check(const char *path);

/* Makes the directory if need be, and keeps the traces that it has, or a file of its name, as .old. */
int output_prepare_directory(const char *path);

/* Moves an existing trace at @path, with its .meta file, to PATH.old. */
int output_keep_old(const char *path);

/* Creates a new file that only its owner can read, in place of whatever had the name. */
int output_replace_file(const char *path);

/* Makes the file at @from private, and renames it. */
int output_move(const char *from, const char *path);

/* Makes the names beside @path last, where the file system can. Reports nothing. */
void output_sync_directory(const char *path);

/* Creates @path and PATH.meta, readable by their owner alone. Returns the trace's descriptor. */
int output_create(const char *path, FILE **meta);

/* Quietly. */
void output_remove(const char *path);

#endif
