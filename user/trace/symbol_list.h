/* SPDX-License-Identifier: MIT */
/* Names from a text file, as disassemblers, linkers, binutils and people write them. */
#ifndef TIPTOE_SYMBOL_LIST_H
#define TIPTOE_SYMBOL_LIST_H

#include "trace/trace.h"

/* Gives the names in @stream to @module. Returns -1 after reporting a problem in @path. */
int symbol_list_read(struct trace *trace, struct module *module, const char *path, FILE *stream);

#endif
