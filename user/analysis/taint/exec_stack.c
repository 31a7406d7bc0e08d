// SPDX-License-Identifier: MIT
/* Exec puts the strings end to end, so one that was never read still has known bounds. */
#include "analysis/taint/exec_stack.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "qbdt_util.h"
#include "state/memory_at.h"
#include "util/alloc.h"
#include "util/text.h"

#define MAX_STACK (UINT64_C(8) << 20)
#define USUAL_STACK (64 << 10)
#define WORD sizeof(uint64_t)
#define RANDOM_BYTES 16

struct reading {
	struct exec_stack *stack;
	struct memory_window window;
	const struct trace *trace;
};

static void add(struct exec_stack *stack, uint64_t addr, uint64_t size, char *name, bool is_text)
{
	ARRAY_ADD(stack->parts, stack->count, stack->capacity) =
		(struct exec_part){ addr, size, name, is_text };
	ranges_set(&stack->by_address, addr, range_end(addr, size), (void *)stack->count);
}

/* How many bytes from @addr on are known, and where they are. */
static size_t known_at(const struct reading *reading, uint64_t addr, const char **bytes)
{
	const uint64_t first = addr - reading->window.addr;
	size_t at = first;

	while (at < reading->window.size && reading->window.states[at] == BYTE_KNOWN &&
	       at - first < PATH_MAX * 32)
		at++;
	*bytes = at > first ? (const char *)reading->window.bytes + first : "";
	return at - first;
}

/* 0 if it is not known. */
static uint64_t word_at(const struct reading *reading, uint64_t addr, bool *is_known)
{
	const uint64_t at = addr - reading->window.addr;

	*is_known = at < reading->window.size - WORD &&
		    get64(reading->window.states + at) == UINT64_MAX / UINT8_MAX * BYTE_KNOWN;
	return *is_known ? get64(reading->window.bytes + at) : 0;
}

static uint64_t auxiliary(const struct trace *trace, uint64_t type)
{
	const json_t *pair;
	size_t i;

	json_array_foreach(trace->process.process.auxv, i, pair)
		if (json_to_number(json_array_get(pair, 0)) == type)
			return json_to_number(json_array_get(pair, 1));
	return 0;
}

/* With its NUL. @next is the string after it, or 0; without either bound, it is what was read. */
static uint64_t size_of(const struct reading *reading, uint64_t addr, uint64_t next)
{
	const char *bytes;
	const size_t known = known_at(reading, addr, &bytes);

	return next > addr ? next - addr : MIN(strnlen(bytes, known) + 1, known);
}

/* A script's command is not its interpreter's, but it is the end of that. */
static uint64_t typed_size(const struct trace *trace, uint64_t from_end)
{
	const struct meta_head *head = &trace->recording.head;
	const size_t count = json_array_size(head->command);

	if (head->is_command_truncated || from_end + 1 >= count)
		return 0;
	return 1 + text_unescaped_size(
			   json_string_value(json_array_get(head->command, count - 1 - from_end)) ?:
				   "");
}

static void add_arguments(struct reading *reading, uint64_t argc, uint64_t next)
{
	const uint64_t array = reading->stack->sp + WORD;
	bool is_known;

	for (uint64_t i = argc; i--;) {
		const uint64_t typed = typed_size(reading->trace, argc - 1 - i);
		const uint64_t addr = word_at(reading, array + i * WORD, &is_known) ?:
					      next && typed			    ? next - typed :
										      0;

		add(reading->stack, array + i * WORD, WORD, xasprintf("&argv[%" PRIu64 "]", i),
		    false);
		if (addr)
			add(reading->stack, addr,
			    next  ? next - addr :
			    typed ?:
				    size_of(reading, addr, 0),
			    xasprintf("argv[%" PRIu64 "]", i), true);
		next = addr;
	}
}

static void add_variable(struct reading *reading, uint64_t addr, uint64_t size, uint64_t index)
{
	const char *bytes;
	const size_t known = MIN(known_at(reading, addr, &bytes), size);
	const char *equals = memchr(bytes, '=', known);
	char *escaped = equals ? text_escape(bytes, equals - bytes) : NULL;
	const uint64_t lead = equals ? (uint64_t)(equals + 1 - bytes) : size;

	add(reading->stack, addr, lead, xasprintf("envp[%" PRIu64 "]", index), !equals);
	if (equals)
		add(reading->stack, addr + lead, size - lead, xasprintf("$%s", escaped), true);
	free(escaped);
}

/* Returns where the auxiliary vector is, or 0. */
static uint64_t add_environment(struct reading *reading, uint64_t array)
{
	bool is_known, has_next;
	uint64_t addr;

	for (uint64_t i = 0; (addr = word_at(reading, array, &is_known)); i++, array += WORD) {
		const uint64_t next = word_at(reading, array + WORD, &has_next);
		const uint64_t size =
			size_of(reading, addr,
				next || !has_next ? next : auxiliary(reading->trace, AT_EXECFN));

		add(reading->stack, array, WORD, xasprintf("&envp[%" PRIu64 "]", i), false);
		add_variable(reading, addr, size, i);
	}
	return is_known ? array + WORD : 0;
}

static void add_auxiliary(struct reading *reading, uint64_t addr)
{
#define NAME(type) [type] = #type
	static const char *const names[] = {
		NAME(AT_PHDR),	 NAME(AT_PHENT),  NAME(AT_PHNUM),	 NAME(AT_PAGESZ),
		NAME(AT_BASE),	 NAME(AT_FLAGS),  NAME(AT_ENTRY),	 NAME(AT_UID),
		NAME(AT_EUID),	 NAME(AT_GID),	  NAME(AT_EGID),	 NAME(AT_HWCAP),
		NAME(AT_CLKTCK), NAME(AT_SECURE), NAME(AT_HWCAP2),	 NAME(AT_PLATFORM),
		NAME(AT_RANDOM), NAME(AT_EXECFN), NAME(AT_SYSINFO_EHDR), NAME(AT_MINSIGSTKSZ),
	};
#undef NAME
	const json_t *pair;
	size_t i;

	json_array_foreach(reading->trace->process.process.auxv, i, pair) {
		const uint64_t type = json_to_number(json_array_get(pair, 0));
		const uint64_t value = json_to_number(json_array_get(pair, 1));

		if (addr)
			add(reading->stack, addr + (2 * i + 1) * WORD, WORD,
			    type < ARRAY_SIZE(names) && names[type] ?
				    xasprintf("auxv[%s]", names[type]) :
				    xasprintf("auxv[%" PRIu64 "]", type),
			    false);
		if (type == AT_RANDOM || type == AT_EXECFN || type == AT_PLATFORM)
			add(reading->stack, value,
			    type == AT_RANDOM ? RANDOM_BYTES : size_of(reading, value, 0),
			    xstrdup(names[type]), type != AT_RANDOM);
	}
}

static void add_all(struct reading *reading)
{
	const uint64_t sp = reading->stack->sp;
	bool is_known;
	const uint64_t argc = word_at(reading, sp, &is_known);
	const uint64_t environment = sp + (argc + 2) * WORD;
	uint64_t next;

	add(reading->stack, sp, WORD, xstrdup("argc"), false);
	if (!is_known || argc > reading->window.size / WORD)
		return;
	next = word_at(reading, environment, &is_known);
	add_arguments(reading, argc,
		      next || !is_known ? next : auxiliary(reading->trace, AT_EXECFN));
	add_auxiliary(reading, add_environment(reading, environment));
}

void exec_stack_load(struct exec_stack *stack, const struct trace *trace, uint64_t sp,
		     uint64_t addr)
{
	const uint64_t top = auxiliary(trace, AT_EXECFN);
	const size_t size = top - sp < MAX_STACK ? top - sp + PATH_MAX : USUAL_STACK;
	struct reading reading = { stack, { sp, .size = size }, trace };
	struct timeline *timeline;

	if (stack->is_loaded || !sp || addr - sp >= size)
		return;
	*stack = (struct exec_stack){ true, .sp = sp };
	reading.window.bytes = xcalloc(size, 1);
	reading.window.states = xcalloc(size, 1);
	timeline = timeline_open(trace);
	if (timeline && !memory_at(timeline, 0, &reading.window, 1))
		add_all(&reading);
	timeline_close(timeline);
	free(reading.window.bytes);
	free(reading.window.states);
}

const struct exec_part *exec_stack_at(const struct exec_stack *stack, uint64_t addr, uint64_t *size)
{
	const struct range range = ranges_from(&stack->by_address, addr);

	if (range.value)
		*size = MIN(*size, (range.start > addr ? range.start : range.end) - addr);
	return range.value && range.start <= addr ? &stack->parts[(uintptr_t)range.value - 1] :
						    NULL;
}

const struct exec_part *exec_stack_named(const struct exec_stack *stack, const char *name)
{
	for (size_t i = 0; i < stack->count; i++)
		if (!strcmp(stack->parts[i].name, name))
			return &stack->parts[i];
	return NULL;
}

void exec_stack_free(struct exec_stack *stack)
{
	while (stack->count)
		free(stack->parts[--stack->count].name);
	free(stack->parts);
	ranges_free(&stack->by_address);
}
