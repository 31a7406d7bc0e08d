/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_DEMANGLE_H
#define TIPTOE_DEMANGLE_H

/* A C++ @symbol as its author wrote it, printable, or NULL if it is none. The caller frees it. */
char *demangle(const char *symbol);

#endif
