// SPDX-License-Identifier: MIT
#include "print/call_stack.h"

#include <inttypes.h>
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
