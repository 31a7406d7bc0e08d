// SPDX-License-Identifier: MIT
/* Goes back from a trace's end over each write to an address, and shows the value and the stack. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiptoe.h>

static void show(struct tiptoe_cursor *cursor, uint64_t addr)
{
	struct tiptoe_stack_frame frame = { .size = sizeof(frame) };
	struct tiptoe_step step = { .size = sizeof(step) };
	uint8_t states[sizeof(uint64_t)];
	uint64_t value;

	if (tiptoe_cursor_get_step(cursor, &step) <= 0)
		return;
	printf("%" PRIu64 ", thread %" PRIu64 ": %s", tiptoe_cursor_tell(cursor), step.tid,
	       step.text);
	if (tiptoe_cursor_read(cursor, addr, sizeof(value), &value, states) > 0)
		printf(", over 0x%" PRIx64, value);
	for (size_t i = 0; tiptoe_cursor_get_frame(cursor, 0, i, &frame) > 0; i++)
		printf("\n    %s", frame.place.symbol ? frame.place.symbol : "?");
	putchar('\n');
}

int main(int argc, char **argv)
{
	struct tiptoe_search search = {
		.size = sizeof(search),
		.flags = TIPTOE_SEARCH_WRITE | TIPTOE_SEARCH_BACKWARDS,
	};
	struct tiptoe_cursor *cursor;
	struct tiptoe_trace *trace;
	int found = -1;

	if (argc != 3) {
		fputs("Usage: who_wrote FILE ADDRESS\n", stderr);
		return 2;
	}
	search.start = strtoull(argv[2], NULL, 16);
	search.end = search.start + sizeof(uint64_t);
	trace = tiptoe_trace_open(argv[1]);
	cursor = trace ? tiptoe_cursor_new(trace) : NULL;
	if (cursor && !tiptoe_cursor_seek(cursor, tiptoe_cursor_count(cursor)))
		while ((found = tiptoe_cursor_find(cursor, &search)) > 0)
			show(cursor, search.start);
	tiptoe_cursor_free(cursor);
	tiptoe_trace_close(trace);
	return found < 0;
}
