// SPDX-License-Identifier: MIT
#include "gdb/debuggee_memory.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "state/memory_at.h"

/* A run of bytes that one segment has, in one mapping. */
struct file_run {
	size_t size;
	enum {
		IS_CONSTANT,
		IS_INITIAL, /* and may have been written since */
		IS_ABSENT, /* its library is listed, and a client reads code to place a breakpoint */
	} kind;
};

static const struct segment *segment_at(const struct image *image, uint64_t addr)
{
	for (size_t i = image->segment_count; i--;)
		if (addr - image->segments[i].addr < image->segments[i].size)
			return &image->segments[i];
	return NULL;
}

/* Whether @mapping shows the segment's own bytes, which it may not while the loader is at work. */
static bool is_backed(const struct meta_mapping *mapping, const struct module *module,
		      uint64_t addr, uint64_t offset)
{
	return *mapping->path && *mapping->path != '[' &&
	       !strncmp(mapping->path, module->path, strlen(mapping->path)) &&
	       mapping->offset + (addr - mapping->start) == offset;
}

/* Fills @bytes as far as it can, up to @size. */
static struct file_run read_file(struct debuggee *debuggee, const struct memory_layout *layout,
				 uint64_t addr, uint8_t *bytes, size_t size)
{
	const struct module *module =
		library_list_at(&debuggee->libraries, &debuggee->files, debuggee->place.n, addr);
	const struct module_file *file = module_files_get(&debuggee->files, module);
	const struct segment *segment =
		file ? segment_at(&file->image, addr - module->slide) : NULL;
	const struct meta_mapping mapping = memory_layout_at(layout, addr);
	const bool has_layout = layout->ranges.count;
	uint64_t within, offset;
	struct file_run run;

	if (!segment || (segment->writable && !*mapping.rights))
		return (struct file_run){};
	within = addr - module->slide - segment->addr;
	offset = file->offset + segment->offset + within;
	run.size = MIN(size, MIN(mapping.end - addr, segment->size - within));
	run.kind = segment->writable || strchr(mapping.rights, 'w') ? IS_INITIAL : IS_CONSTANT;
	if (within >= segment->file_size) {
		/* The loader clears the rest of a library's last page itself, and the kernel a program's. */
		memset(bytes, 0, run.size);
		run.kind = IS_INITIAL;
		return *mapping.rights && (*mapping.path != '/' || module->is_main) ?
			       run :
			       (struct file_run){};
	}
	if (has_layout && !*mapping.rights && segment->executable)
		run.kind = IS_ABSENT;
	else if (has_layout && !is_backed(&mapping, module, addr, offset))
		return (struct file_run){};
	run.size = MAX(
		pread(file->fd, bytes, MIN(run.size, segment->file_size - within), (off_t)offset),
		0);
	return run;
}

static bool is_as_in_file(const struct debuggee *debuggee, const struct file_run *run,
			  const struct memory_window *window, size_t at, uint8_t in_file)
{
	const uint8_t past = window->pasts[at];

	if (run->kind == IS_ABSENT)
		return true;
	if (run->kind == IS_INITIAL)
		return past == BYTE_AS_MAPPED ||
		       (past == BYTE_AS_AT_START && debuggee->begins_at_exec);
	return window->states[at] == BYTE_STALE ? window->bytes[at] == in_file :
						  (past & BYTE_PAST_MASK) != BYTE_HAS_CHANGED;
}

size_t debuggee_read(struct debuggee *debuggee, uint64_t addr, void *bytes, size_t size)
{
	struct timeline *timeline = debuggee->timeline;
	uint8_t *space = xcalloc(size, 3), *in_file = space + 2 * size;
	struct memory_window window = { addr, size, bytes, space, .pasts = space + size };
	struct memory_layout layout = {};
	struct file_run run = {};
	size_t at = 0, run_end = 0;

	addr &= debuggee->trace->arch->address_mask;
	if (memory_at(timeline, debuggee->place.n, &window, 1))
		size = 0;
	if (window.counts[BYTE_KNOWN] < size)
		history_layout(timeline->index, timeline->tables, debuggee->place.n, &layout);
	for (; at < size; at++) {
		if (window.states[at] == BYTE_KNOWN)
			continue;
		if (at >= run_end) {
			run = read_file(debuggee, &layout, addr + at, in_file + at, size - at);
			run_end = at + run.size;
		}
		if (at < run_end && is_as_in_file(debuggee, &run, &window, at, in_file[at]))
			window.bytes[at] = in_file[at];
		else if (window.states[at] != BYTE_STALE || !debuggee->shows_stale)
			break;
	}
	memory_layout_free(&layout);
	free(space);
	return at;
}
