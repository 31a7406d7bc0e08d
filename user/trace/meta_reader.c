// SPDX-License-Identifier: MIT
#include "trace/meta_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "replay_log.h"
#include "util/alloc.h"
#include "util/text.h"

#define MAX_LINE_MIB 16
#define MAX_NESTING 8
#define MAX_VALUES 500000
#define CHECKPOINT_SPACING (64 << 10)

static ssize_t read_shared(void *cookie, char *bytes, size_t size)
{
	struct meta_reader *reader = cookie;
	const ssize_t count = pread(reader->fd, bytes, size, reader->position);

	reader->position += count > 0 ? count : 0;
	return count;
}

static int seek_shared(void *cookie, off64_t *offset, int whence)
{
	struct meta_reader *reader = cookie;

	reader->position = *offset += whence == SEEK_CUR ? reader->position : 0;
	return 0;
}

void meta_reader_open(struct meta_reader *reader, int fd)
{
	const cookie_io_functions_t shared = { .read = read_shared, .seek = seek_shared };

	*reader = (struct meta_reader){ .fd = fd,
					.log_fd = -1,
					.stream = fopencookie(reader, "r", shared) };
	if (!reader->stream)
		out_of_memory();
}

void meta_reader_close(struct meta_reader *reader)
{
	if (reader->stream)
		fclose(reader->stream);
	free(reader->text);
}

size_t meta_written_size(const struct meta_event *event)
{
	return meta_write_is_packed(event) ? event->write.size.value : strlen(event->write.hex) / 2;
}

char *meta_data_line(const struct meta_event *event)
{
	const size_t length = event->write.data_length;
	char *text = length ? xcalloc(length + 1, 1) : NULL;

	if (text &&
	    pread(event->write.reader->fd, text, length, (off_t)event->write.data_offset) < 0)
		*text = '\0';
	return text;
}

static bool unpack(const struct meta_event *event, uint8_t *bytes, size_t size)
{
	char *text = meta_data_line(event);
	json_t *data = json_loads(text, 0, NULL);
	const int length =
		b64_pton(json_get_text(data, "zstd"), (uint8_t *)text, event->write.data_length);
	const bool is_whole = length >= 0 && ZSTD_decompress(bytes, size, text, length) == size;

	json_decref(data);
	free(text);
	return is_whole;
}

uint8_t *meta_written_bytes(const struct meta_event *event, size_t *size)
{
	struct meta_reader *reader = event->write.reader;
	const char *hex = event->write.hex;
	uint8_t *bytes = xcalloc(*size = meta_written_size(event), 1);

	for (size_t i = 0; !meta_write_is_packed(event) && i < 2 * *size; i++)
		bytes[i / 2] = bytes[i / 2] << 4 | ((hex[i] & 15) + (hex[i] > '9' ? 9 : 0));
	if (event->write.in_log.has ?
		    log_read_data(reader->log_fd, event->write.in_log.value, bytes, *size) :
		    !event->write.data_length || unpack(event, bytes, *size))
		return bytes;
	if (!reader->bad_data_offset) {
		reader->bad_data_offset = event->write.data_offset	    ?:
						  event->write.in_log.value ?:
									      1;
		reader->is_bad_in_log = event->write.in_log.has;
		report_warning_once("the %s is damaged at byte offset %" PRIu64
				    ": what the kernel %s there is unknown",
				    event->write.in_log.has ? "log" : ".meta",
				    reader->bad_data_offset,
				    event->type == META_READ ? "read" : "wrote");
	}
	free(bytes);
	return NULL;
}

static bool is_plain(const char *text)
{
	while (*text >= ' ' && *text <= '~')
		text++;
	return !*text;
}

/* Returns false for what no recorder writes: odd keys, or deep nesting. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds it.
static bool make_printable(json_t *value, int depth)
{
	const char *key;
	json_t *inner;
	size_t i;

	if (depth > MAX_NESTING)
		return false;
	if (json_is_string(value) && !is_plain(json_string_value(value))) {
		char *text = text_printable(json_string_value(value), json_string_length(value));

		if (json_string_set(value, text))
			out_of_memory();
		free(text);
	}
	json_array_foreach(value, i, inner)
		if (!make_printable(inner, depth + 1))
			return false;
	json_object_foreach(value, key, inner)
		if (!is_plain(key) || !make_printable(inner, depth + 1))
			return false;
	return true;
}

static bool refuse(struct meta_reader *reader, const char *problem)
{
	snprintf(reader->problem, sizeof(reader->problem), "%s", problem);
	return false;
}

static bool refuse_key(struct meta_reader *reader, const char *key)
{
	snprintf(reader->problem, sizeof(reader->problem), "its \"%s\" is missing or malformed",
		 key);
	return false;
}

/* Passes over a `data` line unread, but for its end: other line endings make it longer. */
static bool skip_data(struct meta_reader *reader, struct meta_event *event)
{
	const uint64_t length = event->write.packed.value, size = event->write.size.value;
	ssize_t rest;

	if (!length || length > 2 * META_MAX_PACKED)
		return refuse_key(reader, "packed");
	if (!size || size > META_MAX_PACKED)
		return refuse_key(reader, "size");
	if (fseeko(reader->stream, (off_t)(reader->next_offset + length - 1), SEEK_SET))
		return refuse(reader, strerror(errno));
	rest = text_read_line(reader->stream, &reader->text, &reader->capacity, META_MAX_PACKED);
	reader->is_cut_short = !rest;
	if (rest <= 0)
		return refuse(reader, "its data does not follow it");
	event->write.data_offset = reader->next_offset;
	event->write.data_length = length - 1 + rest;
	reader->next_offset += event->write.data_length;
	reader->lines_skipped = 1;
	return true;
}

static bool check_write(struct meta_reader *reader, struct meta_event *event)
{
	const char *hex = event->write.hex;

	event->write.reader = reader;
	if (event->write.in_log.has)
		return event->write.size.value - 1 < META_MAX_PACKED || refuse_key(reader, "size");
	if (event->write.packed.has)
		return skip_data(reader, event);
	return (json_is_string(json_object_get(event->source, "value")) &&
		!hex[strspn(hex, "0123456789abcdefABCDEF")] && !(strlen(hex) % 2)) ||
	       refuse_key(reader, "value");
}

/* Takes over @line. Returns whether it is sound, and of a known type. */
static bool take_line(struct meta_reader *reader, struct meta_event *event, json_t *line)
{
	const bool is_printable = make_printable(line, 0);
	const char *bad_key = meta_from_json(event, line);

	if (bad_key)
		return refuse_key(reader, bad_key);
	if (!event->type || (meta_has_bytes(event) && !check_write(reader, event)))
		return false;
	if (!is_printable)
		return refuse(reader, "it has an unprintable key or is nested too deeply");
	if (event->type == META_SYSCALL)
		event->next_offset = reader->next_offset;
	if (event->type < META_MAP)
		return true;
	if (event->n < reader->last_n)
		return refuse(reader, "its \"n\" is lower than the line before's");
	reader->last_n = event->n;
	return true;
}

/* Returns the length, or 0 at the end or at a problem. */
static size_t read_line(struct meta_reader *reader)
{
	ssize_t length = text_read_line(reader->stream, &reader->text, &reader->capacity,
					(size_t)MAX_LINE_MIB << 20);

	reader->line_number += 1 + reader->lines_skipped;
	reader->lines_skipped = 0;
	reader->offset = reader->next_offset;
	if (length < 0)
		return refuse(reader,
			      errno == EFBIG ? "it is longer than 16 MiB" : strerror(errno));
	reader->next_offset += length;
	return length;
}

static bool may_be_summary(const char *text)
{
	/* These are most of a large file, as the recorder writes them. */
	static const char syscall[] = "{\"type\":\"syscall\"", write[] = "{\"type\":\"write\"";
	static const char mapping[] = "{\"type\":\"mapping\"", read[] = "{\"type\":\"read\"";

	if (!strncmp(text, syscall, strlen(syscall)) || !strncmp(text, mapping, strlen(mapping)))
		return false;
	if (!strncmp(text, write, strlen(write)) || !strncmp(text, read, strlen(read)))
		return strstr(text, "\"packed\"");
	return strstr(text, "\"module\"") || strstr(text, "\"end\"") || strstr(text, "\"file\"") ||
	       strstr(text, "\"meta\"") || strstr(text, "\"process\"");
}

/* A parsed value takes a hundred times the room of its text. */
static bool has_too_many_values(const char *text, size_t length)
{
	size_t count = 0;

	for (; length > MAX_VALUES && (text = strpbrk(text, ",[{")); text++)
		count++;
	return count > MAX_VALUES;
}

static bool checkpoint_is_due(const struct meta_index *index, uint64_t offset)
{
	return offset >= (index->count ? index->checkpoints[index->count - 1].offset : 0) +
				 CHECKPOINT_SPACING;
}

static void add_checkpoint(struct meta_index *index, const struct meta_reader *reader, uint64_t n)
{
	ARRAY_ADD(index->checkpoints, index->count, index->capacity) =
		(struct meta_checkpoint){ n, reader->offset, reader->line_number - 1 };
}

bool meta_read(struct meta_reader *reader, struct meta_event *event, struct meta_index *index)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	size_t length;

	meta_event_clear(event);
	while (!reader->problem[0] && (length = read_line(reader))) {
		const size_t start = strncmp(reader->text, byte_order_mark, 3) ? 0 : 3;
		/* A checkpoint is not worth parsing a long line for. */
		const bool is_due = index && checkpoint_is_due(index, reader->offset) &&
				    length < CHECKPOINT_SPACING / 16;
		json_t *line;

		if (index && !index->has_since)
			index->has_since = strstr(reader->text, "\"since\"");
		if (strspn(reader->text, " \t\r\n") == length ||
		    (index && !is_due && !may_be_summary(reader->text)))
			continue;
		reader->is_cut_short = false;
		if (has_too_many_values(reader->text, length))
			return refuse(reader, "it has more than 500000 values");
		line = json_loadb(reader->text + start, length - start, 0, NULL);
		if (!json_is_object(line)) {
			json_decref(line);
			reader->is_cut_short = reader->text[length - 1] != '\n';
			return refuse(reader, "it is not a JSON object");
		}
		if (take_line(reader, event, line)) {
			/* Reading from a checkpoint must meet the line of a concurrent chunk. */
			if (is_due && (index->has_since ? event->type == META_CHUNK :
							  event->type >= META_MAP))
				add_checkpoint(index, reader, event->n);
			if (!index || event->type <= META_MAP)
				return true;
		}
		meta_event_clear(event);
	}
	return false;
}

struct meta_checkpoint meta_checkpoint_before(const struct meta_index *index, uint64_t n)
{
	size_t count = index->count;

	while (count && index->checkpoints[count - 1].n >= n)
		count--;
	return count ? index->checkpoints[count - 1] : (struct meta_checkpoint){};
}

void meta_seek(struct meta_reader *reader, const struct meta_checkpoint *checkpoint)
{
	reader->line_number = checkpoint->lines_before;
	reader->lines_skipped = 0;
	reader->offset = reader->next_offset = checkpoint->offset;
	reader->last_n = checkpoint->n;
	reader->problem[0] = 0;
	reader->is_cut_short = false;
	if (fseeko(reader->stream, (off_t)checkpoint->offset, SEEK_SET))
		refuse(reader, strerror(errno));
}

int meta_copy_without_files(struct meta_reader *reader, FILE *output)
{
	for (ssize_t length;
	     (length = getline(&reader->text, &reader->capacity, reader->stream)) > 0;) {
		const bool is_whole = reader->text[length - 1] == '\n';
		json_t *line = !is_whole || strstr(reader->text, "\"file\"") ?
				       json_loads(reader->text, 0, NULL) :
				       NULL;

		if (line ? strcmp(json_get_text(line, "type"), "file") != 0 : is_whole)
			fprintf(output, "%s%s", reader->text, is_whole ? "" : "\n");
		json_decref(line);
	}
	return ferror(reader->stream) ? -1 : 0;
}
