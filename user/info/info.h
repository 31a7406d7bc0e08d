/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_INFO_H
#define TIPTOE_INFO_H

#include "flow/walk.h"

struct info_options {
	struct walk walk; /* what the statistics are of */
	size_t top; /* the most rows in each of their tables; 0 for no statistics */
	bool json;
};

/* Prints a summary of the trace at @path. Returns -1 if it could not be read to its end. */
int info_show(const char *path, struct info_options *options);

/* Prints a line for each trace in the directory. Returns -1 if any could not be read. */
int info_show_directory(const char *path, bool json);

#endif
