// SPDX-License-Identifier: MIT
/* How memory and strings look in a listing. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "print/listing.h"
#include "util/text.h"

#define MAX_SHOWN_BYTES 64
#define MIN_TEXT_BYTES 4

void print_quoted(const char *text, bool truncated)
{
	char *quoted = text_quote(text, truncated);

	print(GREEN, "%s", quoted);
	free(quoted);
}

bool print_string_argument(const struct meta_strings *strings, size_t index)
{
	for (size_t i = 0; strings && i < strings->count; i++) {
		if (strings->list[i].arg == index) {
			print_quoted(strings->list[i].text, strings->list[i].is_truncated);
			return true;
		}
	}
	return false;
}

json_t *listing_strings_json(const struct meta_strings *strings, bool is_terse)
{
	json_t *list = json_array();

	for (const struct meta_string *each = strings->list; each < strings->list + strings->count;
	     each++)
		json_array_append_new(list, json_pack("{so ss so*}", "arg", json_count(each->arg),
						      "text", each->text, "truncated",
						      each->is_truncated || !is_terse ?
							      json_boolean(each->is_truncated) :
							      NULL));
	return list;
}

static bool looks_like_text(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if ((bytes[i] < ' ' || bytes[i] > '~') && bytes[i] != '\n' && bytes[i] != '\t')
			return false;
	return size >= MIN_TEXT_BYTES;
}

/* A number if it could be a register's value, or else the first bytes in address order. */
static void print_value(const uint8_t *bytes, uint64_t size)
{
	size_t shown = size < MAX_SHOWN_BYTES ? size : MAX_SHOWN_BYTES;
	bool is_number = size <= sizeof(struct qbdt_vector),
	     is_text = looks_like_text(bytes, shown);
	struct qbdt_vector number = {};
	json_t *text;

	if (is_number || !is_text) {
		memcpy(&number, bytes, is_number ? size : 0);
		text = is_number ? json_wide_hex(number.high, number.low) :
				   json_hex_bytes(bytes, shown);
		print(PLAIN, "%s%s", json_string_value(text), shown < size ? "..." : "");
		json_decref(text);
	}
	if (is_text) {
		text = json_from_bytes(bytes, shown);
		print_tab(0, is_number);
		print_quoted(json_string_value(text), shown < size);
		json_decref(text);
	}
}

void print_access(const struct qbdt_access *access)
{
	static const char *const directions[] = { "?", "R", "W", "RW" };

	print(access->direction & QBDT_WRITE ? RED : GREEN, "%s%" PRIu64 "%s",
	      directions[access->direction], access->size, access->size_is_minimum ? "+" : "");
	print(PLAIN, "[0x%" PRIx64 "]=", access->addr);
	if (access->value)
		print_value(access->value, access->size);
	else
		print(YELLOW, "unknown");
	if (access->old_value) {
		print(DIM, " was ");
		print_value(access->old_value, access->size);
	}
}

/* Whether @next is a further piece of what the format split at QBDT_ENTRY_BYTES. */
static bool continues(const struct qbdt_access *run, const struct qbdt_access *next)
{
	return run->value && next->value && !run->old_value && !next->old_value &&
	       !(run->size % QBDT_ENTRY_BYTES) && next->direction == run->direction &&
	       next->addr == run->addr + run->size;
}

void print_accesses(const struct qbdt_inst *inst)
{
	const struct qbdt_access *next = inst->accesses, *end = next + inst->access_count;
	uint8_t joined[QBDT_MAX_ENTRIES * QBDT_ENTRY_BYTES];

	while (next < end) {
		struct qbdt_access run = *next++;

		if (run.value)
			run.value = memcpy(joined, run.value, run.size);
		for (; next < end && continues(&run, next); next++) {
			memcpy(joined + run.size, next->value, next->size);
			run.size += next->size;
		}
		print_access(&run);
		print_tab(0, 2);
	}
}
