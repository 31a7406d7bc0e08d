/* SPDX-License-Identifier: MIT */
/* An ELF file of the functions that only the trace knows, without which gdb cannot go back over one. */
#ifndef TIPTOE_FUNCTION_FILE_H
#define TIPTOE_FUNCTION_FILE_H

#include "gdb/debuggee.h"
#include "state/stacks/frame_log.h"

/* @functions are those without a symbol, of all modules. Returns 1, 0 if there are none, or -1. */
int function_file_write(struct debuggee *debuggee, const struct module *module,
			const struct logged_function *functions, size_t count, const char *path);

#endif
