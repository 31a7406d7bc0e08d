/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_DIRECTORY_H
#define TIPTOE_DIRECTORY_H

/* Removes all that it holds. Symbolic links are not followed. */
void directory_empty(const char *path);

/* TMPDIR, or else the system's. */
const char *directory_for_temporaries(void);

#endif
