// SPDX-License-Identifier: MIT
#include "gdb/library_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gdb/packet.h"

#define HANDLE_STEP 16

static bool is_same(const struct module *a, const struct module *b)
{
	return a->file == b->file && a->slide == b->slide && !strcmp(a->build_id, b->build_id);
}

static struct range extent_of(struct module_files *files, const struct module *module)
{
	const struct module_file *file = module_files_get(files, module);

	return (struct range){ module->slide + (file ? file->image.start : module->start),
			       module->slide + (file ? file->image.end : module->end), NULL };
}

/* The values of @occupants are one more than an index in @list. */
static void add(struct library_list *list, struct module_files *files, struct ranges *occupants,
		const struct mapping *mapping, uint64_t *unloaded_at)
{
	const struct range extent = extent_of(files, mapping->module);
	uint64_t first = 0;
	struct range part;

	for_each_overlap(part, occupants, extent.start, extent.end) {
		const size_t index = (uintptr_t)part.value - 1;
		struct listed_library *old = &list->libraries[index];

		if (old->end == UINT64_MAX && is_same(old->module, mapping->module)) {
			unloaded_at[index] = 0;
			return;
		}
		/* Loading leaves no mark until code runs. */
		if (old->end == UINT64_MAX)
			old->end = MAX(unloaded_at[index] ?: mapping->n, old->first);
		first = MAX(first, old->end);
	}
	ARRAY_ADD(list->libraries, list->count, list->capacity) =
		(struct listed_library){ mapping->module, first, UINT64_MAX };
	if (extent.start < extent.end)
		ranges_set(occupants, extent.start, extent.end, (void *)(uintptr_t)list->count);
}

void library_list_make(struct library_list *list, struct module_files *files)
{
	const struct module_table *modules = &files->trace->modules;
	uint64_t *unloaded_at = xcalloc(modules->mapping_count, sizeof(*unloaded_at));
	struct ranges occupants = {};

	for (size_t i = 0; i < modules->mapping_count; i++) {
		const struct mapping *mapping = &modules->mappings[i];
		const uintptr_t occupant = (uintptr_t)ranges_get(&occupants, mapping->start);

		if (!mapping->module || mapping->module->is_main ||
		    !module_is_file(mapping->module))
			continue;
		if (!mapping->is_unloaded)
			add(list, files, &occupants, mapping, unloaded_at);
		else if (occupant)
			unloaded_at[occupant - 1] = mapping->n;
	}
	ranges_free(&occupants);
	free(unloaded_at);
}

void library_list_span(const struct library_list *list, uint64_t n, uint64_t *first, uint64_t *end)
{
	*first = 0;
	*end = UINT64_MAX;
	for (size_t i = 0; i < 2 * list->count; i++) {
		const uint64_t change =
			i % 2 ? list->libraries[i / 2].end : list->libraries[i / 2].first;

		*first = change <= n ? MAX(*first, change) : *first;
		*end = change > n ? MIN(*end, change) : *end;
	}
}

static bool holds(const struct module *module, uint64_t addr)
{
	return addr - module->slide >= module->start && addr - module->slide < module->end;
}

const struct module *library_list_at(const struct library_list *list,
				     const struct module_files *files, uint64_t n, uint64_t addr)
{
	const struct module *program = module_files_program(files);

	for (size_t i = 0; i < list->count; i++)
		if (library_is_listed(&list->libraries[i], n) &&
		    holds(list->libraries[i].module, addr))
			return list->libraries[i].module;
	return program && holds(program, addr) ? program : NULL;
}

uint64_t library_handle(const struct module *module)
{
	return (module->index + 1) * HANDLE_STEP;
}

void library_list_put(struct bytes *xml, const struct library_list *list,
		      struct module_files *files, uint64_t n, bool names_program)
{
	const struct module *program = module_files_program(files);

	packet_put(xml, "<library-list-svr4 version=\"1.0\"");
	if (program && names_program)
		packet_put(xml, " main-lm=\"0x%" PRIx64 "\"", library_handle(program));
	packet_put(xml, ">\n");
	for (size_t i = 0; i < list->count; i++) {
		const struct module *module = list->libraries[i].module;
		const struct module_file *file = module_files_get(files, module);

		if (!library_is_listed(&list->libraries[i], n))
			continue;
		packet_put(xml, "<library name=\"");
		packet_put_xml(xml, module->path);
		/* Without lmid, gdb 13 rejects the whole list. */
		packet_put(xml,
			   "\" lm=\"0x%" PRIx64 "\" l_addr=\"0x%" PRIx64 "\" l_ld=\"0x%" PRIx64
			   "\" lmid=\"0x0\"/>\n",
			   library_handle(module), module->slide,
			   module->slide + (file ? file->image.dynamic : module->dynamic));
	}
	packet_put(xml, "</library-list-svr4>\n");
}
