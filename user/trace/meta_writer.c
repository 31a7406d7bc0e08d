// SPDX-License-Identifier: MIT
/*
 * Followed code can make a `write` line for every few hundred instructions. It holds only digits, so
 * it is written without jansson, which would take longer than the following.
 */
#include "trace/meta_writer.h"

#include <inttypes.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "replay_log.h"
#include "trace/meta_reader.h"
#include "util/alloc.h"

#define MAX_KEYS 256 /* with the longest numbers */
#define MAX_PLAIN 1024

#define PUT_TEXT(to, text) ((char *)memcpy(to, text, sizeof(text) - 1) + sizeof(text) - 1)

static const char digits[] = "0123456789abcdef";

static inline char *put_number(char *to, uint64_t number, unsigned int base)
{
	char *end = to + 1;

	for (uint64_t rest = number / base; rest; rest /= base)
		end++;
	for (char *digit = end; digit > to; number /= base)
		*--digit = digits[number % base];
	return end;
}

static char *put_keys(char *end, const struct meta_event *event)
{
	end = event->type == META_READ ? PUT_TEXT(end, "{\"type\":\"read\"") :
					 PUT_TEXT(end, "{\"type\":\"write\"");
	end = put_number(PUT_TEXT(end, ",\"n\":"), event->n, 10);
	end = put_number(PUT_TEXT(end, ",\"tid\":"), event->tid, 10);
	if (event->write.by.has)
		end = put_number(PUT_TEXT(end, ",\"by\":"), event->write.by.value, 10);
	if (event->since.has)
		end = put_number(PUT_TEXT(end, ",\"since\":"), event->since.value, 10);
	return put_number(PUT_TEXT(end, ",\"addr\":\"0x"), event->write.addr, 16);
}

static void write_plain(const struct meta_writer *writer)
{
	char line[MAX_KEYS + 2 * MAX_PLAIN], *end = put_keys(line, &writer->write);

	end = PUT_TEXT(end, "\",\"value\":\"");
	for (size_t i = 0; i < writer->size; i++) {
		*end++ = digits[writer->bytes[i] >> 4];
		*end++ = digits[writer->bytes[i] & 15];
	}
	end = PUT_TEXT(end, "\"}\n");
	fwrite(line, 1, end - line, writer->stream);
}

/* zstd, in base64. */
static char *pack(const void *bytes, size_t size, int level)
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

static void write_packed(struct meta_writer *writer)
{
	static const char head[] = "{\"type\":\"data\",\"zstd\":\"", tail[] = "\"}\n";
	char *text = pack(writer->bytes, writer->size, writer->level);
	char keys[MAX_KEYS];

	*put_keys(keys, &writer->write) = '\0';
	fprintf(writer->stream, "%s\",\"size\":%zu,\"packed\":%zu}\n%s%s%s", keys, writer->size,
		strlen(head) + strlen(text) + strlen(tail), head, text, tail);
	free(text);
	meta_writer_free(writer);
}

static bool write_in_log(struct meta_writer *writer)
{
	const uint64_t offset = log_writer_add_data(writer->log, writer->bytes, writer->size);
	char keys[MAX_KEYS];

	if (!offset)
		return false;
	*put_keys(keys, &writer->write) = '\0';
	fprintf(writer->stream, "%s\",\"size\":%zu,\"in_log\":%" PRIu64 "}\n", keys, writer->size,
		offset);
	meta_writer_free(writer);
	return true;
}

void meta_writer_flush(struct meta_writer *writer)
{
	if (writer->size > MAX_PLAIN && !(writer->log && write_in_log(writer)))
		write_packed(writer);
	else if (writer->size && writer->size <= MAX_PLAIN)
		write_plain(writer);
	writer->size = 0;
}

static bool joins(const struct meta_writer *writer, const struct meta_event *next, size_t size)
{
	const struct meta_event *last = &writer->write;

	return next->type == last->type && next->write.addr == last->write.addr + writer->size &&
	       writer->size + size <= META_MAX_PACKED && next->n == last->n &&
	       next->tid == last->tid && optional_equals(next->write.by, last->write.by) &&
	       optional_equals(next->since, last->since);
}

void meta_write_memory(struct meta_writer *writer, const struct meta_event *event,
		       const void *bytes, size_t size)
{
	if (!joins(writer, event, size))
		meta_writer_flush(writer);
	if (!writer->size)
		writer->write = *event;
	writer->bytes = xgrow(writer->bytes, &writer->capacity, writer->size + size, 1);
	memcpy(writer->bytes + writer->size, bytes, size);
	writer->size += size;
}

/* From one log's block or to another's. What is damaged stays so, with an offset that has no block. */
static bool move_write(struct meta_writer *writer, struct meta_event *event)
{
	size_t size;
	uint8_t *bytes = meta_written_bytes(event, &size);

	event->write.in_log.value = 0;
	if (!bytes)
		return false;
	meta_write_memory(writer, event, bytes, size);
	meta_writer_flush(writer);
	free(bytes);
	return true;
}

void meta_write(struct meta_writer *writer, const struct meta_event *event)
{
	struct meta_event moved;
	char *data;

	meta_writer_flush(writer);
	if (meta_has_bytes(event) &&
	    (event->write.in_log.has || (writer->log && event->write.data_length))) {
		moved = *event;
		event = &moved;
		if (move_write(writer, &moved))
			return;
	}
	data = meta_has_bytes(event) ? meta_data_line(event) : NULL;
	json_write_line(writer->stream, meta_to_json(event));
	fputs(data ?: "", writer->stream);
	free(data);
}

void meta_writer_free(struct meta_writer *writer)
{
	free(writer->bytes);
	writer->bytes = NULL;
	writer->capacity = 0;
}
