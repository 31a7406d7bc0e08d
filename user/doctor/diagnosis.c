// SPDX-License-Identifier: MIT
#include "doctor/diagnosis.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "print/output.h"
#include "util/alloc.h"
#include "util/json.h"

#define CHECK_COLUMN 9
#define TEXT_COLUMN 26

static void put_text(struct diagnosis *diagnosis, const char *key, const char *format, va_list args)
{
	char *text;
	int length = vasprintf(&text, format, args);

	if (length < 0)
		out_of_memory();
	json_put(json_array_get(diagnosis->list, json_array_size(diagnosis->list) - 1), key,
		 json_from_bytes(text, length));
	free(text);
}

void diagnosis_add(struct diagnosis *diagnosis, const char *status, const char *stops,
		   const char *format, ...)
{
	va_list args;

	diagnosis->missing += stops != NULL;
	json_array_append_new(diagnosis->list,
			      json_pack("{ss ss ss ss*}", "type", "finding", "check",
					diagnosis->check, "status", status, "stops", stops));
	va_start(args, format);
	put_text(diagnosis, "message", format, args);
	va_end(args);
}

void diagnosis_fix(struct diagnosis *diagnosis, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	put_text(diagnosis, "cure", format, args);
	va_end(args);
}

static void print_detail(const json_t *finding, const char *key)
{
	if (!json_has(finding, key))
		return;
	print_tab(TEXT_COLUMN, 0);
	print(BOLD, "%s: ", key);
	print(PLAIN, "%s", json_get_text(finding, key));
	print_newline();
}

static void print_finding(const json_t *finding)
{
	const char *status = json_get_text(finding, "status");

	print(json_has(finding, "stops") ? RED :
	      !strcmp(status, "ok")	 ? GREEN :
					   YELLOW,
	      "%s", status);
	print_tab(CHECK_COLUMN, 1);
	print(PLAIN, "%s", json_get_text(finding, "check"));
	print_tab(TEXT_COLUMN, 1);
	print(PLAIN, "%s", json_get_text(finding, "message"));
	print_newline();
	print_detail(finding, "stops");
	print_detail(finding, "cure");
}

void diagnosis_print(const struct diagnosis *diagnosis, bool json)
{
	json_t *finding;
	size_t i;

	json_array_foreach(diagnosis->list, i, finding) {
		if (json)
			print_json(json_incref(finding));
		else
			print_finding(finding);
	}
	if (json)
		return;
	print_newline();
	if (diagnosis->missing)
		print(PLAIN, "%u missing. Meanwhile, 'tiptoe record --vm' records in a guest.",
		      diagnosis->missing);
	else
		print(PLAIN, "Nothing is missing.");
	print_newline();
}
