// SPDX-License-Identifier: MIT
#include "print/heap_block.h"

#include <inttypes.h>

#include "analysis/calls/heap.h"
#include "print/call_stack.h"
#include "print/listing.h"

static json_t *call_json(struct timeline *timeline, const struct heap_call *call)
{
	json_t *object = json_pack("{so so ss}", "n", json_count(call->call_n), "tid",
				   json_count(call->tid), "function", call->function);
	struct timeline_step step;

	if (timeline_step_at(timeline, call->call_n, &step))
		json_put(object, "stack",
			 call_stack_json(timeline, call->call_n, step.unpacked.record.pc));
	return object;
}

/* NULL if there is none. */
static json_t *block_json(struct timeline *timeline, uint64_t n, const struct heap_block *block)
{
	json_t *frees;

	if (!block->allocation.function)
		return NULL;
	frees = json_array();
	for (size_t i = 0; i < block->free_count; i++)
		json_array_append_new(frees, call_json(timeline, &block->frees[i]));
	return json_pack("{so so ss so so}", "addr", json_hex(block->addr), "size",
			 json_count(block->size), "state",
			 block->free_count && block->frees->n <= n ? "freed" : "allocated",
			 "allocated", call_json(timeline, &block->allocation), "freed", frees);
}

json_t *heap_block_json(struct timeline *timeline, uint64_t n, uint64_t addr)
{
	struct heap_history history;

	if (heap_find(timeline->trace, n, addr, &history))
		return NULL;
	if (!history.has_allocator)
		report_warning(
			"%s has no call of malloc or its kin by name; --symbols can give the names",
			timeline->trace->path);
	return json_pack("{so so* so* so*}", "addr",
			 json_hex(addr & timeline->trace->arch->address_mask), "block",
			 block_json(timeline, n, &history.block), "earlier",
			 block_json(timeline, n, &history.earlier), "below",
			 block_json(timeline, n, &history.below));
}

static void print_call(const char *what, const json_t *call, bool with_stack)
{
	if (with_stack)
		print_newline();
	print(PLAIN, "%s by ", what);
	print(YELLOW, "%s", json_get_text(call, "function"));
	print(PLAIN, " at %" PRIu64 ", in thread %" PRIu64, json_get_number(call, "n"),
	      json_get_number(call, "tid"));
	if (with_stack && json_has(call, "stack")) {
		call_stack_print(json_object_get(call, "stack"));
		return;
	}
	print_location_of(json_array_get(json_object_get(call, "stack"), 0), ", from ", BLUE,
			  YELLOW);
	print_newline();
}

static void print_block(const json_t *heap, const char *key, const char *heading, bool with_stacks)
{
	const json_t *block = json_object_get(heap, key), *call;
	size_t i;

	if (!block)
		return;
	print_newline();
	print_line(BOLD, "%s: %" PRIu64 " bytes at %s, now %s; %s is at offset %" PRIu64, heading,
		   json_get_number(block, "size"), json_get_text(block, "addr"),
		   json_get_text(block, "state"), json_get_text(heap, "addr"),
		   json_get_number(heap, "addr") - json_get_number(block, "addr"));
	print_call("Allocated", json_object_get(block, "allocated"), with_stacks);
	json_array_foreach(json_object_get(block, "freed"), i, call)
		print_call(i ? "Freed again" : "Freed", call, with_stacks);
}

void heap_block_print(const json_t *heap)
{
	if (heap && !json_has(heap, "block")) {
		print_newline();
		print_line(BOLD, "No block that was allocated in the trace by then has held %s",
			   json_get_text(heap, "addr"));
	}
	print_block(heap, "block", "Heap block", true);
	print_block(heap, "earlier", "Before it", false);
	print_block(heap, "below", "Just below", !json_has(heap, "block"));
}
