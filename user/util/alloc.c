// SPDX-License-Identifier: MIT
#include "util/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int out_of_memory_status = 2;

void out_of_memory(void)
{
	fputs("tiptoe: out of memory\n", stderr);
	_exit(out_of_memory_status);
}

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

void *xmemdup(const void *bytes, size_t size)
{
	return memcpy(xcalloc(size, 1), bytes, size);
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return checked(length < 0 ? NULL : text);
}

void *xgrow(void *array, size_t *capacity, size_t count, size_t size)
{
	if (count <= *capacity)
		return array;
	*capacity = count > 2 * *capacity ? count : 2 * *capacity;
	return checked(reallocarray(array, *capacity, size));
}
