// SPDX-License-Identifier: MIT
/* One table of keys serves reading and writing, so the two cannot differ. */
#include "trace/meta.h"

#include <string.h>

#include "util/alloc.h"

#define MAX_FIELDS 16

enum field_type {
	FIELD_NUMBER,
	FIELD_OPTIONAL,
	FIELD_FLAG,
	FIELD_TEXT,
	FIELD_WORDS, /* an enum, or with MASK a list of words */
	FIELD_STRINGS,
	FIELD_JSON,
};

enum field_flag {
	REQUIRED = 1 << 0,
	HEX = 1 << 1,
	ALWAYS = 1 << 2, /* written even if it is false or empty */
	MASK = 1 << 3,
};

struct field {
	const char *key;
	uint16_t offset, size;
	uint8_t type, flags;
	const char *const *words;
};

/* clang-format off */
static const char *const causes[] = {
	"", "signal-frame", "mapping", "discarded", "syscall", "unrecorded", "shared", "kernel",
	"file", "freed", "fork", "exec", NULL
};
static const char *const resume_causes[] = {
	"signal", "sigreturn", "restart", "rseq", "debugger", "debugger-steps", "trigger",
	"unstepped", "vsyscall", "outside", NULL
};
static const char *const reasons[] = {
	"", "exit", "signal", "exec", "exec-32-bit", "uprobe", "left-cgroup", "max-insns",
	"max-bytes", "max-hits", "duration", "stop", "saved", "cut", "recovered",
	"no-debug-registers", "exclusive", "kprobes-off", "watchpoint", "interrupted", "stalled",
	"no-memory", "error", NULL
};

#define MEMBER(name) (((struct meta_event *)NULL)->name)
#define WORDS(key, name, flags, words) { key, offsetof(struct meta_event, name), \
	sizeof(typeof(MEMBER(name))), _Generic(MEMBER(name), uint64_t: FIELD_NUMBER, \
	struct optional: FIELD_OPTIONAL, bool: FIELD_FLAG, const char *: FIELD_TEXT, \
	unsigned int: FIELD_WORDS, struct meta_strings: FIELD_STRINGS, json_t *: FIELD_JSON), \
	flags, words }
#define KEY(key, name, flags) WORDS(key, name, flags, NULL)
#define N KEY("n", n, REQUIRED)
#define IN_THREAD N, KEY("tid", tid, REQUIRED)
#define SINCE KEY("since", since, 0)
#define TIME KEY("time_ns", time_ns, 0)
#define REGION IN_THREAD, KEY("addr", region.addr, REQUIRED | HEX), \
	KEY("size", region.size, REQUIRED), WORDS("cause", cause, 0, causes), SINCE

#define BYTES IN_THREAD, KEY("by", write.by, 0), SINCE, KEY("addr", write.addr, REQUIRED | HEX), \
	KEY("value", write.hex, 0), KEY("size", write.size, 0), KEY("packed", write.packed, 0), \
	KEY("in_log", write.in_log, 0)

static const struct schema {
	const char *type;
	struct field fields[MAX_FIELDS];
} schemas[] = {
	[META_HEAD] = { "meta", {
		KEY("version", head.version, REQUIRED), KEY("tiptoe", head.tiptoe, 0),
		KEY("arch", head.arch, 0), KEY("engine", head.engine, 0), KEY("pid", head.pid, 0),
		KEY("parent_pid", head.parent_pid, 0), KEY("command", head.command, 0),
		KEY("kernel", head.kernel, 0), KEY("cpu", head.cpu, 0),
		KEY("started", head.started, 0), KEY("outside", head.outside, 0),
		KEY("ordered", head.is_ordered, 0),
		KEY("command_truncated", head.is_command_truncated, 0),
		/* Last, where the recorder can overwrite it. */
		KEY("module_base", head.module_base, HEX) } },
	[META_FILE] = { "file", {
		KEY("name", file.name, REQUIRED), KEY("pid", file.pid, 0),
		KEY("parent_pid", file.parent_pid, 0), WORDS("cause", cause, 0, causes) } },
	[META_END] = { "end", {
		N, TIME, KEY("counted", end.counted, 0), KEY("interpreted", end.interpreted, 0),
		KEY("file_size", end.file_size, 0), KEY("waits", end.waits, 0),
		KEY("lost", end.lost, 0), WORDS("reason", end.reason, REQUIRED, reasons),
		KEY("status", end.status, 0), KEY("signal", end.signal, 0), KEY("tid", end.tid, 0),
		KEY("pc", end.pc, HEX), KEY("addr", end.addr, HEX), KEY("message", end.message, 0),
		KEY("dropped", end.dropped, 0) } },
	[META_FAILURE] = { "failure", { KEY("message", failure, REQUIRED) } },
	[META_PROGRESS] = { "progress", { N } },
	[META_PROCESS] = { "process", {
		KEY("auxv", process.auxv, 0), KEY("pac_mask", process.pac_mask, HEX) } },
	[META_MODULE] = { "module", {
		KEY("n", n, 0), KEY("id", module.id, REQUIRED), KEY("name", module.name, REQUIRED),
		KEY("path", module.path, 0), KEY("base", module.base, REQUIRED | HEX),
		KEY("end", module.end, HEX), KEY("slide", module.slide, REQUIRED | HEX),
		KEY("build_id", module.build_id, 0), KEY("soname", module.soname, 0),
		KEY("text", module.text, HEX), KEY("text_size", module.text_size, 0),
		KEY("dynamic", module.dynamic, HEX), KEY("main", module.is_main, ALWAYS) } },
	[META_SYMBOL] = { "symbol", {
		KEY("n", n, 0), KEY("module", symbol.module, REQUIRED),
		KEY("name", symbol.name, REQUIRED), KEY("addr", symbol.addr, REQUIRED | HEX),
		KEY("size", symbol.size, REQUIRED) } },
	[META_MAP] = { "map", {
		N, KEY("module", map.module, REQUIRED), KEY("start", map.start, REQUIRED | HEX),
		KEY("end", map.end, REQUIRED | HEX), KEY("unloaded", map.is_unloaded, 0) } },
	[META_MAPPING] = { "mapping", {
		N, KEY("start", mapping.start, REQUIRED | HEX),
		KEY("end", mapping.end, REQUIRED | HEX), KEY("rights", mapping.rights, 0),
		KEY("offset", mapping.offset, HEX), KEY("path", mapping.path, 0) } },
	[META_THREAD] = { "thread", { IN_THREAD, TIME } },
	[META_THREAD_END] = { "thread_end", { IN_THREAD, TIME } },
	[META_SYSCALL] = { "syscall", {
		IN_THREAD, KEY("index", index, REQUIRED), KEY("nr", nr, 0), TIME,
		KEY("result", result, HEX), KEY("duration_ns", duration_ns, 0),
		KEY("offset", offset, 0), KEY("strings", strings, ALWAYS), KEY("paths", paths, 0),
		KEY("undescribed", is_undescribed, 0), KEY("refused", is_refused, 0),
		KEY("alone", is_alone, 0), SINCE } },
	[META_SIGNAL] = { "signal", {
		IN_THREAD, KEY("signal", signal.number, REQUIRED), KEY("code", signal.code, 0),
		KEY("pc", signal.pc, HEX), KEY("handled", signal.is_handled, ALWAYS),
		KEY("addr", signal.addr, HEX) } },
	[META_RESUME] = { "resume", {
		IN_THREAD, KEY("pc", resume.pc, REQUIRED | HEX),
		WORDS("causes", resume.causes, MASK, resume_causes) } },
	[META_WRITE] = { "write", { BYTES } },
	[META_READ] = { "read", { BYTES } },
	[META_CLOBBER] = { "clobber", { REGION } },
	[META_VOLATILE] = { "volatile", { REGION } },
	[META_UNDECODED] = { "undecoded", { IN_THREAD } },
	[META_CHUNK] = { "chunk", {
		IN_THREAD, KEY("count", chunk.count, REQUIRED), KEY("start_ns", chunk.start_ns, 0),
		KEY("end_ns", chunk.end_ns, 0), SINCE } },
	[META_HIT] = { "hit", {
		IN_THREAD, KEY("number", hit.number, 0), KEY("pc", hit.pc, HEX),
		KEY("sp", hit.sp, HEX) } },
	[META_UNRECORDED_THREADS] = { "unrecorded_threads", { IN_THREAD } },
	[META_UNRECORDED_THREADS_END] = { "unrecorded_threads_end", { IN_THREAD } },
	[META_THREAD_NAME] = { "thread_name", { IN_THREAD, KEY("name", thread_name, REQUIRED) } },
	[META_THREAD_POINTER] = { "thread_pointer", {
		IN_THREAD, KEY("value", thread_pointer, REQUIRED | HEX) } },
};
/* clang-format on */

struct meta_event meta_event_copy(const struct meta_event *event)
{
	json_incref(event->source);
	return *event;
}

void meta_event_clear(struct meta_event *event)
{
	json_decref(event->source);
	memset(event, 0, sizeof(*event));
}

const char *meta_reason_name(enum meta_reason reason)
{
	return reason ? reasons[reason] : NULL;
}

static bool is_sound(const struct field *field, const json_t *value)
{
	const char *text = json_string_value(value);

	if (field->type != FIELD_NUMBER)
		return text;
	if (!text)
		return json_is_integer(value) && json_integer_value(value) >= 0;
	return !strncmp(text, "0x", 2) && text[2] && strlen(text + 2) <= 16 &&
	       !text[2 + strspn(text + 2, "0123456789abcdefABCDEF")];
}

static unsigned int read_words(const struct field *field, const json_t *value)
{
	const size_t count = field->flags & MASK ? json_array_size(value) : 1;
	unsigned int result = 0;

	for (size_t i = 0; i < count; i++) {
		const char *word =
			json_string_value(field->flags & MASK ? json_array_get(value, i) : value);

		for (unsigned int at = 0; word && field->words[at]; at++)
			if (!strcmp(word, field->words[at]))
				result |= field->flags & MASK ? 1U << at : at;
	}
	return result;
}

static void read_strings(struct meta_strings *strings, const json_t *array)
{
	const json_t *each;

	while (strings->count < ARRAY_SIZE(strings->list) &&
	       (each = json_array_get(array, strings->count)))
		strings->list[strings->count++] =
			(struct meta_string){ json_get_number(each, "arg"),
					      json_get_text(each, "text"),
					      json_get_flag(each, "truncated") };
}

static void read_field(const struct field *field, void *member, json_t *value)
{
	switch (field->type) {
	case FIELD_NUMBER:
		*(uint64_t *)member = json_to_number(value);
		break;
	case FIELD_OPTIONAL:
		*(struct optional *)member = optional_if(value, json_to_number(value));
		break;
	case FIELD_FLAG:
		*(bool *)member = json_is_true(value);
		break;
	case FIELD_TEXT:
		*(const char **)member = json_string_value(value) ?: "";
		break;
	case FIELD_WORDS:
		*(unsigned int *)member = read_words(field, value);
		break;
	case FIELD_STRINGS:
		read_strings(member, value);
		break;
	default:
		*(json_t **)member = value;
	}
}

const char *meta_from_json(struct meta_event *event, json_t *line)
{
	const char *name = json_get_text(line, "type");
	enum meta_type type = ARRAY_SIZE(schemas) - 1;

	while (type && strcmp(name, schemas[type].type) != 0)
		type--;
	memset(event, 0, sizeof(*event));
	event->type = type;
	event->source = line;
	for (const struct field *field = schemas[type].fields; field->key; field++) {
		json_t *value = json_object_get(line, field->key);

		if (field->flags & REQUIRED && !is_sound(field, value))
			return field->key;
		read_field(field, (char *)event + field->offset, value);
	}
	return NULL;
}

static json_t *write_words(const struct field *field, unsigned int value)
{
	json_t *list;

	if (!(field->flags & MASK))
		return value ? json_string(field->words[value]) : NULL;
	for (list = json_array(); value; value &= value - 1)
		json_array_append_new(list, json_string(field->words[__builtin_ctz(value)]));
	return list;
}

static json_t *write_strings(const struct meta_strings *strings)
{
	json_t *list = json_array();

	for (const struct meta_string *each = strings->list; each < strings->list + strings->count;
	     each++)
		json_array_append_new(list,
				      json_pack("{so so so*}", "arg", json_count(each->arg), "text",
						json_from_string(each->text), "truncated",
						each->is_truncated ? json_true() : NULL));
	return list;
}

/* NULL if the key is to be left out. */
static json_t *write_field(const struct field *field, const void *member)
{
	json_t *(*const number)(uint64_t) = field->flags & HEX ? json_hex : json_count;
	const struct optional *optional = member;

	switch (field->type) {
	case FIELD_NUMBER:
		return number(*(const uint64_t *)member);
	case FIELD_OPTIONAL:
		return optional->has ? number(optional->value) : NULL;
	case FIELD_FLAG:
		return *(const bool *)member ? json_true() :
		       field->flags & ALWAYS ? json_false() :
					       NULL;
	case FIELD_TEXT:
		return *(char *const *)member ? json_from_string(*(char *const *)member) : NULL;
	case FIELD_WORDS:
		return write_words(field, *(const unsigned int *)member);
	case FIELD_STRINGS:
		return ((const struct meta_strings *)member)->count || field->flags & ALWAYS ?
			       write_strings(member) :
			       NULL;
	default:
		return json_incref(*(json_t *const *)member);
	}
}

static bool is_unchanged(const struct field *field, const void *member, const void *was)
{
	/* These two have padding. Nothing changes the strings of a line that was read. */
	if (field->type == FIELD_OPTIONAL)
		return optional_equals(*(const struct optional *)member,
				       *(const struct optional *)was);
	return field->type == FIELD_STRINGS || !memcmp(member, was, field->size);
}

json_t *meta_to_json(const struct meta_event *event)
{
	const struct schema *schema = &schemas[event->type];
	json_t *line = json_copy(event->source) ?: json_pack("{ss}", "type", schema->type);
	struct meta_event was;

	if (event->source)
		meta_from_json(&was, event->source);
	for (const struct field *field = schema->fields; field->key; field++) {
		const char *member = (const char *)event + field->offset;
		json_t *value;

		if (event->source && is_unchanged(field, member, (char *)&was + field->offset))
			continue;
		value = write_field(field, member);
		if (value)
			json_put(line, field->key, value);
		else
			json_object_del(line, field->key);
	}
	return line;
}

char *meta_describe_cause(const struct meta_event *event)
{
	const struct field *field = schemas[event->type].fields;
	const json_t *word;
	size_t i, size;
	char *text;
	FILE *stream;

	while (field->type != FIELD_WORDS)
		field++;
	if (!(field->flags & MASK))
		return xstrdup(json_get_text(event->source, field->key));
	stream = open_memstream(&text, &size);
	if (!stream)
		out_of_memory();
	json_array_foreach(json_object_get(event->source, field->key), i, word)
		fprintf(stream, "%s%s", i ? ", " : "", json_string_value(word) ?: "?");
	fclose(stream);
	return text;
}
