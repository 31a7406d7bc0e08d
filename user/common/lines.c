// SPDX-License-Identifier: MIT
#include "common/lines.h"

#include <inttypes.h>
#include <resolv.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "common/alloc.h"
#include "common/text.h"

json_t *line_number(uint64_t number)
{
	return json_integer((json_int_t)number);
}

json_t *line_hex(uint64_t value)
{
	char text[sizeof("0x") + 16];

	snprintf(text, sizeof(text), "0x%" PRIx64, value);
	return json_string_nocheck(text);
}

static json_t *take_string(char *text)
{
	json_t *string = json_string_nocheck(text);

	free(text);
	return string;
}

json_t *line_bytes(const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	char *text = xcalloc(2 * size + 1, 1);
	const uint8_t *byte = bytes;

	for (size_t i = 0; i < size; i++) {
		text[2 * i] = digits[byte[i] >> 4];
		text[2 * i + 1] = digits[byte[i] & 15];
	}
	return take_string(text);
}

json_t *line_text(const char *bytes, size_t size)
{
	return take_string(text_escape(bytes, size));
}

json_t *line_string(const char *string)
{
	return line_text(string, strlen(string));
}

char *line_pack(const void *bytes, size_t size, int level)
{
	ZSTD_CCtx *context = ZSTD_createCCtx();
	size_t room = ZSTD_compressBound(size);
	uint8_t *packed = xcalloc(room, 1);
	char *text;

	if (!context)
		out_of_memory();
	ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, true);
	size = ZSTD_compress2(context, packed, room, bytes, size);
	if (ZSTD_isError(size))
		out_of_memory();
	room = (size + 2) / 3 * 4 + 1;
	b64_ntop(packed, size, text = xcalloc(room, 1), room);
	ZSTD_freeCCtx(context);
	free(packed);
	return text;
}

void *line_unpack(const char *text, size_t size)
{
	uint8_t *packed = xcalloc(strlen(text) + 1, 1), *bytes = xcalloc(size, 1);
	int length = b64_pton(text, packed, strlen(text) + 1);

	if (length < 0 || ZSTD_decompress(bytes, size, packed, length) != size) {
		free(bytes);
		bytes = NULL;
	}
	free(packed);
	return bytes;
}

void line_write(FILE *meta, json_t *line)
{
	char *text = json_dumps(line, JSON_COMPACT);

	if (!text)
		out_of_memory();
	fputs(text, meta);
	putc('\n', meta);
	free(text);
	json_decref(line);
}
