/* SPDX-License-Identifier: MIT */
/* `tiptoe recover`: finds the traces of a recording, and names and reports their new files. */
#ifndef TIPTOE_RECOVER_H
#define TIPTOE_RECOVER_H

#include <stdbool.h>

/* @path is a trace or a directory of them. Returns -1 if any could not be recovered. */
int recover(const char *path, const char *output, bool json);

#endif
