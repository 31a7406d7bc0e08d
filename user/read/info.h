/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_INFO_H
#define TIPTOE_INFO_H

#include <stdbool.h>

/* Prints a summary of the trace at @path. Returns -1 if it could not be read to its end. */
int info_show(const char *path, bool json);

#endif
