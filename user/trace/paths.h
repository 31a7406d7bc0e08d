/* SPDX-License-Identifier: MIT */
/* The names of a recording's files. The caller frees each. */
#ifndef TIPTOE_PATHS_H
#define TIPTOE_PATHS_H

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>

/* Of the log that a trace is being expanded from. It stays if that is cut off. */
#define PENDING_SUFFIX ".pending"

/* The .meta beside a link, or else beside the trace that it leads to. */
char *paths_find_meta(const char *path);

/* trace.PID.bin for the first address space of @pid, then trace.PID-2.bin. */
char *paths_of_child(const char *first_path, uint32_t pid, unsigned int ordinal);

/* The @ordinal in such a name. */
unsigned int paths_ordinal(const char *name, uint32_t pid);

/* Likewise DIRECTORY/PID.bin, then DIRECTORY/PID-2.bin. */
char *paths_of_member(const char *directory, uint32_t pid, unsigned int ordinal);

/* trace.saved-N.bin, or DIRECTORY/saved-N, for the Nth SIGUSR2. */
char *paths_of_saved(const char *path, bool is_directory, unsigned int number);

/* The traces in a directory, as scandir() gives them. Reports that there are none, with -1. */
int paths_list_directory(const char *path, struct dirent ***entries);

#endif
