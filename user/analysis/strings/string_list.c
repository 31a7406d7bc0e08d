// SPDX-License-Identifier: MIT
#include "analysis/strings/string_list.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/strings/text_memory.h"
#include "symbols/match.h"
#include "trace/memory_layout.h"
#include "util/alloc.h"

#define MAX_WAITING_BYTES (128 << 20) /* then the rows so far are given, and forgotten */
#define MAX_SITES (1 << 20)
#define RECENT_SITES 4096
#define VECTOR_SIZE 16
#define FRAME_REACH 16384
#define STACK_REACH (8 << 20)

struct known_text {
	uint64_t hash, first_n, times;
	size_t row; /* one more than its index, or 0 */
	bool is_made;
};

struct strings {
	struct string_options *options;
	struct text_memory *memory;
	struct memory_layout layout;
	string_visitor *visit;
	void *context;
	bool is_stopped;

	const struct cursor_item *item;
	const struct frame *frame;
	uint64_t sp;

	struct string_site *sites; /* the first stands for none */
	size_t site_count, site_capacity;
	struct map site_numbers;
	uint32_t recent[RECENT_SITES];

	struct waiting_row {
		struct string_row *row;
		const struct known_text *text;
		uint32_t site;
	} * rows;
	size_t count, capacity, bytes;
	struct map texts;
};

/* A thread's data: the stamp of its last instruction that events can follow from. */
static uint64_t *last_stamp(const struct cursor_item *item)
{
	return item->thread->data;
}

static uint32_t find_site(struct strings *strings)
{
	const struct qbdt_record *record = strings->item->record;
	const struct walk *walk = &strings->options->walk;
	const struct frame *frame = strings->frame;
	const uint64_t key = map_mix(map_mix(record->pc, frame->call_pc),
				     record->inst.svc ? record->inst.svc->number << 32 : 0) +
			     record->tid;
	uint32_t *recent = &strings->recent[key % RECENT_SITES];
	const struct string_site *site = &strings->sites[*recent];
	const struct module *module;
	void **slot;

	if (site->pc == record->pc && site->frame.call_pc == frame->call_pc &&
	    site->frame.pc == frame->pc && site->tid == record->tid && !record->inst.svc)
		return *recent;
	module = cursor_module_at(walk->cursor, record->pc);
	if (strings->site_count == MAX_SITES)
		return 0;
	slot = map_slot(&strings->site_numbers,
			map_mix(map_mix(key, frame->pc), (uintptr_t)module));
	if (!*slot) {
		*slot = (void *)strings->site_count;
		ARRAY_ADD(strings->sites, strings->site_count, strings->site_capacity) =
			(struct string_site){
				record->tid,
				record->pc,
				optional_if(record->inst.svc,
					    record->inst.svc ? record->inst.svc->number : 0),
				module,
				{ frame->pc, frame->call_pc, frame->module, frame->call_module,
				  frame->stub },
				selection_has_thread(&walk->selection, record->tid) &&
					(selection_has_module(&walk->selection, module) ||
					 selection_has_module(&walk->selection, frame->call_module))
			};
	}
	return *recent = (uintptr_t)*slot;
}

static uint64_t stamp(void *context)
{
	struct strings *strings = context;

	if (strings->frame)
		return strings->item->record->n << STAMP_BITS | find_site(strings);
	return strings->item->thread ? *last_stamp(strings->item) : 0;
}

static bool is_pointer(void *context, uint64_t word)
{
	const struct strings *strings = context;

	return word - strings->sp + STACK_REACH < 2 * STACK_REACH ||
	       ranges_get(&strings->layout.ranges, word) ||
	       cursor_module_at(strings->options->walk.cursor, word);
}

static int compare_rows(const void *left, const void *right)
{
	const struct string_row *a = ((const struct waiting_row *)left)->row;
	const struct string_row *b = ((const struct waiting_row *)right)->row;

	return COMPARE(a->n, b->n) ?: COMPARE(a->addr, b->addr);
}

static void give_rows(struct strings *strings)
{
	if (strings->count)
		qsort(strings->rows, strings->count, sizeof(*strings->rows), compare_rows);
	for (const struct waiting_row *each = strings->rows;
	     each < strings->rows + strings->count && !strings->is_stopped; each++) {
		struct string_row *row = each->row;

		row->site = &strings->sites[each->site];
		row->is_made = row->is_written && each->text->is_made;
		row->times = strings->options->lists_all ? 1 : each->text->times;
		if (row->is_made || !strings->options->only_made)
			strings->is_stopped = !strings->visit(strings->context, row);
	}
	while (strings->count)
		free(strings->rows[--strings->count].row);
	strings->bytes = 0;
	map_free(&strings->texts, free);
}

static void found(void *context, const struct found_text *found)
{
	struct strings *strings = context;
	const uint32_t site = found->stamp & (STAMP_IS_WRITE - 1);
	const struct string_row new = { found->stamp >> STAMP_BITS, found->addr, found->size,
					.is_wide = found->is_wide,
					.is_written = found->stamp & STAMP_IS_WRITE };
	struct known_text *text = map_get_or_add(
		&strings->texts, map_hash(found->text, found->length), sizeof(*text));
	struct waiting_row *waiting = text->row ? &strings->rows[text->row - 1] : NULL;

	if (!text->times++ || new.n < text->first_n) {
		text->first_n = new.n;
		text->is_made = new.is_written && !strings->sites[site].syscall.has;
	}
	strings->bytes += text->times == 1 ? 2 * sizeof(*text) : 0;
	if (!strings->sites[site].is_chosen)
		return;
	if (!waiting || strings->options->lists_all) {
		struct string_row *row = xcalloc(1, sizeof(*row) + found->length + 1);

		*row = new;
		memcpy(row->text, found->text, found->length);
		ARRAY_ADD(strings->rows, strings->count, strings->capacity) =
			(struct waiting_row){ row, text, site };
		text->row = strings->count;
		strings->bytes += 2 * sizeof(*row) + found->length;
	} else if (new.n < waiting->row->n) {
		memcpy(waiting->row, &new, offsetof(struct string_row, text));
		waiting->site = site;
	}
}

/* Lazy binding saves the vector registers, and with them what string functions have left there. */
static bool is_binding(struct strings *strings)
{
	const size_t number = stamp(strings) & (STAMP_IS_WRITE - 1);
	const struct string_site *site = &strings->sites[number];

	return site->module && site->module != site->frame.module &&
	       match_is_loader(site->module->name);
}

static void take_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct strings *strings = context;
	struct effect taken = *effect;

	(void)item;
	if (effect->kind == EFFECT_WRITE && effect->size >= VECTOR_SIZE &&
	    effect->addr - strings->sp + FRAME_REACH < 2 * FRAME_REACH && is_binding(strings))
		taken.value = NULL;
	text_memory_take(strings->memory, &taken);
}

static void take_layout(void *context, const struct meta_event *line)
{
	if (line->type == META_MAPPING)
		memory_layout_set(&((struct strings *)context)->layout, &line->mapping);
}

static void take_image(void *context, const struct cursor_item *item)
{
	struct strings *strings = context;

	strings->item = item;
	strings->frame = NULL;
	if (!item->thread)
		effects_visit(strings->options->walk.cursor, item, take_effect, strings);
}

static bool take_item(void *context, const struct cursor_item *item, struct frame *frame,
		      bool is_chosen)
{
	struct strings *strings = context;
	const struct cursor *cursor = strings->options->walk.cursor;
	const struct qbdt_inst *inst = frame ? &item->record->inst : NULL;

	(void)is_chosen;
	strings->frame = frame;
	/* What a long copy, the kernel or code out of scope wrote may follow as events. */
	if (inst && (inst->svc || cursor->trace->is_scoped ||
		     (inst->access_count && !inst->accesses[inst->access_count - 1].value)))
		*last_stamp(item) = stamp(strings);
	if (inst && !inst->access_count && !inst->svc)
		return true;
	if (inst && item->record->before)
		strings->sp = item->record->before->regs[cursor->arch->sp_slot];
	if (!inst || inst->svc)
		effects_visit_kernel_reads(cursor, item, take_effect, strings);
	effects_visit(cursor, item, take_effect, strings);
	if (strings->bytes > MAX_WAITING_BYTES)
		give_rows(strings);
	return !strings->is_stopped;
}

int string_list_visit(const struct trace *trace, struct string_options *options,
		      string_visitor *visit, void *context)
{
	struct walk *walk = &options->walk;
	struct strings *strings;
	int result;

	if (walk_open(walk, trace, sizeof(uint64_t)))
		return -1;
	strings = xcalloc(1, sizeof(*strings));
	strings->options = options;
	strings->visit = visit;
	strings->context = context;
	strings->memory = text_memory_create(
		options->min, (struct text_hooks){ stamp, is_pointer, found, strings });
	ARRAY_ADD(strings->sites, strings->site_count, strings->site_capacity) =
		(struct string_site){ .is_chosen = !walk->selection.tid_count &&
						   !walk->selection.module_count };
	walk->cursor->wants_reads = true;
	walk->cursor->watch_layout = take_layout;
	walk->watch = take_image;
	walk->cursor->context = walk->watch_context = strings;
	walk_run(walk, (struct tracker_hooks){ .context = strings }, take_item);
	result = text_memory_finish(strings->memory);
	give_rows(strings);
	result = result ?: strings->is_stopped ? 0 : walk_check(walk, true);
	cursor_close(walk->cursor);
	memory_layout_free(&strings->layout);
	map_free(&strings->site_numbers, NULL);
	free(strings->sites);
	free(strings->rows);
	free(strings);
	return result;
}
