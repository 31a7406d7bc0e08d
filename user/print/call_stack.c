// SPDX-License-Identifier: MIT
#include "print/call_stack.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "print/event_names.h"
#include "print/listing.h"

#define CALL_COLUMN 60

static json_t *frame_json(const struct address_map *map, const struct past_frame *frame,
			  uint64_t pc)
{
	char *name = frame_name_at(ranges_get(&map->ranges, frame->pc), frame->pc);
	json_t *object = json_object();

	if (pc)
		listing_put_pc(object, ranges_get(&map->ranges, pc), pc);
	json_put(object, "function", json_string(name));
	json_put(object, "kind", json_string(frame_kind_name(frame->kind)));
	json_put(object, "n", json_count(frame->n));
	if (frame->call_n.has)
		json_put(object, "call_n", json_count(frame->call_n.value));
	if (frame->signal)
		json_put(object, "signal_name", json_string(names_signal(frame->signal)));
	if (frame->is_untraced)
		json_put(object, "untraced", json_true());
	free(name);
	return object;
}

json_t *call_stack_json(struct timeline *timeline, uint64_t n, uint64_t pc)
{
	const struct address_map *map = timeline_modules(timeline, n);
	json_t *stack = json_array();
	size_t count;
	struct past_frame *frames = frame_reader_stack(timeline->frames, n, &count);

	for (size_t i = 0; i < count; i++)
		json_array_append_new(stack,
				      frame_json(map, &frames[i], i ? frames[i - 1].from_pc : pc));
	free(frames);
	return stack;
}

/* How many of the frames at @n have ended if that instruction has returned to @pc. */
static size_t count_returned(struct timeline *timeline, uint64_t n, uint64_t pc)
{
	size_t count, i = 0;
	struct past_frame *frames = frame_reader_stack(timeline->frames, n, &count);

	while (i < count && frames[i].kind == FRAME_TAIL_CALL)
		i++;
	i = i + 1 < count && frames[i].return_pc == pc ? i + 1 : 0;
	free(frames);
	return i;
}

/* The instruction that faults has no record, so its frames follow from the one before it. */
static json_t *stack_after(struct timeline *timeline, uint64_t n, const struct qbdt_inst *last,
			   uint64_t pc)
{
	const enum control_kind kind =
		timeline->trace->arch->control(last->pc, last->code, last->code_size).kind;
	const bool has_left =
		kind == CONTROL_CALL || kind == CONTROL_RETURN || kind == CONTROL_JUMP;
	json_t *stack = call_stack_json(timeline, n, has_left ? last->pc : pc);
	size_t returned = kind == CONTROL_RETURN ? count_returned(timeline, n, pc) : 0;
	const struct address_map *map = timeline_modules(timeline, n);

	if (returned)
		listing_put_pc(json_array_get(stack, returned), ranges_get(&map->ranges, pc), pc);
	while (returned--)
		json_array_remove(stack, 0);
	if (kind == CONTROL_CALL)
		json_array_insert_new(
			stack, 0,
			frame_json(map,
				   &(struct past_frame){ FRAME_CALL, .n = n + 1, pc, OPTIONAL(n) },
				   pc));
	return stack;
}

static json_t *crash_json(struct timeline *timeline, const struct past_signal *signal)
{
	const uint64_t n = timeline_thread_step(timeline, signal->tid, signal->n, true);
	const struct address_map *map = timeline_modules(timeline, signal->n);
	json_t *crash = json_pack("{ss so}", "signal_name", names_signal(signal->number), "tid",
				  json_count(signal->tid));
	struct timeline_step step;

	listing_put_pc(crash, ranges_get(&map->ranges, signal->pc), signal->pc);
	if (signal->addr.has)
		json_put(crash, "addr", json_hex(signal->addr.value));
	if (n == NO_MOMENT || !timeline_step_at(timeline, n, &step))
		return crash;
	json_put(crash, "n", json_count(n));
	json_put(crash, "stack", stack_after(timeline, n, &step.unpacked.record.inst, signal->pc));
	return crash;
}

json_t *call_stack_of_crash(const struct cursor *cursor)
{
	const struct meta_event *end = cursor->ending;
	struct timeline *timeline;
	struct past_signal *signals;
	json_t *crash = NULL;
	size_t count;

	if (!end || end->end.reason != REASON_SIGNAL || !end->n || cursor_error(cursor)->code ||
	    end->end.signal.value == SIGKILL || !(timeline = timeline_open(cursor->trace)))
		return NULL;
	signals = history_signals(timeline->tables, 0, timeline->count, &count);
	while (count-- && !crash)
		if (signals[count].number == end->end.signal.value && !signals[count].is_handled)
			crash = crash_json(timeline, &signals[count]);
	free(signals);
	timeline_close(timeline);
	return crash;
}

void call_stack_print(const json_t *stack)
{
	const json_t *frame;
	size_t i;

	json_array_foreach(stack, i, frame) {
		const char *kind = json_get_text(frame, "kind");

		if (!i)
			print_newline();
		print(DIM, "#%zu", i);
		print_tab(LOCATION_COLUMN, 1);
		if (json_has(frame, "pc"))
			print_location_of(frame, "", BLUE, YELLOW);
		else
			print(YELLOW, "%s", json_get_text(frame, "function"));
		print_tab(CALL_COLUMN, 2);
		if (json_has(frame, "pc") && !json_has(frame, "symbol") &&
		    strcmp(kind, "running") != 0)
			print(PLAIN, "in %s, ", json_get_text(frame, "function"));
		print(PLAIN, "since %" PRIu64, json_get_number(frame, "n"));
		if (json_has(frame, "signal_name"))
			print(RED, "  [%s]", json_get_text(frame, "signal_name"));
		else if (strcmp(kind, "call") != 0)
			print(CYAN, "  [%s]",
			      !strcmp(kind, "running")	 ? "no call seen" :
			      !strcmp(kind, "tail_call") ? "tail call" :
							   kind);
		if (json_get_flag(frame, "untraced"))
			print(DIM, "  [not recorded]");
		print_newline();
	}
}
