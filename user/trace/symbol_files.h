/* SPDX-License-Identifier: MIT */
/* More names than a trace carries: --sysroot and --symbols. Failures are reported, and give -1. */
#ifndef TIPTOE_SYMBOL_FILES_H
#define TIPTOE_SYMBOL_FILES_H

#include "trace/trace.h"

/* Gives the names of those files to a trace that is being opened. */
int symbol_files_apply(struct trace *trace, const struct trace_options *options);

#endif
