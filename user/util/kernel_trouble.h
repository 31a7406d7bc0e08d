/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_KERNEL_TROUBLE_H
#define TIPTOE_KERNEL_TROUBLE_H

#include <stdbool.h>

/* Whether @line of a kernel's log, without its time, begins a warning, an oops or the like. */
bool kernel_is_trouble(const char *line);

#endif
