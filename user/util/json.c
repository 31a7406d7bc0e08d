// SPDX-License-Identifier: MIT
#include "util/json.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

static const char hex_digits[] = "0123456789abcdef";

static json_t *take_string(char *text)
{
	json_t *string = json_string_nocheck(text);

	free(text);
	return string;
}

json_t *json_count(uint64_t count)
{
	return json_integer((json_int_t)count);
}

json_t *json_wide_hex(uint64_t high, uint64_t low)
{
	char text[sizeof("0x") + 32], *end = text + sizeof(text), *at = end;

	do {
		*--at = hex_digits[low & 15];
		low = low >> 4 | high << 60;
		high >>= 4;
	} while (low || high);
	*--at = 'x';
	*--at = '0';
	return json_stringn_nocheck(at, end - at);
}

json_t *json_hex(uint64_t value)
{
	return json_wide_hex(0, value);
}

json_t *json_hex_bytes(const void *bytes, size_t size)
{
	const uint8_t *byte = bytes;
	char *text;

	if (!bytes)
		return json_null();
	text = xcalloc(2 * size + 1, 1);
	for (size_t i = 0; i < size; i++) {
		text[2 * i] = hex_digits[byte[i] >> 4];
		text[2 * i + 1] = hex_digits[byte[i] & 15];
	}
	return take_string(text);
}

json_t *json_from_bytes(const void *bytes, size_t size)
{
	return take_string(text_escape(bytes, size));
}

json_t *json_from_string(const char *string)
{
	return json_from_bytes(string, strlen(string));
}

void json_put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new_nocheck(object, key, value);
}

uint64_t json_to_number(const json_t *value)
{
	if (json_is_string(value))
		return strtoull(json_string_value(value), NULL, 16);
	return json_integer_value(value);
}

bool json_has(const json_t *object, const char *key)
{
	return json_object_get(object, key);
}

bool json_get_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

uint64_t json_get_number(const json_t *object, const char *key)
{
	return json_to_number(json_object_get(object, key));
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

void json_write_line(FILE *stream, json_t *object)
{
	char *text = json_dumps(object, JSON_COMPACT);

	if (!text)
		out_of_memory();
	fprintf(stream, "%s\n", text);
	free(text);
	json_decref(object);
}
