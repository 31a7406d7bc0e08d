/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef TIPTOE_LAYOUTS_H
#define TIPTOE_LAYOUTS_H

/* First of all, in the task that loads the module. ENOEXEC, with a message, if it must not run. */
int tiptoe_layouts_check(void);

#endif
