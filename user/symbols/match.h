/* SPDX-License-Identifier: MIT */
/* Whether a name that a user typed means a module or a symbol, for recording and reading alike. */
#ifndef TIPTOE_MATCH_H
#define TIPTOE_MATCH_H

#include <stdbool.h>

#define ANONYMOUS_CODE "[anon]"

/* Higher is better, and only the best of those that there are count. */
enum fit {
	FITS_NOT,
	FITS_LOOSELY, /* a module but for its letter case or version; a library's local symbol */
	FITS,
	FITS_IN_PROGRAM, /* a symbol of the main program */
};

/* @typed is a file name, a soname, or a path or the end of one. @soname may be NULL. */
enum fit match_module(const char *path, const char *soname, const char *typed);

/* A C++ name fits loosely without its parameters. */
enum fit match_demangled(const char *demangled, const char *typed);

/* It is mapped before the libraries, and has private copies of many of their functions. */
bool match_is_loader(const char *path);

#endif
