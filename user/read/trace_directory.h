/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_TRACE_DIRECTORY_H
#define TIPTOE_TRACE_DIRECTORY_H

#include <dirent.h>

/* The traces in a directory, as scandir() gives them. Reports that there are none, with -1. */
int trace_directory_list(const char *path, struct dirent ***entries);

#endif
