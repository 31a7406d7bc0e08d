// SPDX-License-Identifier: MIT
#include "trace/notes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/numbers.h"
#include "util/staged_file.h"
#include "util/text.h"

#define MAX_LINE 65536
#define MAX_LINES 100000
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *const words[] = {
	[NOTE_BOOKMARK] = "bookmark", [NOTE_COMMENT] = "comment", [NOTE_NAME] = "name"
};

/* A name such as trace.bin is used again and again, so each recording has a section. */
static char *heading(const struct trace *trace)
{
	struct stat file = {};

	if (trace->has_meta)
		return xasprintf("recording %s 0x%" PRIx64, trace->recording.head.started,
				 trace->header.module.base);
	fstat(trace->fd, &file);
	return xasprintf("recording of %jd bytes", (intmax_t)file.st_size);
}

static char *cut_word(char **line)
{
	char *word = *line + strspn(*line, " \t"), *end = word + strcspn(word, " \t");

	*line = end + !!*end;
	*end = '\0';
	return word;
}

static bool parse_code(const struct trace *trace, char *place, struct note *note)
{
	char *offset = strrchr(place, '+'), *size = offset ? strchr(offset, '/') : NULL, *name;

	if (!offset)
		return false;
	*offset++ = '\0';
	if (size)
		*size++ = '\0';
	text_unescape(place, NULL);
	name = text_escape(place, strlen(place));
	note->module = module_table_match(&trace->modules, name, NULL);
	free(name);
	return note->module && number_parse_hex(offset, &note->at) &&
	       (!size || number_parse_size(size, &note->size));
}

static bool parse(const struct trace *trace, char *line, struct note *note)
{
	const char *word = cut_word(&line);
	char *place = cut_word(&line);

	for (note->kind = NOTE_NAME; note->kind && strcasecmp(word, words[note->kind]) != 0;)
		note->kind--;
	line = text_trim(line);
	if (!note->kind || !*line ||
	    !(note->kind == NOTE_BOOKMARK ? number_parse_size(place, &note->at) :
					    parse_code(trace, place, note)))
		return false;
	note->text = text_printable(line, strlen(line));
	return true;
}

static void take_line(struct notes *notes, const struct trace *trace, const char *own, char *line)
{
	char *copy = xstrdup(line);
	struct note note = {};

	if (!strncmp(line, "recording ", strlen("recording ")))
		notes->ends_with_own = !strcmp(line, own);
	else if (notes->ends_with_own && *line && *line != '#' && !parse(trace, copy, &note))
		report_warning_once(
			"%s.notes: line %zu is no bookmark, comment or name of this trace",
			trace->path, notes->count + 1);
	ARRAY_ADD(notes->list, notes->count, notes->capacity) =
		note.text ? note : (struct note){ .text = xstrdup(line) };
	free(copy);
}

int notes_read(struct notes *notes, const struct trace *trace)
{
	char *path = xasprintf("%s.notes", trace->path), *own = heading(trace), *line = NULL;
	const int fd = open(path, TRACE_OPEN_FLAGS);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	ssize_t size = stream || errno == ENOENT || errno == ENAMETOOLONG ? 0 : -1;
	size_t capacity = 0;

	*notes = (struct notes){ .ends_with_own = true };
	while (stream && (size = text_read_line(stream, &line, &capacity, MAX_LINE)) > 0) {
		if (notes->count == MAX_LINES || memchr(line, '\0', size)) {
			errno = notes->count == MAX_LINES ? EFBIG : EILSEQ;
			size = -1;
			break;
		}
		take_line(notes, trace, own,
			  text_trim(line + (strncmp(line, BYTE_ORDER_MARK, 3) ? 0 : 3)));
	}
	if (size < 0)
		report_warning_once("cannot read %s, which must be UTF-8 text: %m", path);
	notes->ends_with_own &= notes->count > 0;
	if (stream)
		fclose(stream);
	free(line);
	free(own);
	free(path);
	return size < 0 ? -1 : 0;
}

void notes_free(struct notes *notes)
{
	while (notes->count)
		free(notes->list[--notes->count].text);
	free(notes->list);
	*notes = (struct notes){};
}

const struct note *notes_find(const struct notes *notes, enum note_kind kind,
			      const struct module *module, uint64_t at)
{
	for (size_t i = notes->count; i--;) {
		const struct note *note = &notes->list[i];

		if (note->kind == kind && note->at == at &&
		    (!module || (note->module && note->module->file == module->file)))
			return note;
	}
	return NULL;
}

static void write_note(FILE *stream, const struct note *note)
{
	if (note->kind)
		fprintf(stream, "%s ", words[note->kind]);
	if (note->kind == NOTE_BOOKMARK)
		fprintf(stream, "%" PRIu64 " ", note->at);
	if (note->module) {
		for (const char *at = note->module->name; *at; at++)
			fprintf(stream, *at == ' ' ? "\\x%02x" : "%c", *at);
		fprintf(stream, "+0x%" PRIx64, note->at);
		fprintf(stream, note->size ? "/%" PRIu64 " " : " ", note->size);
	}
	fprintf(stream, "%s\n", note->text);
}

int notes_change(struct notes *notes, const struct trace *trace, const struct note *note)
{
	char *path = xasprintf("%s.notes", trace->path), *own = heading(trace);
	struct staged_file *file = NULL;
	const struct note *old;
	int result = -1;

	notes_free(notes);
	if (!notes_read(notes, trace))
		file = staged_file_open(path, trace->path);
	if (file) {
		old = notes_find(notes, note->kind, note->module, note->at);
		for (size_t i = 0; i < notes->count; i++)
			if (&notes->list[i] != old)
				write_note(file->stream, &notes->list[i]);
		if (*note->text && !notes->ends_with_own)
			fprintf(file->stream, "%s\n", own);
		if (*note->text)
			write_note(file->stream, note);
		notes_free(notes);
		result = staged_files_commit() | notes_read(notes, trace);
	}
	free(own);
	free(path);
	return result;
}

void notes_apply_name(struct trace *trace, const struct note *note)
{
	struct module *module;

	STAILQ_FOREACH(module, &trace->modules.list, link) {
		const struct symbol *old = ranges_get(&module->symbols, note->at);
		const uint64_t size = note->size ?: old && old->addr == note->at ? old->size : 0;

		if (module->file != note->module->file)
			continue;
		module_table_add_symbol(&trace->modules, module, note->text, note->at, size);
		ranges_set(&module->symbols, note->at, range_end(note->at, size ?: 1),
			   SLIST_FIRST(&trace->modules.symbols));
	}
}
