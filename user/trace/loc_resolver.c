// SPDX-License-Identifier: MIT
#include "trace/loc_resolver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/register_names.h"
#include "symbols/loc_parser.h"
#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

#define PC_SLOT QBDT_MAX_SLOTS
#define NO_ADDRESS_SLOT (PC_SLOT + 1)

/* A register, with any offset. */
struct based {
	unsigned int slot;
	uint64_t offset;
};

static bool parse_based(const struct arch *arch, const char *text, struct based *based)
{
	char *copy = xstrdup(text), *name;
	struct named_register reg;
	bool found = true;

	loc_cut_size(copy);
	loc_cut_offset(copy, &based->offset);
	name = text_trim(copy);
	name += *name == '$' || *name == '%';
	if (!strcasecmp(name, "sp"))
		based->slot = arch->sp_slot;
	else if (!strcasecmp(name, "pc") ||
		 (arch != &arch_arm64 && !strcasecmp(name, arch->word_size == 8 ? "rip" : "eip")))
		based->slot = PC_SLOT;
	else if ((found = register_called(arch, name, &reg)))
		based->slot = register_is_address(arch, &reg) ? reg.loc / sizeof(uint64_t) :
								NO_ADDRESS_SLOT;
	free(copy);
	return found;
}

bool locspec_has_register(const struct arch *arch, const char *text)
{
	struct based based;

	return parse_based(arch, text, &based) && based.slot != NO_ADDRESS_SLOT;
}

static int find_based(const struct cursor *cursor, const struct qbdt_record *now, const char *text,
		      const struct based *based, struct locspec *loc)
{
	if (!now) {
		report_error("'%s' has a value only at an instruction", text);
		return report_hint("'tiptoe at FILE N' shows it there; give that address");
	}
	*loc = (struct locspec){ .addr = based->slot == PC_SLOT ? now->pc :
								  now->before->regs[based->slot] };
	loc->addr = (loc->addr + based->offset) & cursor->arch->address_mask;
	return 0;
}

static const struct mapping *last_mapping(const struct address_map *map,
					  const struct locspec *instance)
{
	return map->last_mappings[instance->module->index];
}

/* Whether the instance can be what is at its address now. Loading leaves no mark until code runs. */
static bool is_current(const struct locspec *instance, const struct address_map *map)
{
	const struct module *module = instance->module, *other;

	if (!module)
		return true;
	if (last_mapping(map, instance)) {
		other = ranges_get(&map->ranges, instance->addr);
		return address_map_has(map, module) &&
		       (!other || other == module || !address_map_has(map, other));
	}
	STAILQ_FOREACH(other, &map->modules->list, link)
		if (address_map_has(map, other) &&
		    (other->file == module->file ||
		     (!other->is_anonymous &&
		      other->slide + other->start < module->slide + module->end &&
		      module->slide + module->start < other->slide + other->end)))
			return false;
	return true;
}

/* A symbol without a module is that of the first module that has it and is loaded. */
static bool is_hidden(const struct locspec *loc, const struct locspec *instance,
		      const struct address_map *map)
{
	for (const struct locspec *other = loc->instances; other < instance && !loc->names_module;
	     other++)
		if (other->module->file != instance->module->file &&
		    address_map_has(map, other->module))
			return true;
	return false;
}

uint64_t locspec_address_in(const struct locspec *loc, const struct address_map *map,
			    const struct module *module)
{
	if (!loc->module)
		return loc->addr;
	for (const struct locspec *each = loc->instances;
	     each < loc->instances + loc->instance_count; each++)
		if (each->module == module && !is_hidden(loc, each, map))
			return each->addr;
	return UINT64_MAX;
}

bool locspec_overlaps(const struct locspec *loc, const struct address_map *map, uint64_t addr,
		      uint64_t size)
{
	if (!loc->module)
		return addr - loc->addr < loc->size || loc->addr - addr < size;
	for (const struct locspec *each = loc->instances;
	     each < loc->instances + loc->instance_count; each++)
		if ((addr - each->addr < loc->size || each->addr - addr < size) &&
		    is_current(each, map) && !is_hidden(loc, each, map))
			return true;
	return false;
}

/* One that has run is better than one that has yet to. Of one file, the one that ran last is. */
static bool is_better(const struct address_map *map, const struct locspec *one,
		      const struct locspec *best, const struct module *running)
{
	if (!best || !last_mapping(map, best))
		return !best || last_mapping(map, one);
	return one->module->file == best->module->file && best->module != running &&
	       (one->module == running || last_mapping(map, one) > last_mapping(map, best));
}

static int choose_instance(const struct address_map *map, const struct qbdt_record *now,
			   const char *text, struct locspec *loc)
{
	const struct module *running = ranges_get(&map->ranges, now->pc);
	const struct locspec *best = NULL;

	for (const struct locspec *each = loc->instances;
	     each < loc->instances + loc->instance_count; each++) {
		if (!is_current(each, map))
			continue;
		if (loc->names_module && best && last_mapping(map, best) &&
		    last_mapping(map, each) && each->module->file != best->module->file &&
		    each->addr != best->addr) {
			report_error("'%s' could be in %s or in %s", text, best->module->path,
				     each->module->path);
			return report_hint("give enough of its path to tell them apart");
		}
		best = is_better(map, each, best, running) ? each : best;
	}
	if (best) {
		*loc = *best;
		loc->instances = best;
		loc->instance_count = 1;
		return 0;
	}
	report_error("'%s' is in %s, which is not loaded at instruction %" PRIu64, text,
		     loc->module->name, now->n);
	return report_hint(
		"'tiptoe dump --module %s' shows when it ran; or give the address, 0x%" PRIx64,
		loc->module->name, loc->addr);
}

static int parse(struct cursor *cursor, const struct qbdt_record *now, char *text,
		 struct locspec *loc)
{
	struct based based;
	const bool is_register = parse_based(cursor->arch, text, &based);

	if (is_register && based.slot != NO_ADDRESS_SLOT)
		return find_based(cursor, now, text, &based, loc);
	if (locspec_search(cursor, text, loc))
		return is_register ?
			       report_hint(
				       "only a whole general register, such as %s, holds an address",
				       cursor->arch->reg_names[0]) :
			       -1;
	return now && loc->module ? choose_instance(&cursor->map, now, text, loc) : 0;
}

int locspec_resolve(struct cursor *cursor, const char *text, struct locspec *loc)
{
	char *copy = xstrdup(text);
	int result = parse(cursor, NULL, text_trim(copy), loc);

	free(copy);
	return result;
}

int locspec_resolve_at(struct cursor *cursor, const struct qbdt_record *now, const char *text,
		       uint64_t max_size, struct locspec *loc)
{
	char *copy = xstrdup(text);
	const char *bytes = loc_cut_size(copy);
	uint64_t size = 0;
	int result;

	if (bytes && (!number_parse_size(bytes, &size) || !size || size > max_size)) {
		report_error("the size in '%s' must be from 1 to %" PRIu64 " bytes", text,
			     max_size);
		result = report_hint("for example: 0x7f00500000/16, or key/4k");
	} else if (!(result = parse(cursor, now, text_trim(copy), loc))) {
		loc->size = size ?: MIN(loc->size, max_size);
	}
	free(copy);
	return result;
}

int locspec_resolve_sized(struct cursor *cursor, const char *text, uint64_t max_size,
			  struct locspec *loc)
{
	return locspec_resolve_at(cursor, NULL, text, max_size, loc);
}

int locspec_resolve_before(struct cursor *cursor, struct selection selection, const char *text,
			   uint64_t max_size, struct locspec *loc)
{
	const struct cursor_item *item;
	int result;

	/* An address is the same at any moment, and seeking takes time. */
	if (!strncasecmp(text, "0x", 2))
		return locspec_resolve_sized(cursor, text, max_size, loc);
	while ((item = selection_next(&selection, cursor)) && !cursor_item_inst(item))
		;
	if (!item) {
		cursor_report_problem(cursor);
		report_error("%s has no instruction %" PRIu64 "%s: it has %" PRIu64
			     ", numbered from 0",
			     cursor->trace->path, selection.from,
			     selection.tid_count || selection.module_count ?
				     " or later of that thread and module" :
				     "",
			     cursor_tell(cursor));
		return report_hint("'tiptoe find' and 'tiptoe dump' show the numbers");
	}
	item->thread->in_selection = false;
	result = locspec_resolve_at(cursor, item->record, text, max_size, loc);
	cursor_rewind(cursor);
	return result;
}

void locspec_hint_at_miss(const struct locspec *loc)
{
	uint64_t offset = loc->module ? loc->addr - loc->module->slide : 0;

	if (offset >= GHIDRA_BASE && loc->module->slide)
		report_hint(
			"Ghidra adds 0x%x to offsets; if this one is from there, give %s+0x%" PRIx64,
			GHIDRA_BASE, loc->module->name, offset - GHIDRA_BASE);
}
