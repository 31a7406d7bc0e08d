// SPDX-License-Identifier: MIT
#include "trace/syscall_memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"

#define MAX_LINES 4096

/* Another thread's lines may come in between, if the call has filled a chunk. */
static void find_lines(struct syscall_memory *memory)
{
	const struct meta_event *call = &memory->call->line;
	struct meta_reader *reader = memory->cursor->second_meta;
	struct meta_event line = {};

	memory->has_lines = true;
	if (!call->type)
		return;
	meta_seek(reader, &(struct meta_checkpoint){ call->n, call->next_offset, 0 });
	for (size_t seen = 0; seen < MAX_LINES && meta_read(reader, &line, NULL); seen++) {
		if (line.type < META_THREAD || line.tid != call->tid) {
			if (line.n > call->n + 1)
				break;
			continue;
		}
		/* After a part that is not known, code out of scope might pass for the kernel. */
		if (line.type == META_SYSCALL || (line.type == META_CLOBBER && call->is_alone) ||
		    (meta_has_bytes(&line) && !call->is_alone ? line.write.by.value != call->n :
								line.n > call->n + 1))
			break;
		if (meta_has_bytes(&line))
			ARRAY_ADD(memory->lines, memory->count, memory->capacity) =
				(struct syscall_line){ meta_event_copy(&line), NULL };
	}
	meta_event_clear(&line);
}

struct syscall_window {
	uint64_t addr, mask;
	size_t size;
	uint8_t *bytes, *is_known;
};

static bool overlaps(const struct syscall_window *window, uint64_t addr, uint64_t size)
{
	addr &= window->mask;
	return addr < range_end(window->addr, window->size) && window->addr < range_end(addr, size);
}

/* Without @value, those bytes become unknown. */
static void put(struct syscall_window *window, uint64_t addr, uint64_t size, const uint8_t *value)
{
	const uint64_t start = MAX(addr &= window->mask, window->addr);
	const uint64_t end = MIN(range_end(addr, size), range_end(window->addr, window->size));

	if (start >= end)
		return;
	memset(window->is_known + (start - window->addr), !!value, end - start);
	if (value)
		memcpy(window->bytes + (start - window->addr), value + (start - addr), end - start);
}

/* The first line about a byte counts: later ones may be from code out of scope. */
static void put_lines(struct syscall_memory *memory, size_t count, struct syscall_window *window,
		      enum meta_type type, bool with_values)
{
	for (size_t i = count; i--;) {
		struct syscall_line *line = &memory->lines[i];
		size_t size = meta_written_size(&line->event);

		if (line->event.type != type || !overlaps(window, line->event.write.addr, size))
			continue;
		if (with_values && !line->bytes)
			line->bytes = meta_written_bytes(&line->event, &size);
		put(window, line->event.write.addr, size, with_values ? line->bytes : NULL);
	}
}

size_t syscall_memory_get(struct syscall_memory *memory, enum syscall_side side, uint64_t addr,
			  size_t size, void *bytes)
{
	const uint64_t mask = memory->cursor->arch->address_mask;
	struct syscall_window window = { addr & mask, mask, size, bytes, xcalloc(size + 1, 1) };
	const struct qbdt_inst *inst = memory->inst;
	size_t count;

	if (!memory->has_lines)
		find_lines(memory);
	count = memory->count;
	if (side != SYSCALL_WROTE) {
		put_lines(memory, count, &window, META_READ, true);
		/* What is written after the last read is not the kernel's doing. */
		while (count && memory->lines[count - 1].event.type != META_READ)
			count--;
	}
	put_lines(memory, count, &window, META_WRITE, side != SYSCALL_READ);
	for (size_t i = 0; inst && i < inst->access_count; i++)
		if (inst->accesses[i].direction & QBDT_WRITE)
			put(&window, inst->accesses[i].addr, inst->accesses[i].size,
			    side == SYSCALL_READ ? NULL : inst->accesses[i].value);
	size = strlen((const char *)window.is_known);
	free(window.is_known);
	return size;
}

void syscall_memory_free(struct syscall_memory *memory)
{
	for (size_t i = 0; i < memory->count; i++) {
		meta_event_clear(&memory->lines[i].event);
		free(memory->lines[i].bytes);
	}
	free(memory->lines);
}
