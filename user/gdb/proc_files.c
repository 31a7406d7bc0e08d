// SPDX-License-Identifier: MIT
#include "gdb/proc_files.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/param.h>

#include "gdb/packet.h"

#define SMALLEST_PAGE UINT64_C(4096)
#define MAX_STACK (UINT64_C(1) << 30)
#define PATH_COLUMN 73

static void put_pair(struct bytes *to, const struct arch *arch, uint64_t type, uint64_t value)
{
	bytes_append(to, &type, arch->word_size);
	bytes_append(to, &value, arch->word_size);
}

static void put_loader(struct bytes *to, const struct trace *trace)
{
	const struct module *module;

	STAILQ_FOREACH(module, &trace->modules.list, link) {
		if (!strncmp(module->name, "ld-", 3) || !strcmp(module->name, "linker64")) {
			put_pair(to, trace->arch, AT_BASE, module->slide);
			return;
		}
	}
}

/* A client finds the program's base by these, which are the loader's if that was the command. */
static bool is_of_program(uint64_t type)
{
	return type == AT_PHDR || type == AT_PHNUM || type == AT_PHENT || type == AT_ENTRY;
}

void proc_put_auxv(struct bytes *to, struct debuggee *debuggee)
{
	const struct trace *trace = debuggee->trace;
	const struct module *program = module_files_program(&debuggee->files);
	const struct module_file *file = module_files_get(&debuggee->files, program);
	const json_t *pair;
	size_t i;

	if (file) {
		put_pair(to, trace->arch, AT_PHDR,
			 program->slide + file->image.start + file->image.headers_offset);
		put_pair(to, trace->arch, AT_PHENT, sizeof(Elf64_Phdr));
		put_pair(to, trace->arch, AT_PHNUM, file->image.header_count);
		put_pair(to, trace->arch, AT_ENTRY, program->slide + file->image.entry);
	}
	if (!trace->process.type)
		put_loader(to, trace);
	json_array_foreach(trace->process.process.auxv, i, pair) {
		const uint64_t type = json_to_number(json_array_get(pair, 0));

		/* gdb would read the whole vDSO from memory, and complain of what is unknown. */
		if (type && type != AT_SYSINFO_EHDR && !(file && is_of_program(type)))
			put_pair(to, trace->arch, type, json_to_number(json_array_get(pair, 1)));
	}
	put_pair(to, trace->arch, AT_NULL, 0);
}

static void add_pages(struct memory_layout *layout, struct meta_mapping mapping)
{
	mapping.offset -= MIN(mapping.offset, mapping.start % SMALLEST_PAGE);
	mapping.start &= -SMALLEST_PAGE;
	mapping.end = range_end(mapping.end, SMALLEST_PAGE - 1) & -SMALLEST_PAGE;
	memory_layout_set(layout, &mapping);
}

static void add_modules(struct debuggee *debuggee, struct memory_layout *layout)
{
	const struct address_map *map = timeline_modules(debuggee->timeline, debuggee->place.n);

	for (size_t i = 0; i < map->ranges.count; i++) {
		const struct range *code = &map->ranges.list[i];
		const struct module *module = code->value;
		const struct module_file *file = module_files_get(&debuggee->files, module);

		if (!address_map_has(map, module))
			continue;
		if (!file)
			add_pages(layout, (struct meta_mapping){ code->start, code->end,
								 code->start - module->base, "r-xp",
								 module->is_anonymous ? "" :
								 *module->path ? module->path :
										 module->name });
		for (size_t at = 0; file && at < file->image.segment_count; at++) {
			const struct segment *segment = &file->image.segments[at];
			const uint64_t start = module->slide + segment->addr;
			const char rights[] = { 'r', segment->writable ? 'w' : '-',
						segment->executable ? 'x' : '-', 'p', '\0' };

			add_pages(layout,
				  (struct meta_mapping){ start, start + segment->size,
							 segment->offset, rights, module->path });
		}
	}
}

/* It grows without a system call. */
static void add_stack(struct debuggee *debuggee, struct memory_layout *layout, bool is_made_up)
{
	const struct arch *arch = debuggee->trace->arch;
	struct thread_registers now;
	struct timeline_step first;
	struct meta_mapping hole;
	uint64_t sp, top;

	if (!timeline_step_at(debuggee->timeline, 0, &first))
		return;
	top = first.unpacked.before.regs[arch->sp_slot] & arch->address_mask;
	if (!debuggee_registers(debuggee, is_made_up ? first.unpacked.record.tid : debuggee->pid,
				&now))
		return;
	sp = now.state.regs[arch->sp_slot] & arch->address_mask;
	hole = memory_layout_at(layout, sp);
	top = is_made_up ? MIN(MAX(top, sp) + 1, hole.end) : hole.end;
	if (!*hole.rights && top - sp < MAX_STACK &&
	    (is_made_up || !strcmp(memory_layout_at(layout, top).path, "[stack]")))
		add_pages(layout, (struct meta_mapping){ sp, top, 0, "rw-p", "[stack]" });
}

void proc_layout(struct debuggee *debuggee, struct memory_layout *layout)
{
	const struct timeline *timeline = debuggee->timeline;
	bool is_made_up;

	history_layout(timeline->index, timeline->tables, debuggee->place.n, layout);
	is_made_up = !layout->ranges.count;
	if (is_made_up)
		add_modules(debuggee, layout);
	add_stack(debuggee, layout, is_made_up);
}

void proc_put_maps(struct bytes *to, struct debuggee *debuggee)
{
	struct memory_layout layout = {};

	proc_layout(debuggee, &layout);
	for (size_t i = 0; i < layout.ranges.count; i++) {
		const struct meta_mapping mapping = memory_layout_get(&layout, i);
		const size_t start = to->size;

		packet_put(to, "%08" PRIx64 "-%08" PRIx64 " %s %08" PRIx64 " 00:00 0 ",
			   mapping.start, mapping.end, mapping.rights, mapping.offset);
		packet_put(to, "%*s%s\n",
			   *mapping.path ? MAX(PATH_COLUMN - (int)(to->size - start), 0) : 0, "",
			   mapping.path);
	}
	memory_layout_free(&layout);
}
