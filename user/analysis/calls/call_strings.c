// SPDX-License-Identifier: MIT
#include "analysis/calls/call_strings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "state/memory.h"
#include "state/staleness.h"
#include "util/alloc.h"

#define MAX_STRING (TIPTOE_MAX_CALLEE_STRING - 1)
#define MAX_CAPTURES 32 /* of calls that are open */
#define IS_LOST (BYTE_KNOWN + 1) /* it was written before it was read */

struct capture {
	uint64_t id, addr, size;
	unsigned int arg;
	bool is_counted; /* so it needs no NUL */
	uint8_t bytes[MAX_STRING + 1], states[MAX_STRING + 1];
};

struct call_strings {
	struct cursor *cursor;
	struct memory *memory; /* or NULL */
	struct staleness *staleness;
	struct map by_symbol; /* the function, or else this structure */
	struct capture captures[MAX_CAPTURES];
	size_t count;
};

struct call_strings *call_strings_create(struct cursor *cursor, bool from_start)
{
	struct call_strings *all = xcalloc(1, sizeof(*all));

	all->cursor = cursor;
	all->memory = from_start ? memory_create(cursor) : NULL;
	all->staleness = from_start ? staleness_create(cursor) : NULL;
	cursor->wants_reads = true;
	return all;
}

void call_strings_destroy(struct call_strings *all)
{
	if (all->memory) {
		memory_destroy(all->memory);
		staleness_destroy(all->staleness);
	}
	map_free(&all->by_symbol, NULL);
	free(all);
}

static void take_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct call_strings *all = context;
	const struct range range = effect_range(effect);

	(void)item;
	if (all->memory)
		memory_apply_effect(all->memory, effect);
	for (struct capture *capture = all->captures;
	     capture < all->captures + all->count && effect->kind <= EFFECT_ANYTHING; capture++) {
		for (uint64_t addr = MAX(range.start, capture->addr);
		     addr < MIN(range.end, range_end(capture->addr, capture->size)); addr++) {
			const size_t at = addr - capture->addr;

			if (capture->states[at] >= BYTE_KNOWN)
				continue;
			capture->states[at] = effect->kind == EFFECT_SEEN ? BYTE_KNOWN : IS_LOST;
			capture->bytes[at] =
				effect->kind == EFFECT_SEEN ? effect->value[addr - range.start] : 0;
		}
	}
}

void call_strings_take(struct call_strings *all, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = cursor_item_inst(item);

	if (!inst || inst->svc)
		effects_visit_kernel_reads(all->cursor, item, take_effect, all);
	if (all->staleness)
		staleness_visit(all->staleness, item, take_effect, all);
	else if (all->count)
		effects_visit(all->cursor, item, take_effect, all);
}

const struct library_call *call_strings_function(struct call_strings *all,
						 const struct frame *frame)
{
	const struct symbol *symbol = frame->stub ?: location_in(frame->module, frame->pc).symbol;
	void **slot;

	if (!symbol || frame->kind == FRAME_RUNNING || frame->kind == FRAME_SIGNAL)
		return NULL;
	slot = map_slot(&all->by_symbol, (uintptr_t)symbol);
	if (!*slot) {
		char *name = frame_name(frame);

		*slot = (void *)library_call_named(name) ?: all;
		free(name);
	}
	return *slot == all ? NULL : *slot;
}

void call_strings_begin(struct call_strings *all, const struct frame *frame, uint64_t id)
{
	const struct library_call *function = call_strings_function(all, frame);
	const char *count = function ? strchr(function->args, 'n') : NULL;
	const uint64_t limit = count ? frame->args[count - function->args] : UINT64_MAX;

	for (unsigned int arg = 0; function && arg < frame->arg_count && function->args[arg];
	     arg++) {
		struct capture *capture = &all->captures[all->count];

		if (!(library_call_strings(function) >> arg & 1) || !frame->args[arg] ||
		    all->count == MAX_CAPTURES)
			continue;
		all->count++;
		*capture = (struct capture){ id, frame->args[arg] & all->cursor->arch->address_mask,
					     MIN(limit, MAX_STRING + 1), arg,
					     .is_counted = limit <= MAX_STRING };
		if (all->memory)
			memory_read(all->memory, capture->addr, capture->size, capture->bytes,
				    capture->states);
	}
}

struct meta_strings *call_strings_end(struct call_strings *all, uint64_t id)
{
	struct qbdt_call call = {};
	struct meta_strings *strings;
	size_t kept = 0;

	for (const struct capture *each = all->captures; each < all->captures + all->count;
	     each++) {
		size_t size = 0;

		while (each->id == id && size < MIN(each->size, MAX_STRING) &&
		       each->states[size] == BYTE_KNOWN && each->bytes[size])
			size++;
		if (each->id == id && (each->states[0] == BYTE_KNOWN || !each->size))
			call.strings[call.string_count++] = (struct qbdt_call_string){
				.arg = each->arg,
				.truncated = size < each->size ? each->states[size] != BYTE_KNOWN ||
									 each->bytes[size] :
								 !each->is_counted,
				.text = { each->bytes, size }
			};
	}
	strings = call.string_count ? cursor_copy_strings(&call) : NULL;
	for (size_t i = 0; i < all->count; i++)
		if (all->captures[i].id != id && kept++ != i)
			all->captures[kept - 1] = all->captures[i];
	all->count = kept;
	return strings;
}
