// SPDX-License-Identifier: MIT
#include "symbols/elf_names.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"
#include "symbols/image.h"

struct elf_names {
	struct image image;
	char build_id[2 * MAX_BUILD_ID + 1];
};

bool elf_names_is_elf(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

struct elf_names *elf_names_read(int fd)
{
	struct elf_names *names = xcalloc(1, sizeof(*names));

	image_read_file(&names->image, fd, &(struct archive_key){}, image_open_debug_file, NULL);
	for (size_t i = 0; i < names->image.build_id_size; i++)
		snprintf(names->build_id + 2 * i, 3, "%02x", names->image.build_id[i]);
	return names;
}

void elf_names_free(struct elf_names *names)
{
	image_destroy(&names->image);
	free(names);
}

unsigned int elf_names_machine(const struct elf_names *names)
{
	return names->image.machine;
}

const char *elf_names_build_id(const struct elf_names *names)
{
	return names->build_id;
}

void elf_names_visit(const struct elf_names *names, elf_name_visitor *visit, void *context)
{
	const struct image *image = &names->image;

	for (size_t i = 0; i < image->definition_count; i++) {
		const struct image_symbol *other = &image->definitions[i];
		const struct image_symbol *best = image_symbol_at(image, other->addr);

		if (!best || (best->addr == other->addr && best->name != other->name))
			visit(context, image->names + other->name, other->addr,
			      best ? best->size : other->size);
	}
	for (size_t i = 0; i < image->symbol_count; i++)
		visit(context, image->names + image->symbols[i].name, image->symbols[i].addr,
		      image->symbols[i].size);
}
