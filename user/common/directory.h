/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_DIRECTORY_H
#define TIPTOE_DIRECTORY_H

/* With all that it holds. Symbolic links are not followed. */
void directory_remove(const char *path);

#endif
