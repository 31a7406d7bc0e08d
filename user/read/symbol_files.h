/* SPDX-License-Identifier: MIT */
/* More names than a trace carries: --sysroot and --symbols. Failures are reported, and give -1. */
#ifndef TIPTOE_SYMBOL_FILES_H
#define TIPTOE_SYMBOL_FILES_H

#include "read/replay.h"

/* The arguments must last as long as the program. */
int symbol_files_add_sysroot(const char *directory);
int symbol_files_add(const char *module_and_file);

/* Gives the names of all those files to a trace that is being opened. */
int symbol_files_apply(struct replay *trace);

#endif
