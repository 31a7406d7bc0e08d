// SPDX-License-Identifier: MIT
/*
 * Programs move their code onto anonymous memory, for huge pages. Such memory in the place of a
 * module's code counts as that module for as long as what runs there is what its file has.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "record/images/image_cache.h"
#include "record/writing/code_modules_internal.h"

#define MAX_COPIES 64
#define MAX_COPY_SIZE (256 << 20)

struct code_copy {
	struct code_range range;
	struct code_module *anonymous;
	uint8_t *bytes; /* from the module's file */
};

static struct code_copy *copy_at(const struct modules *modules, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < modules->copy_count; i++)
		if (modules->copies[i].range.start < end && start < modules->copies[i].range.end)
			return &modules->copies[i];
	return NULL;
}

static void remove_copy(struct modules *modules, struct code_copy *copy)
{
	copy->range.module->ranges--;
	copy->anonymous->ranges--;
	free(copy->bytes);
	*copy = modules->copies[--modules->copy_count];
}

/* What the file of @range's module has for it, or NULL. */
static uint8_t *read_code(struct code_range range)
{
	const struct code_module *module = range.module;
	const uint64_t start = range.start - module->slide, size = range.end - range.start;
	const struct segment *segment = image_code_around(module->image, start, start + size);
	int fd = segment && size <= MAX_COPY_SIZE ?
			 image_cache_reopen(module->image, module->path) :
			 -1;
	uint8_t *bytes = fd < 0 ? NULL : calloc(size, 1);

	if (bytes &&
	    pread(fd, bytes, size, (off_t)(segment->offset + start - segment->addr)) <= 0) {
		free(bytes);
		bytes = NULL;
	}
	if (fd >= 0)
		close(fd);
	return bytes;
}

static void look_for_original(struct modules *modules, struct code_range anonymous)
{
	struct code_copy copy = { anonymous, anonymous.module, NULL };

	if (modules_at(modules, anonymous.start) == anonymous.module &&
	    modules_at(modules, anonymous.end - 1) == anonymous.module)
		return;
	for (size_t i = modules->count; i-- && !copy.bytes && modules->copy_count < MAX_COPIES;) {
		copy.range.module = modules->all[i];
		if (!copy.range.module->is_unloaded)
			copy.bytes = read_code(copy.range);
	}
	if (!copy.bytes)
		return;
	copy.range.module->ranges++;
	copy.anonymous->ranges++;
	ARRAY_ADD(modules->copies, modules->copy_count, modules->copy_capacity) = copy;
	modules_check_again(modules);
}

bool code_copies_note_map(struct modules *modules, struct code_range range, bool has_no_file)
{
	struct code_copy *copy = copy_at(modules, range.start, range.end);

	if (copy && copy->anonymous == range.module && copy->range.start <= range.start &&
	    copy->range.end >= range.end) {
		modules_check_again(modules);
		return true;
	}
	range.module->ranges++;
	/* The rest of it would otherwise keep its names, unchecked. */
	for (; copy; copy = copy_at(modules, range.start, range.end)) {
		modules_set_range(modules, (struct code_range){ copy->range.start, copy->range.end,
								copy->anonymous });
		remove_copy(modules, copy);
	}
	range.module->ranges--;
	if (has_no_file)
		look_for_original(modules, range);
	return false;
}

void code_copies_check(struct modules *modules, uint64_t pc, const void *code, size_t size)
{
	struct code_copy *copy = copy_at(modules, pc, pc + 1);
	struct code_range range;
	bool agrees;

	if (!copy)
		return;
	range = copy->range;
	agrees = !memcmp(copy->bytes + (pc - range.start), code, MIN(size, range.end - pc));
	range.module = agrees ? range.module : copy->anonymous;
	if (modules_at(modules, pc) != range.module)
		modules_set_range(modules, range);
	if (!agrees)
		remove_copy(modules, copy);
}

void code_copies_destroy(struct modules *modules)
{
	for (size_t i = modules->copy_count; i--;)
		remove_copy(modules, &modules->copies[i]);
	free(modules->copies);
}
