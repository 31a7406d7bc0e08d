/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TIPTOE_LAYOUTS_H
#define TIPTOE_LAYOUTS_H

/* ENOEXEC, with a message, if the module must not run. Context: The task that loads it, first of all. */
int tiptoe_layouts_check(void);

#endif
