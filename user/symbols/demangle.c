// SPDX-License-Identifier: MIT
#include "symbols/demangle.h"

#include <demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <string.h>

#include "util/text.h"

#define MAX_MANGLED 1024
#define MAX_DEMANGLED 4096

struct demangled {
	char text[MAX_DEMANGLED];
	size_t length;
	jmp_buf too_long;
};

/* Back-references let a short name expand exponentially. The demangler holds no memory to leak. */
static void append(const char *piece, size_t length, void *context)
{
	struct demangled *result = context;

	if (length > MAX_DEMANGLED - result->length)
		longjmp(result->too_long, 1);
	memcpy(result->text + result->length, piece, length);
	result->length += length;
}

static __attribute__((noinline)) char *demangle_plain(const char *name)
{
	const size_t length = strcspn(name, "@");
	char mangled[MAX_MANGLED + 1];
	struct demangled result;

	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R') || length > MAX_MANGLED)
		return NULL;
	*(char *)mempcpy(mangled, name, length) = 0;
	result.length = 0;
	if (setjmp(result.too_long))
		return NULL;
	/* Rust's older names are also valid in C++, where they keep their hash and their escapes. */
	if (!rust_demangle_callback(mangled, 0, append, &result)) {
		result.length = 0;
		if (!cplus_demangle_v3_callback(mangled, DMGL_PARAMS | DMGL_ANSI, append, &result))
			return NULL;
	}
	append(name + length, strlen(name + length), &result);
	return text_printable(result.text, result.length);
}

char *demangle(const char *symbol)
{
	/* Android's linker puts this before each of its own symbols. */
	static const char prefix[] = "__dl_";
	const bool has_prefix = !strncmp(symbol, prefix, strlen(prefix));

	return demangle_plain(has_prefix ? symbol + strlen(prefix) : symbol);
}
