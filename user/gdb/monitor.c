// SPDX-License-Identifier: MIT
#include "gdb/monitor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "arch/register_names.h"
#include "print/call_stack.h"
#include "print/commands.h"
#include "trace/loc_resolver.h"
#include "util/numbers.h"
#include "util/text.h"

#define MAX_BYTES (UINT64_C(1) << 32)
#define HELP_COLUMN 28

struct monitor_call {
	struct monitor *monitor;
	struct debuggee *debuggee;
	struct timeline *timeline;
	uint64_t tid;
	char *argument;
	bool has_registers;
	struct thread_registers registers;
};

static int tell(struct monitor_call *call)
{
	const uint64_t n = call->debuggee->place.n;
	const struct address_map *map = timeline_modules(call->timeline, n);
	const struct thread_registers *registers = &call->registers;
	char *place = location_describe(ranges_get(&map->ranges, registers->pc), registers->pc);

	if (n < call->timeline->count)
		print(PLAIN, "Before instruction %" PRIu64, n);
	else
		print(PLAIN, "After the last instruction");
	print_line(PLAIN, " of %" PRIu64 ", thread %" PRIu64 " is at %s%s", call->timeline->count,
		   debuggee_thread_id(call->tid), place,
		   registers->is_outside ? ", where it left the recorded code" : "");
	if (call->has_registers && !registers->is_after && registers->n != n)
		print_line(PLAIN, "Its own next instruction is %" PRIu64, registers->n);
	free(place);
	return 0;
}

static int go(struct monitor_call *call, struct stopping_place place)
{
	run_control_jump(call->monitor->control, place);
	call->tid = place.tid;
	call->has_registers = debuggee_registers(call->debuggee, call->tid, &call->registers);
	return tell(call);
}

static int go_to_end_of_frame(struct monitor_call *call, bool backwards)
{
	const uint64_t n = !call->has_registers ? NO_MOMENT :
			   backwards ? timeline_call_of(call->timeline, call->registers.n) :
				       timeline_return_of(call->timeline, call->registers.n);
	struct stopping_place place;

	if (!backwards && call->has_registers &&
	    debuggee_departure(call->debuggee,
			       timeline_end_of(call->timeline, call->registers.n, false), &place,
			       &(uint64_t){ 0 }))
		return go(call, place);
	if (n != NO_MOMENT)
		return go(call, debuggee_place_at(call->debuggee, n));
	report_error("the trace does not have this function's %s", backwards ? "call" : "return");
	return report_hint("'monitor stack' shows the calls that it has");
}

static int go_to_call(struct monitor_call *call)
{
	return go_to_end_of_frame(call, true);
}

static int go_to_return(struct monitor_call *call)
{
	return go_to_end_of_frame(call, false);
}

static int go_to(struct monitor_call *call)
{
	const uint64_t count = call->timeline->count;
	uint64_t n;

	if (!strcasecmp(call->argument, "call") || !strcasecmp(call->argument, "return"))
		return go_to_end_of_frame(call, !strcasecmp(call->argument, "call"));
	if (number_parse_position(call->argument, count, &n) && n <= count)
		return go(call, debuggee_place_at(call->debuggee, n));
	report_error("there is no instruction '%s'", call->argument);
	return report_hint("give a number from 0 to %" PRIu64 ", end, end-N, call or return",
			   count - 1);
}

/* With the thread's registers, and the libraries of this moment. */
static int resolve(struct monitor_call *call, const char *text, struct locspec *loc)
{
	const struct qbdt_record now = { .n = call->debuggee->place.n,
					 .pc = call->registers.pc,
					 .before = &call->registers.state };
	struct cursor *cursor = cursor_open(call->debuggee->trace, 0);
	int result;

	if (!cursor)
		return -1;
	cursor_go_to(cursor, MIN(now.n, call->timeline->count - 1));
	result =
		locspec_resolve_at(cursor, call->has_registers ? &now : NULL, text, MAX_BYTES, loc);
	cursor_close(cursor);
	loc->size = result ? 0 : loc->size ?: call->debuggee->trace->arch->word_size;
	return result;
}

static int go_to_last_write(struct monitor_call *call)
{
	struct timeline_query query = { .tid = ANY_THREAD,
					.end = call->debuggee->place.n,
					.backwards = true };
	struct timeline_hit hit;
	struct locspec loc = {};
	uint64_t gap;
	bool is_found;

	if (resolve(call, call->argument, &loc))
		return -1;
	ranges_set(&query.writes, loc.addr, range_end(loc.addr, loc.size), call);
	is_found = timeline_find(call->timeline, &query, &hit);
	ranges_free(&query.writes);
	if (!is_found && call->timeline->has_given_up)
		return report_error("the search was interrupted");
	gap = timeline_last_gap(call->timeline, is_found ? hit.n + 1 : 0, query.end);
	if (gap != NO_MOMENT)
		report_warning("code that is not recorded may have written it before instruction "
			       "%" PRIu64,
			       gap);
	if (is_found)
		return go(call, (struct stopping_place){ hit.n, AFTER_SIGNALS, .tid = hit.tid });
	return report_error("the trace has no earlier write to the %" PRIu64 " bytes at 0x%" PRIx64,
			    loc.size, loc.addr);
}

static char *next_word(char **line)
{
	char *word = *line + strspn(*line, " \t"), *end = word + strcspn(word, " \t");

	*line = *end ? end + 1 : end;
	*end = '\0';
	return word;
}

/* A register is the thread's own, and memory is as it is at this moment. */
static char *choose_value(struct monitor_call *call, struct query_options *options)
{
	const char *text = call->argument;
	char *name = xasprintf("%.*s", (int)strcspn(text, ":"), text);
	const bool is_register =
		register_called(call->debuggee->trace->arch, name, &(struct named_register){});
	const uint64_t n = call->debuggee->place.n;
	struct locspec loc = {};

	free(name);
	if (is_register && call->has_registers) {
		options->n = call->registers.n;
		options->after |= call->registers.is_after;
		return xstrdup(text);
	}
	options->n = MIN(n, call->timeline->count - 1);
	options->after |= options->n != n;
	return resolve(call, call->argument, &loc) ?
		       NULL :
		       xasprintf("0x%" PRIx64 "/%" PRIu64, loc.addr, loc.size);
}

static int follow(struct monitor_call *call, int (*find)(struct findings *findings))
{
	struct query_options options = { .limit = DEFAULT_LIMIT,
					 .is_brief = true,
					 .selection = SELECTION_OF_ALL };
	struct query query;
	struct findings findings = { .query = &query };
	char *value;
	int result;

	while (!strncmp(call->argument, "--", 2)) {
		const char *option = next_word(&call->argument);

		if (!text_is_one_of(option, "--addresses --after --all")) {
			report_error("there is no option '%s' here", option);
			return report_hint("there are --addresses, --after and --all");
		}
		options.follows_addresses |= !strcmp(option, "--addresses");
		options.after |= !strcmp(option, "--after");
		options.lists_all |= !strcmp(option, "--all");
		call->argument = text_trim(call->argument);
	}
	options.value = value = choose_value(call, &options);
	result = value ? query_begin(&query, call->debuggee->trace, &options) : -1;
	if (!result) {
		result = find(&findings);
		if (!result)
			print_findings(&findings, false);
		findings_free(&findings);
		query_end(&query);
	}
	free(value);
	return result;
}

static int show_origin(struct monitor_call *call)
{
	return follow(call, findings_of_origin);
}

static int show_taint(struct monitor_call *call)
{
	return follow(call, findings_of_taint);
}

static int show_stack(struct monitor_call *call)
{
	struct timeline_step step;
	json_t *stack;

	if (!call->has_registers || !timeline_step_at(call->timeline, call->registers.n, &step))
		return report_error("none of this thread's instructions is recorded");
	stack = call_stack_json(call->timeline, call->registers.n, step.unpacked.record.pc);
	call_stack_print(stack);
	json_decref(stack);
	return 0;
}

static int set_switch(const struct monitor_call *call, bool *value)
{
	if (strcasecmp(call->argument, "on") != 0 && strcasecmp(call->argument, "off") != 0)
		return report_error("give on or off, not '%s'", call->argument);
	*value = !strcasecmp(call->argument, "on");
	return 0;
}

static int set_reverse(struct monitor_call *call)
{
	return set_switch(call, &call->monitor->is_reversed);
}

static int set_stale(struct monitor_call *call)
{
	return set_switch(call, &call->debuggee->shows_stale);
}

static int show_help(struct monitor_call *call);

static const struct monitor_command {
	const char *name, *argument, *summary;
	int (*run)(struct monitor_call *call);
} commands[] = {
	{ "when", "", "say which instruction is next", tell },
	{ "goto", "N", "go to before instruction N, which may be end or end-10", go_to },
	{ "call", "", "go back to this function's call", go_to_call },
	{ "return", "", "go on to where it has returned", go_to_return },
	{ "last-write", "LOC[/BYTES]", "go back to the last write to that memory",
	  go_to_last_write },
	{ "origin", "REG|LOC[/BYTES]", "follow a value back to where it came from", show_origin },
	{ "taint", "REG|LOC[/BYTES]", "follow a value on to what it reached", show_taint },
	{ "stack", "", "list the open calls as they were recorded", show_stack },
	{ "stale", "on|off", "show memory as last seen, though it may have changed", set_stale },
	{ "reverse", "on|off", "swap the directions of stepping and continuing", set_reverse },
	{ "help", "", "list these commands", show_help },
};

static int show_help(struct monitor_call *call)
{
	(void)call;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		print(PLAIN, "%s%s%s", commands[i].name, *commands[i].argument ? " " : "",
		      commands[i].argument);
		print_tab(HELP_COLUMN, 1);
		print_line(PLAIN, "%s", commands[i].summary);
	}
	return 0;
}

/* A caller's registers are those at its call, which is known by the stack pointer. */
static int choose_frame(struct monitor_call *call, const char *text)
{
	const unsigned int sp = call->debuggee->trace->arch->sp_slot;
	struct past_frame *frames = NULL;
	struct timeline_step step;
	size_t count = 0, i;
	uint64_t wanted;

	if (call->has_registers && number_parse_hex(text, &wanted))
		frames = frame_reader_stack(call->timeline->frames, call->registers.n, &count);
	for (i = 0; i < count; i++)
		if (frames[i].call_n.has &&
		    timeline_step_at(call->timeline, frames[i].call_n.value, &step) &&
		    step.unpacked.before.regs[sp] == wanted)
			break;
	if (i < count)
		call->registers =
			(struct thread_registers){ step.unpacked.before, step.unpacked.record.pc,
						   .n = frames[i].call_n.value };
	free(frames);
	if (i < count)
		return 0;
	report_error("the trace does not have the call that this frame made");
	return report_hint("'monitor stack' shows the calls that it has");
}

int monitor_run(struct monitor *monitor, uint64_t tid, char *line)
{
	struct debuggee *debuggee = monitor->control->debuggee;
	const char *first = next_word(&line);
	const char *frame = !strcmp(first, "frame") ? next_word(&line) : NULL;
	const char *name = frame ? next_word(&line) : first;
	struct monitor_call call = { monitor, debuggee, debuggee->timeline, tid,
				     .argument = text_trim(line) };

	for (const struct monitor_command *command = commands;
	     command < commands + ARRAY_SIZE(commands); command++) {
		if (strcasecmp(*name ? name : "help", command->name) != 0)
			continue;
		if (!*command->argument != !*call.argument)
			return report_error("%s takes %s", command->name,
					    *command->argument ? command->argument : "no argument");
		call.has_registers = debuggee_registers(debuggee, tid, &call.registers);
		return frame && choose_frame(&call, frame) ? -1 : command->run(&call);
	}
	report_error("there is no command '%s'", name);
	return report_hint("'monitor help' lists them");
}
