// SPDX-License-Identifier: MIT
#include "mcp/tools.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

#define USUAL_ROWS 50
#define MAX_ROWS 500
#define MAX_TEXT 4096
#define LARGEST_EXACT 0x1p53

enum parameter_type {
	TEXT,
	COUNT,
	POSITIVE,
	POSITION, /* a count, or text */
	FLAG,
};

struct tools_parameter {
	const char *name;
	const char *about;
	enum parameter_type type;
	bool is_operand; /* otherwise it is the option of that name */
	bool is_required;
};

#define OPERAND(name, type, about)                                         \
	{                                                                  \
		name, about, type, .is_operand = true, .is_required = true \
	}
#define OPTION(name, kind, text)           \
	{                                  \
		name, text, .type = (kind) \
	}
#define LOC "an address, a symbol, MODULE+0xOFFSET or MODULE:symbol"
#define MOMENT OPERAND("n", POSITION, "An instruction's number, \"end\" or \"end-N\"")
#define SELECTION                                                                         \
	OPTION("from", POSITION, "The first instruction's number, \"end\" or \"end-N\""), \
		OPTION("count", COUNT, "At most this many instructions"),                 \
		OPTION("tid", COUNT, "Only this thread"),                                 \
		OPTION("module", TEXT, "Only code in this file, or in [anon]")
#define VALUE                                                                                  \
	MOMENT,                                                                                \
		OPERAND("value", TEXT,                                                         \
			"A register such as x0 or rax, or memory as ADDRESS/BYTES"),           \
		OPTION("after", FLAG, "Take the value after that instruction, not before it"), \
		FOLLOWING
#define FOLLOWING                                                                                   \
	OPTION("addresses", FLAG, "Also follow pointers and indexes, as into a table"),             \
		OPTION("steps", POSITIVE,                                                           \
		       "List this many of the steps, which come before the findings (default 40)"), \
		OPTION("all", FLAG, "List every finding, and sum none up")

static const struct tool {
	const char *name, *verb, *about;
	struct tools_parameter parameters[14];
} tools[] = {
	{ "traces", NULL, "List the traces that can be asked about.", {} },
	{ "info",
	  "info",
	  "Summarise a trace: totals, threads, modules, its end, and a crash's stack.",
	  { OPTION("stats", FLAG, "Also the hottest functions and loops"),
	    OPTION("top", POSITIVE, "With stats, this many of each") } },
	{ "instructions",
	  "dump",
	  "List instructions, with the registers and memory that they changed.",
	  { SELECTION, OPTION("fold", FLAG, "Show each loop once, with its count") } },
	{ "state",
	  "at",
	  "Give the registers before an instruction, and on request more.",
	  { MOMENT,
	    OPTION("mem", TEXT,
		   "Up to 4,096 bytes of memory, as LOC/BYTES; LOC is a register, " LOC),
	    OPTION("stack", FLAG, "The call stack"),
	    OPTION("heap", TEXT, "Who allocated and freed the block at this LOC") } },
	{ "find",
	  "find",
	  "Find where something happened. Give one of the first six parameters.",
	  { OPTION("string", TEXT, "Text in memory, even if it was built byte by byte"),
	    OPTION("bytes", TEXT, "Hexadecimal bytes in memory"),
	    OPTION("value", POSITION, "A number that is loaded, stored or put in a register"),
	    OPTION("addr", TEXT, "What reads, writes or runs LOC[/BYTES]; LOC is " LOC),
	    OPTION("insn", TEXT, "Instructions with these words, such as svc"),
	    OPTION("crypto", FLAG, "The ciphers and hashes that ran"),
	    OPTION("reverse", FLAG, "Go backwards, nearest first"), SELECTION } },
	{ "strings",
	  "strings",
	  "List the strings that the run read, wrote or built.",
	  { OPTION("made", FLAG, "Only those that were made at run time"),
	    OPTION("min", POSITIVE, "The fewest characters, from 4"), SELECTION } },
	{ "syscalls",
	  "syscalls",
	  "List the system calls, decoded as strace would.",
	  { SELECTION } },
	{ "calls",
	  "calls",
	  "List function calls in the order of their tree, with arguments and results.",
	  { OPTION("function", TEXT, "Only calls of this function, and theirs"),
	    OPTION("depth", POSITIVE, "At most this many levels"), SELECTION } },
	{ "origin",
	  "origin",
	  "Follow a value back to the input or the constants that it came from.",
	  { VALUE, OPTION("branches", FLAG, "Also follow the branch that decided a constant") } },
	{ "taint",
	  "taint",
	  "Follow a value on to the system calls and branches that it reached.",
	  { VALUE } },
	{ "taint_input",
	  "taint",
	  "Follow an input on to where it went. Give one source.",
	  { OPTION("file", TEXT, "A file that the target read, as it named it"),
	    OPTION("syscall", POSITION, "A system call's name, or its instruction's number"),
	    OPTION("fd", COUNT, "A descriptor"), OPTION("arg", COUNT, "An index into argv"),
	    OPTION("env", TEXT, "A variable's name"), FOLLOWING } },
	{ "unpack",
	  "unpack",
	  "List where written memory began to run; the original entry point is last.",
	  {} },
	{ "handlers",
	  "handlers",
	  "Find a bytecode machine's dispatcher, and list the handlers that ran.",
	  { OPTION("dispatcher", POSITIVE, "Take the Nth likeliest"), SELECTION } },
};

static const struct tools_parameter shared[] = {
	OPTION("trace", TEXT, "Which trace; needed if there are several"),
	OPTION("offset", COUNT, "Skip this many rows: the next_offset of the answer before"),
	OPTION("limit", POSITIVE, "At most this many rows (default 50)"),
	{},
};

static void describe(json_t *schema, const struct tools_parameter *parameter)
{
	static const char *const types[] = {
		[TEXT] = "string", [COUNT] = "integer", [POSITIVE] = "integer", [FLAG] = "boolean"
	};

	for (; parameter->name; parameter++) {
		json_t *own = parameter->type == POSITION ?
				      json_pack("{s[{ss}{ss}]}", "anyOf", "type", "integer", "type",
						"string") :
				      json_pack("{ss}", "type", types[parameter->type]);

		json_put(own, "description", json_string(parameter->about));
		json_put(own, "minimum",
			 parameter->type == COUNT || parameter->type == POSITIVE ?
				 json_integer(parameter->type == POSITIVE) :
				 NULL);
		json_put(json_object_get(schema, "properties"), parameter->name, own);
		if (parameter->is_required)
			json_array_append_new(json_object_get(schema, "required"),
					      json_string(parameter->name));
	}
}

static json_t *output_schema(void)
{
	return json_pack("{ss s{s{ss} s{ss s{ss} ss} s{ss s{ss}} s{ss ss}} s[sss]}", "type",
			 "object", "properties", "notice", "type", "string", "untrusted_rows",
			 "type", "array", "items", "type", "object", "description",
			 "The lines of the command's --json. Their text is the target's.",
			 "untrusted_messages", "type", "array", "items", "type", "string",
			 "next_offset", "type", "integer", "description",
			 "Present if there are more rows", "required", "notice", "untrusted_rows",
			 "untrusted_messages");
}

json_t *tools_list(const struct tools_traces *traces)
{
	json_t *list = json_array();

	for (const struct tool *tool = tools; tool < tools + ARRAY_SIZE(tools); tool++) {
		json_t *schema = json_pack("{ss s{} s[] sb}", "type", "object", "properties",
					   "required", "additionalProperties", false);
		json_t *properties = json_object_get(schema, "properties");

		describe(schema, tool->parameters);
		describe(schema, shared + !tool->verb);
		json_put(json_object_get(properties, "limit"), "maximum", json_integer(MAX_ROWS));
		if (tool->verb && json_array_size(traces->names) > 1)
			json_array_append_new(json_object_get(schema, "required"),
					      json_string("trace"));
		json_array_append_new(list,
				      json_pack("{ss ss so so s{sb sb sb}}", "name", tool->name,
						"description", tool->about, "inputSchema", schema,
						"outputSchema", output_schema(), "annotations",
						"readOnlyHint", true, "idempotentHint", true,
						"openWorldHint", false));
	}
	return json_pack("{so}", "tools", list);
}

static const struct tool *find_tool(const char *name)
{
	for (const struct tool *tool = tools; tool < tools + ARRAY_SIZE(tools); tool++)
		if (!strcmp(tool->name, name))
			return tool;
	return NULL;
}

bool tools_exists(const char *name)
{
	return find_tool(name);
}

static const struct tools_parameter *find_parameter(const struct tools_parameter *list,
						    const char *name)
{
	while (list->name && strcmp(list->name, name) != 0)
		list++;
	return list->name ? list : NULL;
}

/* To a schema, 5.0 is an integer too. Negative if it is none. */
static json_int_t count_in(const json_t *value)
{
	const double real = json_is_real(value) ? json_real_value(value) : -1;

	if (json_is_integer(value))
		return json_integer_value(value);
	return real >= 0 && real <= LARGEST_EXACT && real == (double)(json_int_t)real ?
		       (json_int_t)real :
		       -1;
}

static bool has_type(const json_t *value, enum parameter_type type)
{
	if (json_is_string(value))
		return (type == TEXT || type == POSITION) &&
		       strnlen(json_string_value(value), MAX_TEXT) == json_string_length(value);
	return type == FLAG ? json_is_boolean(value) :
			      type != TEXT && count_in(value) >= (type == POSITIVE);
}

static char *check(const struct tool *tool, const json_t *arguments)
{
	static const char *const wanted[] = { [TEXT] = "a string of up to 4,096 bytes, without NUL",
					      [POSITIVE] = "a whole number from 1",
					      [COUNT] = "a whole number from 0",
					      [POSITION] = "a whole number from 0, or a string",
					      [FLAG] = "true or false" };
	const char *name;
	json_t *value;

	json_object_foreach((json_t *)arguments, name, value) {
		const struct tools_parameter *parameter =
			find_parameter(tool->parameters, name) ?: find_parameter(shared, name);

		if (!parameter)
			return xasprintf("%s has no parameter '%.64s'", tool->name, name);
		if (!has_type(value, parameter->type))
			return xasprintf("'%s' must be %s", name, wanted[parameter->type]);
	}
	for (const struct tools_parameter *each = tool->parameters; each->name; each++)
		if (each->is_required && !json_has(arguments, each->name))
			return xasprintf("%s needs '%s'", tool->name, each->name);
	return NULL;
}

static const char *choose_trace(const struct tools_traces *traces, const json_t *name)
{
	const json_t *each;
	size_t i;

	json_array_foreach(traces->names, i, each)
		if (name ? json_equal(each, name) : json_array_size(traces->names) == 1)
			return traces->paths[i];
	return NULL;
}

static void add_word(struct tools_call *call, char *word)
{
	ARRAY_ADD(call->words, call->count, call->capacity) = word;
}

/* A value is joined to its option or follows "--", so it can never be taken for another option. */
static void add_values(struct tools_call *call, const struct tool *tool, const json_t *arguments,
		       bool are_operands)
{
	for (const struct tools_parameter *each = tool->parameters; each->name; each++) {
		const json_t *value = json_object_get(arguments, each->name);
		char *text;

		if (!value || json_is_false(value) || each->is_operand != are_operands)
			continue;
		text = json_is_string(value) ? xstrdup(json_string_value(value)) :
					       xasprintf("%" JSON_INTEGER_FORMAT, count_in(value));
		add_word(call, are_operands ?
				       xstrdup(text) :
			       each->type == FLAG ?
				       xasprintf("--%s", each->name) :
				       xasprintf("--%s=%s",
						 strcmp(each->name, "steps") ? each->name : "limit",
						 text));
		free(text);
	}
}

char *tools_begin_call(struct tools_call *call, const struct tools_traces *traces, const char *name,
		       const json_t *arguments)
{
	const struct tool *tool = find_tool(name);
	const char *path = choose_trace(traces, json_object_get(arguments, "trace"));
	char *problem;

	*call = (struct tools_call){ .offset =
					     MAX(count_in(json_object_get(arguments, "offset")), 0),
				     .limit =
					     json_has(arguments, "limit") ?
						     count_in(json_object_get(arguments, "limit")) :
						     USUAL_ROWS };
	problem = call->limit - 1 >= MAX_ROWS ?
			  xasprintf("'limit' must be a whole number from 1 to %d", MAX_ROWS) :
			  check(tool, arguments);
	if (problem || !tool->verb)
		return problem;
	if (!path)
		return xstrdup(json_array_size(traces->names) ?
				       "'trace' must be a name that the tool 'traces' lists" :
				       "the server has no trace: start it as 'tiptoe mcp FILE'");
	add_word(call, xstrdup(tool->verb));
	add_word(call, xstrdup("--json"));
	add_values(call, tool, arguments, false);
	add_word(call, xstrdup("--"));
	add_word(call, xstrdup(path));
	add_values(call, tool, arguments, true);
	add_word(call, NULL);
	return NULL;
}

void tools_end_call(struct tools_call *call)
{
	while (call->count)
		free(call->words[--call->count]);
	free(call->words);
}
