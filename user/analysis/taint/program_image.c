// SPDX-License-Identifier: MIT
#include "analysis/taint/program_image.h"

#include <sys/param.h>

#define WORD 8
#define SMALLEST_PAGE 4096
#define LINUX_AT_SYSINFO_EHDR 33

static void add_file(struct program_image *image, const struct range *code,
		     struct memory_values *values)
{
	const struct module *module = code->value;
	struct image_file *file = &image->files[image->count];
	const uint64_t base = module->base;

	if (module->name[0] == '[' || image->count == MAX_LOADED_FILES ||
	    (image->count && file[-1].base == base))
		return;
	image->count++;
	*file = (struct image_file){ .base = base,
				     .code_end = code->end,
				     .end = module->image_end ?: code->end };
	/* Otherwise its data is in the same segment. */
	if (code->end < file->end) {
		file->contents_end = code->end;
		values_protect(values, code->start, code->end - code->start, true);
	}
}

void program_image_begin(struct program_image *image, const struct cursor *cursor,
			 const struct cursor_item *item, struct memory_values *values)
{
	const struct qbdt_record *record = item->record;

	image->is_late |= record ? record->kind == QBDT_IMAGE : item->event->type == META_HIT;
	if (!record || record->kind != QBDT_INST)
		return;
	image->has_begun = true;
	if (image->is_late || !record->before ||
	    !trace_begins_at_exec(cursor->trace, record->before))
		return;
	image->first_sp = image->stack = record->before->regs[cursor->arch->sp_slot];
	for (size_t i = 0; i < cursor->map.ranges.count; i++)
		add_file(image, &cursor->map.ranges.list[i], values);
}

static const struct image_file *file_at(const struct program_image *image, uint64_t addr)
{
	for (const struct image_file *file = image->files; file < image->files + image->count;
	     file++)
		if (addr >= file->base && addr < file->end)
			return file;
	return NULL;
}

bool program_image_holds(const struct program_image *image, uint64_t addr)
{
	return file_at(image, addr);
}

/* A trace does not say where .bss begins. It is past whatever is not zero. */
void program_image_read(struct program_image *image, uint64_t addr, size_t size,
			const uint8_t *value)
{
	const struct image_file *found = file_at(image, addr);
	size_t used = size;

	while (found && used && !value[used - 1])
		used--;
	if (found && used) {
		struct image_file *file = &image->files[found - image->files];

		file->contents_end =
			MAX(file->contents_end, MIN(addr + size, roundup(addr + used, WORD)));
	}
}

/* The loader reads the environment and then the auxiliary vector before its first system call. */
void program_image_find_vdso(struct program_image *image, struct memory_values *values)
{
	uint64_t at = image->stack, word, pair[2];

	image->stack = 0;
	if (!at || !values_get(values, at, WORD, &word))
		return;
	at += (word + 2) * WORD;
	while (values_get(values, at, WORD, &word) && word)
		at += WORD;
	for (at += WORD; values_get(values, at, sizeof(pair), pair) && pair[0]; at += sizeof(pair))
		if (pair[0] == LINUX_AT_SYSINFO_EHDR)
			image->vdso = pair[1];
}

/* The loader protects the start of the writable segment. All below that is read-only already. */
void program_image_protect(const struct program_image *image, uint64_t pc, uint64_t addr,
			   uint64_t size, struct memory_values *values)
{
	const struct image_file *file = file_at(image, addr), *caller = file_at(image, pc);

	if (file && caller && caller != file && file->code_end <= addr)
		values_protect(values, file->code_end, addr + size - file->code_end, true);
}

enum initial_memory program_image_at(const struct program_image *image, uint64_t addr,
				     uint64_t *size)
{
	const struct image_file *file = file_at(image, addr);
	uint64_t end = UINT64_MAX;
	enum initial_memory kind = INITIAL_UNKNOWN;

	if (!file) {
		for (size_t i = 0; i < image->count; i++)
			end = image->files[i].base > addr ? MIN(end, image->files[i].base) : end;
	} else if (file_at(image, image->vdso) == file && addr < image->vdso + SMALLEST_PAGE) {
		/* The kernel has put its own pages between two segments. */
		kind = addr < file->code_end ? INITIAL_CONTENTS : INITIAL_UNKNOWN;
		end = addr < file->code_end ? file->code_end : image->vdso + SMALLEST_PAGE;
	} else {
		kind = addr < file->contents_end ? INITIAL_CONTENTS : INITIAL_ZEROS;
		end = addr < file->contents_end ? file->contents_end : file->end;
	}
	*size = MIN(*size, end - addr);
	return kind;
}
