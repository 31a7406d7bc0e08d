// SPDX-License-Identifier: MIT
#include "selftest/ktap.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/alloc.h"
#include "util/text.h"

#define INDENT 2

static int depth = -1;
static unsigned int numbers[2];
static struct ktap_totals totals, before_inner;

static void indent(void)
{
	printf("%*s", INDENT * depth, "");
}

void ktap_begin(const char *name, size_t count)
{
	numbers[++depth] = 0;
	before_inner = totals;
	indent();
	puts("KTAP version 1");
	/* KUnit's parser takes a group's name from this line. */
	if (depth)
		ktap_note("Subtest: %s", name);
	indent();
	printf("1..%zu\n", count);
}

static void print_result(const char *name, bool passed, const char *skipped)
{
	indent();
	printf("%s %u %s%s%s\n", passed ? "ok" : "not ok", ++numbers[depth], name,
	       skipped ? " # SKIP " : "", skipped ?: "");
}

void ktap_end(const char *name)
{
	bool passed = totals.failed == before_inner.failed;

	depth--;
	print_result(name, passed,
		     passed && totals.passed == before_inner.passed ? "none of it ran" : NULL);
}

void ktap_result(const char *name, bool passed)
{
	totals.passed += passed;
	totals.failed += !passed;
	print_result(name, passed, NULL);
}

void ktap_skip(const char *name, const char *reason)
{
	totals.skipped++;
	print_result(name, true, reason);
}

bool ktap_note(const char *format, ...)
{
	char *raw, *text;
	va_list args;
	int length;

	va_start(args, format);
	length = vasprintf(&raw, format, args);
	va_end(args);
	if (length < 0)
		out_of_memory();
	text = text_printable(raw, length);
	indent();
	printf("# %s\n", text);
	free(text);
	free(raw);
	return false;
}

struct ktap_totals ktap_totals(void)
{
	return totals;
}
