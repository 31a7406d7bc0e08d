// SPDX-License-Identifier: MIT
#include "analysis/calls/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "qbdt_util.h"
#include "util/alloc.h"

#define NO_ARG (-1)
#define JUST_BEFORE 64

static const struct allocator {
	const char *name;
	int8_t size, count, freed, result; /* arguments; without @result, it returns the block */
} allocators[] = {
	{ "malloc", 0, NO_ARG, NO_ARG, NO_ARG },
	{ "valloc", 0, NO_ARG, NO_ARG, NO_ARG },
	{ "calloc", 1, 0, NO_ARG, NO_ARG },
	{ "realloc", 1, NO_ARG, 0, NO_ARG },
	{ "reallocarray", 2, 1, 0, NO_ARG },
	{ "memalign", 1, NO_ARG, NO_ARG, NO_ARG },
	{ "aligned_alloc", 1, NO_ARG, NO_ARG, NO_ARG },
	{ "posix_memalign", 2, NO_ARG, NO_ARG, 0 },
	{ "operator new(unsigned long)", 0, NO_ARG, NO_ARG, NO_ARG },
	{ "operator new[](unsigned long)", 0, NO_ARG, NO_ARG, NO_ARG },
	{ "free", NO_ARG, NO_ARG, 0, NO_ARG },
	{ "cfree", NO_ARG, NO_ARG, 0, NO_ARG },
	{ "operator delete(void*)", NO_ARG, NO_ARG, 0, NO_ARG },
	{ "operator delete[](void*)", NO_ARG, NO_ARG, 0, NO_ARG },
	{ "operator delete(void*, unsigned long)", NO_ARG, NO_ARG, 0, NO_ARG },
	{ "operator delete[](void*, unsigned long)", NO_ARG, NO_ARG, 0, NO_ARG },
};

struct heap {
	struct walk walk;
	struct heap_history *history;
	uint64_t n, addr, mask;
	struct map by_symbol; /* the allocator, or else the heap itself */
	struct heap_block *open[2]; /* whose address has not been given out again */
	uint64_t result_addr, stored; /* for posix_memalign() */
};

static const struct allocator *allocator_of(struct heap *heap, const struct frame *frame)
{
	const struct symbol *symbol = frame->stub ?: location_in(frame->module, frame->pc).symbol;
	void **slot;

	if (!symbol || frame->kind == FRAME_RUNNING)
		return NULL;
	slot = map_slot(&heap->by_symbol, (uintptr_t)symbol);
	if (!*slot) {
		char *name = frame_name(frame);

		*slot = heap;
		for (size_t i = 0; i < ARRAY_SIZE(allocators); i++)
			if (!strcmp(name, allocators[i].name))
				*slot = (void *)&allocators[i];
		free(name);
	}
	return *slot == heap ? NULL : *slot;
}

/* A frame's mark says that an allocator is at work. Its data is that, in the outermost. */
static void enter(void *context, struct frame *frame, struct frame *caller)
{
	struct heap *heap = context;
	const struct allocator *allocator;

	if (frame->data)
		return;
	frame->mark = caller && caller->mark && frame->kind != FRAME_SIGNAL;
	allocator = frame->mark ? NULL : allocator_of(heap, frame);
	frame->data = (void *)allocator;
	frame->mark |= !!allocator;
	if (allocator && allocator->result != NO_ARG)
		heap->result_addr = frame->args[allocator->result];
}

static void note_free(struct heap *heap, uint64_t addr, struct heap_call call)
{
	for (size_t i = 0; i < ARRAY_SIZE(heap->open); i++) {
		struct heap_block *block = heap->open[i];

		if (block && block->addr == addr && block->free_count < MAX_FREES)
			block->frees[block->free_count++] = call;
	}
}

static void note_block(struct heap *heap, const struct heap_block *new)
{
	struct heap_history *history = heap->history;
	const uint64_t distance = heap->addr - new->addr;

	for (size_t i = 0; i < ARRAY_SIZE(heap->open); i++)
		if (heap->open[i] && heap->open[i]->addr == new->addr)
			heap->open[i] = NULL;
	if (new->allocation.n > heap->n)
		return;
	if (distance < MAX(new->size, 1)) {
		history->earlier = history->block;
		history->block = *new;
		history->below = (struct heap_block){};
		heap->open[0] = &history->block;
		heap->open[1] = NULL;
	} else if (distance >= new->size && distance - new->size < JUST_BEFORE &&
		   (!heap->open[1] || history->below.free_count ||
		    new->addr > history->below.addr)) {
		history->below = *new;
		heap->open[1] = &history->below;
	}
}

static void leave(void *context, struct frame *frame)
{
	const struct allocator *allocator = frame->data;
	struct heap *heap = context;
	struct heap_block new = {};

	if (!allocator || frame->end == FRAME_CONTINUED || !frame->arg_count)
		return;
	heap->history->has_allocator = true;
	new.allocation = (struct heap_call){ frame->n, frame->tid, frame->call_n, allocator->name };
	if (allocator->size != NO_ARG) {
		new.size = frame->args[allocator->size] *
			   (allocator->count == NO_ARG ? 1 : frame->args[allocator->count]);
		if (frame->has_result && allocator->result == NO_ARG)
			new.addr = frame->result & heap->mask;
		else if (frame->has_result && !(uint32_t)frame->result)
			new.addr = heap->stored & heap->mask;
	}
	/* A realloc() that fails keeps its block. */
	if (allocator->freed != NO_ARG && (new.addr || !new.size))
		note_free(heap, frame->args[allocator->freed] & heap->mask, new.allocation);
	if (new.addr)
		note_block(heap, &new);
}

static bool visit(void *context, const struct cursor_item *item, struct frame *frame,
		  bool is_chosen)
{
	struct heap *heap = context;
	const struct qbdt_inst *inst = frame ? &item->record->inst : NULL;

	(void)is_chosen;
	for (size_t i = 0; inst && i < inst->access_count; i++)
		if (inst->accesses[i].addr == heap->result_addr && inst->accesses[i].value &&
		    inst->accesses[i].size >= sizeof(uint64_t))
			heap->stored = get64(inst->accesses[i].value);
	return true;
}

int heap_find(const struct trace *trace, uint64_t n, uint64_t addr, struct heap_history *history)
{
	struct heap heap = { { .selection = SELECTION_OF_ALL },
			     history,
			     n,
			     addr & trace->arch->address_mask,
			     .mask = trace->arch->address_mask };
	const struct heap_block *block = &history->block;
	int result;

	*history = (struct heap_history){};
	if (walk_open(&heap.walk, trace, 0))
		return -1;
	walk_run(&heap.walk, (struct tracker_hooks){ enter, leave, .context = &heap }, visit);
	if (block->allocation.function && !(block->free_count && block->frees->n <= n))
		history->below = (struct heap_block){};
	result = walk_check(&heap.walk, true);
	map_free(&heap.by_symbol, NULL);
	cursor_close(heap.walk.cursor);
	return result;
}
