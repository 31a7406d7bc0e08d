// SPDX-License-Identifier: MIT
#include "state/history.h"

#include <elf.h>
#include <stdlib.h>

#include "arch/x86.h"
#include "isa/a64/a64_fields.h"

#define MIN_GENERATION 256

enum thread_change {
	THREAD_BEGINS,
	THREAD_ENDS,
	THREAD_IS_NAMED,
	THREAD_SETS_POINTER,
};

void history_writer_init(struct history_writer *writer, struct index_writer *index,
			 const struct arch *arch)
{
	const bool is_arm64 = arch->elf_machine == EM_AARCH64;

	writer->index = index;
	/* msr tpidr_el0, Xt; or the group of wrfsbase r64. */
	writer->pointer_mask = is_arm64 ? 0xffffffe0 : 0xfffffeff;
	writer->pointer_code = is_arm64 ? 0xd51bd040 : 0xae0f48f3;
}

void history_writer_free(struct history_writer *writer)
{
	memory_layout_free(&writer->layout);
	free(writer->entry.data);
}

static void put_text(struct bytes *entry, const char *text)
{
	bytes_append(entry, text, strlen(text) + 1);
}

static const char *get_text(struct bytes_view *entry)
{
	return bytes_take(entry, strlen(entry->at) + 1).at;
}

static void add_mapping(struct history_writer *writer, uint64_t n,
			const struct meta_mapping *mapping)
{
	writer->entry.size = 0;
	bytes_put(&writer->entry, mapping->start);
	bytes_put(&writer->entry, mapping->end - mapping->start);
	bytes_put(&writer->entry, mapping->offset);
	put_text(&writer->entry, mapping->rights);
	put_text(&writer->entry, mapping->path);
	index_put(writer->index, KEY_LAYOUT, writer->generation, n, &writer->entry);
}

void history_begin_epoch(struct history_writer *writer, struct epoch *epoch)
{
	if (writer->changes > MIN_GENERATION + 2 * writer->layout.ranges.count) {
		writer->generation++;
		writer->changes = 0;
		for (size_t i = 0; i < writer->layout.ranges.count; i++) {
			const struct meta_mapping mapping = memory_layout_get(&writer->layout, i);

			add_mapping(writer, epoch->n, &mapping);
		}
	}
	epoch->layout = writer->generation;
}

static void add_change(struct history_writer *writer, uint64_t n, uint64_t tid,
		       enum thread_change change, uint64_t pointer, const char *name)
{
	writer->entry.size = 0;
	bytes_put(&writer->entry, tid);
	bytes_put(&writer->entry, change);
	bytes_put(&writer->entry, pointer);
	put_text(&writer->entry, name);
	index_put(writer->index, KEY_THREADS, 0, n, &writer->entry);
}

void history_take_line(void *context, const struct meta_event *line)
{
	struct history_writer *writer = context;

	if (line->type == META_THREAD_POINTER) {
		add_change(writer, line->n, line->tid, THREAD_SETS_POINTER, line->thread_pointer,
			   "");
	} else if (memory_layout_set(&writer->layout, &line->mapping)) {
		add_mapping(writer, line->n, &line->mapping);
		writer->changes++;
	}
}

/* The module reports the new value too, but only at its next chance. */
static void take_pointer_write(struct history_writer *writer, const struct qbdt_record *record)
{
	const uint8_t *code = record->inst.code;
	const uint64_t *regs = record->before->regs;
	uint64_t value;

	if (record->inst.code_size == sizeof(uint32_t))
		value = a64_rt(get32(code)) == A64_ZR ? 0 : regs[a64_rt(get32(code))];
	else if ((code[4] & 0xf8) == 0xd0)
		value = regs[x64_slot((code[1] & 1) << 3 | (code[4] & 7))];
	else
		return;
	add_change(writer, record->n + 1, record->tid, THREAD_SETS_POINTER, value, "");
}

static void take_signal(struct history_writer *writer, const struct meta_event *line)
{
	const uint64_t numbers[] = { line->tid,
				     line->signal.number,
				     line->signal.code,
				     line->signal.pc,
				     line->signal.addr.has,
				     line->signal.addr.value,
				     line->signal.is_handled };

	writer->entry.size = 0;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		bytes_put(&writer->entry, numbers[i]);
	index_put(writer->index, KEY_SIGNALS, 0, line->n, &writer->entry);
}

void history_take(struct history_writer *writer, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = cursor_item_inst(item);
	const struct meta_event *line = item->event;

	if (inst && item->discont & DISCONT_START)
		add_change(writer, item->record->n, item->thread->tid, THREAD_BEGINS, 0, "");
	if (inst && history_wants(writer, inst))
		take_pointer_write(writer, item->record);
	if (!line)
		return;
	if (line->type == META_THREAD_END)
		add_change(writer, line->n, line->tid, THREAD_ENDS, 0, "");
	else if (line->type == META_THREAD_NAME)
		add_change(writer, line->n, line->tid, THREAD_IS_NAMED, 0, item->thread->name);
	else if (line->type == META_SIGNAL)
		take_signal(writer, line);
}

static int by_beginning(const void *left, const void *right)
{
	const struct thread_summary *a = left, *b = right;

	return COMPARE(a->first_n, b->first_n);
}

static void apply_change(struct map *threads, struct index_scan *scan, uint64_t n)
{
	const uint64_t tid = bytes_get(&scan->bytes), change = bytes_get(&scan->bytes);
	const uint64_t pointer = bytes_get(&scan->bytes);
	struct thread_summary *thread = map_get(threads, tid);

	/* A later thread may have the same id. */
	if (!thread || thread->end_n != UINT64_MAX) {
		thread = map_get_or_add(threads, tid, sizeof(*thread));
		*thread = (struct thread_summary){ tid, UINT64_MAX, .end_n = UINT64_MAX };
	}
	if (change == THREAD_BEGINS)
		thread->first_n = scan->time;
	else if (change == THREAD_SETS_POINTER)
		thread->pointer = OPTIONAL(pointer);
	else if (change == THREAD_IS_NAMED)
		snprintf(thread->name, sizeof(thread->name), "%s", get_text(&scan->bytes));
	else if (scan->time < n)
		free(map_take(threads, tid));
	else
		thread->end_n = scan->time;
}

struct thread_summary *history_threads(struct index_reader *tables, uint64_t n, size_t *count)
{
	struct index_scan scan = INDEX_SCAN_OF(INDEX_STATE, index_key(KEY_THREADS, 0));
	struct thread_summary *list;
	struct map threads = {};
	void **sorted;

	scan.last_time = n;
	while (index_scan_next(tables, &scan))
		apply_change(&threads, &scan, n);
	list = xcalloc(map_count(&threads), sizeof(*list));
	sorted = map_sorted(&threads);
	*count = 0;
	for (struct thread_summary **each = (void *)sorted; *each; each++)
		if ((*each)->first_n <= n)
			list[(*count)++] = **each;
	qsort(list, *count, sizeof(*list), by_beginning);
	free(sorted);
	map_free(&threads, free);
	return list;
}

struct past_signal *history_signals(struct index_reader *tables, uint64_t first, uint64_t last,
				    size_t *count)
{
	const uint64_t key = index_key(KEY_SIGNALS, 0);
	struct index_scan scan = INDEX_SCAN(INDEX_STATE, key, key, first, last);
	struct past_signal *list = NULL;
	size_t capacity = 0;

	for (*count = 0; index_scan_next(tables, &scan);) {
		struct past_signal *signal = &ARRAY_ADD(list, *count, capacity);

		signal->n = scan.time;
		signal->tid = bytes_get(&scan.bytes);
		signal->number = bytes_get(&scan.bytes);
		signal->code = bytes_get(&scan.bytes);
		signal->pc = bytes_get(&scan.bytes);
		signal->addr.has = bytes_get(&scan.bytes);
		signal->addr.value = bytes_get(&scan.bytes);
		signal->is_handled = bytes_get(&scan.bytes);
	}
	return list;
}

void history_layout(const struct index_file *index, struct index_reader *tables, uint64_t n,
		    struct memory_layout *layout)
{
	const uint64_t key = index_key(KEY_LAYOUT, index->epochs[index_epoch_of(index, n)].layout);
	struct index_scan scan = INDEX_SCAN(INDEX_STATE, key, key, 0, n);

	while (index_scan_next(tables, &scan)) {
		struct meta_mapping mapping = { .start = bytes_get(&scan.bytes) };

		mapping.end = mapping.start + bytes_get(&scan.bytes);
		mapping.offset = bytes_get(&scan.bytes);
		mapping.rights = get_text(&scan.bytes);
		mapping.path = get_text(&scan.bytes);
		memory_layout_set(layout, &mapping);
	}
}
