// SPDX-License-Identifier: MIT
#include "record/filters/vfork_writes.h"

#include <stdlib.h>

#include "record/syscalls/output_buffers.h"
#include "util/dirty_ranges.h"
#include "util/map.h"

struct parent {
	uint64_t space;
	struct dirty_ranges written;
};

static void add_range(struct dirty_ranges *written, uint64_t addr, uint64_t size)
{
	addr %= TIPTOE_ALL_MEMORY;
	dirty_ranges_add(written, addr, addr + size);
}

static void add_instruction(struct dirty_ranges *written,
			    const struct tiptoe_instruction *instruction)
{
	const struct tiptoe_access *access =
		(const void *)(instruction->values + __builtin_popcount(instruction->changed_gprs) +
			       (size_t)2 * __builtin_popcount(instruction->changed_vectors));

	if (instruction->record.flags & TIPTOE_INSTRUCTION_UNDECODED)
		add_range(written, 0, TIPTOE_ALL_MEMORY);
	for (; (const void *)access < (const void *)record_after(&instruction->record);
	     access = access_after(access))
		if (access->flags & TIPTOE_ACCESS_WRITE)
			add_range(written, access->addr, access->size);
}

static void add_record(struct dirty_ranges *written, const struct tiptoe_record *record)
{
	const struct tiptoe_memory *memory = (const void *)record;
	const struct tiptoe_region *region = (const void *)record;

	if (record->type == TIPTOE_RECORD_INSTRUCTION)
		add_instruction(written, (const void *)record);
	else if (record->type == TIPTOE_RECORD_MEMORY && !(record->flags & TIPTOE_MEMORY_IS_READ))
		add_range(written, memory->addr, memory->size);
	else if (record->type == TIPTOE_RECORD_REGION && !region_is_lasting(region))
		add_range(written, region->addr, region->size);
	else if (record->type == TIPTOE_RECORD_SYSCALL &&
		 !syscall_is_described((const void *)record))
		add_range(written, 0, TIPTOE_ALL_MEMORY);
}

static void note_child(struct vfork_writes *vfork_writes, const struct tiptoe_chunk *chunk)
{
	struct dirty_ranges written = {};
	struct parent *parent;

	for_each_record(record, chunk)
		add_record(&written, record);
	if (chunk->end == TIPTOE_THREAD_LEFT_CGROUP || chunk->end == TIPTOE_THREAD_MET_UPROBE)
		add_range(&written, 0, TIPTOE_ALL_MEMORY);
	for (size_t i = 0; i < written.count; i++) {
		parent = map_get_or_add(&vfork_writes->parents, chunk->parent_space,
					sizeof(*parent));
		dirty_ranges_add(&parent->written, written.list[i].start, written.list[i].end);
	}
}

static int pass(struct vfork_writes *vfork_writes, const struct tiptoe_chunk *chunk)
{
	if (chunk->flags & TIPTOE_CHUNK_IN_PARENTS_MEMORY)
		note_child(vfork_writes, chunk);
	return vfork_writes->next.consume(vfork_writes->next.context, chunk);
}

/* In a chunk of its own, ahead of the parent's next. */
static int tell_parent(struct vfork_writes *vfork_writes, struct parent *parent,
		       const struct tiptoe_chunk *next)
{
	struct bytes out = {};
	int result;

	chunk_begin(&out, next);
	for (const struct range *range = parent->written.list;
	     range < parent->written.list + parent->written.count; range++) {
		const struct tiptoe_region region = { { TIPTOE_RECORD_REGION, 0, sizeof(region) },
						      TIPTOE_REGION_UNRECORDED,
						      range->start,
						      range->end - range->start };

		bytes_append(&out, &region, sizeof(region));
	}
	chunk_make_partial(chunk_in(&out));
	chunk_in(&out)->space_instructions -= next->instructions;
	free(map_take(&vfork_writes->parents, parent->space));
	result = pass(vfork_writes, chunk_in(&out));
	free(out.data);
	return result;
}

static int add_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct vfork_writes *vfork_writes = context;
	struct parent *parent = map_get(&vfork_writes->parents, chunk->space);

	return (parent ? tell_parent(vfork_writes, parent, chunk) : 0) ?: pass(vfork_writes, chunk);
}

void vfork_writes_init(struct vfork_writes *vfork_writes, struct source *source)
{
	*vfork_writes = (struct vfork_writes){ .next = source->sink };
	source->sink = (struct chunk_sink){ add_chunk, vfork_writes };
}

void vfork_writes_destroy(struct vfork_writes *vfork_writes)
{
	map_free(&vfork_writes->parents, free);
}
