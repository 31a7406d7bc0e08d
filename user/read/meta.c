// SPDX-License-Identifier: MIT
#include "read/meta.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/lines.h"
#include "common/numbers.h"
#include "common/text.h"

#define MAX_LINE_MIB 16
#define MAX_NESTING 8
#define MAX_VALUES 500000
#define MARK_SPACING (64 << 10)
#define HEX_DIGITS "0123456789abcdefABCDEF"

static const struct schema {
	const char *type;
	const char *numbers[6], *texts[3];
} schemas[] = {
	[META_HEAD] = { "meta", { "version" }, {} },
	[META_FILE] = { "file", {}, { "name" } },
	[META_END] = { "end", { "n" }, { "reason" } },
	[META_FAILURE] = { "failure", {}, { "message" } },
	[META_PROGRESS] = { "progress", { "n" }, {} },
	[META_MODULE] = { "module", { "id", "base", "slide" }, { "name" } },
	[META_SYMBOL] = { "symbol", { "module", "addr", "size" }, { "name" } },
	[META_MAP] = { "map", { "n", "start", "end", "module" }, {} },
	[META_THREAD] = { "thread", { "n", "tid" }, {} },
	[META_THREAD_END] = { "thread_end", { "n", "tid" }, {} },
	[META_SYSCALL] = { "syscall", { "n", "tid", "index" }, {} },
	[META_SIGNAL] = { "signal", { "n", "tid", "signal" }, {} },
	[META_RESUME] = { "resume", { "n", "tid", "pc" }, {} },
	[META_WRITE] = { "write", { "n", "tid", "addr" }, {} },
	[META_CLOBBER] = { "clobber", { "n", "tid", "addr", "size" }, {} },
	[META_VOLATILE] = { "volatile", { "n", "tid", "addr", "size" }, {} },
	[META_UNDECODED] = { "undecoded", { "n", "tid" }, {} },
	[META_CHUNK] = { "chunk", { "n", "tid", "count" }, {} },
	[META_HIT] = { "hit", { "n", "tid" }, {} },
	[META_UNRECORDED_THREADS] = { "unrecorded_threads", { "n", "tid" }, {} },
	[META_UNRECORDED_THREADS_END] = { "unrecorded_threads_end", { "n", "tid" }, {} },
	[META_THREAD_NAME] = { "thread_name", { "n", "tid" }, { "name" } },
};

static bool is_hex(const char *text)
{
	return !text[strspn(text, HEX_DIGITS)];
}

static bool is_number(const json_t *value)
{
	const char *text = json_string_value(value);

	if (!text)
		return json_is_integer(value) && json_integer_value(value) >= 0;
	return !strncmp(text, "0x", 2) && text[2] && strlen(text + 2) <= 16 && is_hex(text + 2);
}

bool meta_has(const json_t *object, const char *key)
{
	return json_object_get(object, key);
}

bool meta_get_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

uint64_t meta_get_number(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);

	if (json_is_string(value))
		return strtoull(json_string_value(value), NULL, 16);
	return json_integer_value(value);
}

const char *meta_get_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

bool meta_lists(const json_t *object, const char *key, const char *text)
{
	const json_t *item;
	size_t i;

	json_array_foreach(json_object_get(object, key), i, item)
		if (json_is_string(item) && !strcmp(json_string_value(item), text))
			return true;
	return false;
}

size_t meta_written_size(const struct meta_line *line)
{
	return line->data_length ? meta_get_number(line->json, "size") :
				   json_string_length(json_object_get(line->json, "value")) / 2;
}

char *meta_data_line(const struct meta_line *line)
{
	char *text = line->data_length ? xcalloc(line->data_length + 1, 1) : NULL;

	if (text && pread(fileno(line->file->stream), text, line->data_length,
			  (off_t)line->data_offset) < 0)
		*text = '\0';
	return text;
}

static uint8_t *unpack(const struct meta_line *line, size_t size)
{
	char *text = meta_data_line(line);
	json_t *data = json_loads(text, 0, NULL);
	uint8_t *bytes = line_unpack(meta_get_text(data, "zstd"), size);

	if (!bytes && !line->file->bad_data_offset) {
		line->file->bad_data_offset = line->data_offset;
		report_warning("the .meta is damaged at byte offset %" PRIu64
			       ": what the kernel wrote there is unknown",
			       line->data_offset);
	}
	json_decref(data);
	free(text);
	return bytes;
}

uint8_t *meta_written_bytes(const struct meta_line *line, size_t *size)
{
	const char *hex = meta_get_text(line->json, "value");
	uint8_t *bytes;

	*size = meta_written_size(line);
	if (line->data_length)
		return unpack(line, *size);
	bytes = xcalloc(*size, 1);
	for (size_t i = 0; i < 2 * *size; i++)
		bytes[i / 2] = bytes[i / 2] << 4 | ((hex[i] & 15) + (hex[i] > '9' ? 9 : 0));
	return bytes;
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

static bool refuse(struct meta_file *file, const char *problem)
{
	snprintf(file->problem, sizeof(file->problem), "%s", problem);
	return false;
}

static bool refuse_key(struct meta_file *file, const char *key)
{
	snprintf(file->problem, sizeof(file->problem), "its \"%s\" is missing or malformed", key);
	return false;
}

/* Passes over a `data` line unread, but for its end: other line endings make it longer. */
static bool skip_data(struct meta_file *file, struct meta_line *line)
{
	const uint64_t length = meta_get_number(line->json, "packed");
	const uint64_t size = meta_get_number(line->json, "size");
	ssize_t rest;

	if (!length || length > 2 * LINE_MAX_PACKED)
		return refuse_key(file, "packed");
	if (!size || size > LINE_MAX_PACKED)
		return refuse_key(file, "size");
	if (fseeko(file->stream, (off_t)(file->next_offset + length - 1), SEEK_SET))
		return refuse(file, strerror(errno));
	rest = read_limited_line(file->stream, &file->text, &file->capacity, LINE_MAX_PACKED);
	file->cut_short = !rest;
	if (rest <= 0)
		return refuse(file, "its data does not follow it");
	line->data_offset = file->next_offset;
	line->data_length = length - 1 + rest;
	file->next_offset += line->data_length;
	file->lines_skipped = 1;
	return true;
}

static bool check_write(struct meta_file *file, struct meta_line *line)
{
	const char *value = json_string_value(json_object_get(line->json, "value"));

	if (meta_has(line->json, "packed"))
		return skip_data(file, line);
	return (value && is_hex(value) && !(strlen(value) % 2)) || refuse_key(file, "value");
}

static bool check(struct meta_file *file, struct meta_line *line)
{
	const struct schema *schema = &schemas[line->type];

	for (const char *const *key = schema->numbers; *key; key++)
		if (!is_number(json_object_get(line->json, *key)))
			return refuse_key(file, *key);
	for (const char *const *key = schema->texts; *key; key++)
		if (!json_is_string(json_object_get(line->json, *key)))
			return refuse_key(file, *key);
	line->file = file;
	line->data_length = 0;
	if (line->type == META_WRITE && !check_write(file, line))
		return false;
	if (!make_printable(line->json, 0))
		return refuse(file, "it has an unprintable key or is nested too deeply");
	line->n = meta_get_number(line->json, "n");
	line->tid = meta_get_number(line->json, "tid");
	if (line->type < META_MAP)
		return true;
	if (line->n < file->last_n)
		return refuse(file, "its \"n\" is lower than the line before's");
	file->last_n = line->n;
	return true;
}

/* Returns the length, or 0 at the end or at a problem. */
static size_t read_line(struct meta_file *file)
{
	ssize_t length = read_limited_line(file->stream, &file->text, &file->capacity,
					   (size_t)MAX_LINE_MIB << 20);

	file->line_number += 1 + file->lines_skipped;
	file->lines_skipped = 0;
	file->offset = file->next_offset;
	if (length < 0)
		return refuse(file, errno == EFBIG ? "it is longer than 16 MiB" : strerror(errno));
	file->next_offset += length;
	return length;
}

static bool may_be_summary(const char *text)
{
	/* These are most of a large file, as the recorder writes them. */
	static const char syscall[] = "{\"type\":\"syscall\"", write[] = "{\"type\":\"write\"";

	if (!strncmp(text, syscall, strlen(syscall)))
		return false;
	if (!strncmp(text, write, strlen(write)))
		return strstr(text, "\"packed\"");
	return strstr(text, "\"module\"") || strstr(text, "\"end\"") || strstr(text, "\"file\"") ||
	       strstr(text, "\"meta\"");
}

/* A parsed value takes a hundred times the room of its text. */
static bool has_too_many_values(const char *text, size_t length)
{
	size_t count = 0;

	for (; length > MAX_VALUES && (text = strpbrk(text, ",[{")); text++)
		count++;
	return count > MAX_VALUES;
}

static bool mark_is_due(const struct meta_file *file)
{
	return file->offset >=
	       (file->mark_count ? file->marks[file->mark_count - 1].offset : 0) + MARK_SPACING;
}

static void add_mark(struct meta_file *file, uint64_t n)
{
	file->marks = xgrow(file->marks, &file->mark_capacity, file->mark_count + 1,
			    sizeof(*file->marks));
	file->marks[file->mark_count++] =
		(struct meta_mark){ n, file->offset, file->line_number - 1 };
}

static bool find_type(struct meta_line *line)
{
	const char *type = meta_get_text(line->json, "type");

	for (line->type = 0; line->type < ARRAY_SIZE(schemas); line->type++)
		if (!strcmp(type, schemas[line->type].type))
			return true;
	return false;
}

bool meta_read(struct meta_file *file, struct meta_line *line, bool summary_only)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	size_t length;

	meta_line_clear(line);
	while (!file->problem[0] && (length = read_line(file))) {
		size_t start = strncmp(file->text, byte_order_mark, 3) ? 0 : 3;
		/* A mark is not worth parsing a long line for. */
		bool marks = summary_only && mark_is_due(file) && length < MARK_SPACING / 16;

		if (summary_only && !file->has_since)
			file->has_since = strstr(file->text, "\"since\"");
		if (strspn(file->text, " \t\r\n") == length ||
		    (summary_only && !marks && !may_be_summary(file->text)))
			continue;
		file->cut_short = false;
		if (has_too_many_values(file->text, length))
			return refuse(file, "it has more than 500000 values");
		line->json = json_loadb(file->text + start, length - start, 0, NULL);
		if (!json_is_object(line->json)) {
			file->cut_short = file->text[length - 1] != '\n';
			refuse(file, "it is not a JSON object");
		} else if (find_type(line) && check(file, line)) {
			/* Reading from a mark must meet the line of a concurrent chunk. */
			if (marks &&
			    (file->has_since ? line->type == META_CHUNK : line->type >= META_MAP))
				add_mark(file, line->n);
			if (!summary_only || line->type <= META_MAP)
				return true;
		}
		meta_line_clear(line);
	}
	return false;
}

struct meta_mark meta_mark_before(const struct meta_file *file, uint64_t n)
{
	size_t count = file->mark_count;

	while (count && file->marks[count - 1].n >= n)
		count--;
	return count ? file->marks[count - 1] : (struct meta_mark){};
}

void meta_go_to(struct meta_file *file, const struct meta_mark *mark)
{
	file->line_number = mark->lines_before;
	file->lines_skipped = 0;
	file->offset = file->next_offset = mark->offset;
	file->last_n = mark->n;
	file->problem[0] = 0;
	file->cut_short = false;
	if (fseeko(file->stream, (off_t)mark->offset, SEEK_SET))
		refuse(file, strerror(errno));
}

void meta_rewind(struct meta_file *file)
{
	meta_go_to(file, &(struct meta_mark){});
}

void meta_close(struct meta_file *file)
{
	if (file->stream)
		fclose(file->stream);
	free(file->text);
	free(file->marks);
}

void meta_line_clear(struct meta_line *line)
{
	json_decref(line->json);
	line->json = NULL;
}
