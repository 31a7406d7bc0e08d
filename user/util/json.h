/* SPDX-License-Identifier: MIT */
/* JSON values as all of tiptoe spells them, on top of jansson. */
#ifndef TIPTOE_JSON_H
#define TIPTOE_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

json_t *json_count(uint64_t count);
json_t *json_hex(uint64_t value); /* "0x1f" */
json_t *json_wide_hex(uint64_t high, uint64_t low);
json_t *json_hex_bytes(const void *bytes, size_t size); /* null for NULL */
/* As text_escape() gives them. */
json_t *json_from_bytes(const void *bytes, size_t size);
json_t *json_from_string(const char *string);

/* Sets a key, and takes over the reference to @value. A NULL @value sets nothing. */
void json_put(json_t *object, const char *key, json_t *value);

/* Of a count or of json_hex(). Anything else gives 0. */
uint64_t json_to_number(const json_t *value);

/* A key that is missing gives false, 0 or "". */
bool json_has(const json_t *object, const char *key);
bool json_get_flag(const json_t *object, const char *key);
uint64_t json_get_number(const json_t *object, const char *key);
const char *json_get_text(const json_t *object, const char *key);

/* Writes @object as one line, and drops the reference. Errors are left in the stream's flag. */
void json_write_line(FILE *stream, json_t *object);

#endif
