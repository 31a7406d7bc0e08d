// SPDX-License-Identifier: MIT
#include "read/loc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/numbers.h"
#include "data/registers.h"
#include "read/loc_search.h"
#include "symbols/loc_syntax.h"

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
	name = trim(copy);
	name += *name == '$' || *name == '%';
	if (!strcasecmp(name, "sp"))
		based->slot = arch->sp_slot;
	else if (!strcasecmp(name, "pc") ||
		 (arch != &arch_arm64 && !strcasecmp(name, arch->word_size == 8 ? "rip" : "eip")))
		based->slot = PC_SLOT;
	else if ((found = register_called(arch, name, &reg)))
		based->slot = register_is_address(arch, &reg) ? reg.cell / sizeof(uint64_t) :
								NO_ADDRESS_SLOT;
	free(copy);
	return found;
}

bool loc_has_register(const struct arch *arch, const char *text)
{
	struct based based;

	return parse_based(arch, text, &based) && based.slot != NO_ADDRESS_SLOT;
}

static int find_based(const struct replay *trace, const struct qbdt_record *now, const char *text,
		      const struct based *based, struct loc *loc)
{
	if (!now) {
		report_error("'%s' has a value only at an instruction", text);
		return report_hint("'tiptoe at FILE N' shows it there; give that address");
	}
	*loc = (struct loc){ .addr = based->slot == PC_SLOT ? now->pc :
							      now->before->regs[based->slot] };
	loc->addr = (loc->addr + based->offset) & trace->arch->address_mask;
	return 0;
}

/* Whether the instance can be what is at its address now. Loading leaves no mark until code runs. */
static bool is_in_place(const struct loc *instance, const struct places *places)
{
	const struct module *module = instance->module, *other;

	if (!module)
		return true;
	if (module->last_mapping) {
		other = ranges_get(&places->mapped, instance->addr);
		return module_is_loaded(places, module) &&
		       (!other || other == module || !module_is_loaded(places, other));
	}
	STAILQ_FOREACH(other, &places->modules, link)
		if (module_is_loaded(places, other) &&
		    (other->file == module->file ||
		     (!other->is_anonymous &&
		      other->slide + other->start < module->slide + module->end &&
		      module->slide + module->start < other->slide + other->end)))
			return false;
	return true;
}

/* A symbol without a module is that of the first module that has it and is loaded. */
static bool is_hidden(const struct loc *loc, const struct loc *instance,
		      const struct places *places)
{
	for (const struct loc *other = loc->instances; other < instance && !loc->names_module;
	     other++)
		if (other->module->file != instance->module->file &&
		    module_is_loaded(places, other->module))
			return true;
	return false;
}

uint64_t loc_address_in(const struct loc *loc, const struct places *places,
			const struct module *module)
{
	if (!loc->module)
		return loc->addr;
	for (const struct loc *each = loc->instances; each < loc->instances + loc->instance_count;
	     each++)
		if (each->module == module && !is_hidden(loc, each, places))
			return each->addr;
	return UINT64_MAX;
}

bool loc_overlaps(const struct loc *loc, const struct places *places, uint64_t addr, uint64_t size)
{
	if (!loc->module)
		return addr - loc->addr < loc->size || loc->addr - addr < size;
	for (const struct loc *each = loc->instances; each < loc->instances + loc->instance_count;
	     each++)
		if ((addr - each->addr < loc->size || each->addr - addr < size) &&
		    is_in_place(each, places) && !is_hidden(loc, each, places))
			return true;
	return false;
}

/* One that has run is better than one that has yet to. Of one file, the one that ran last is. */
static bool is_better(const struct loc *one, const struct loc *best, const struct module *running)
{
	if (!best || !best->module->last_mapping)
		return !best || one->module->last_mapping;
	return one->module->file == best->module->file && best->module != running &&
	       (one->module == running || one->module->last_mapping > best->module->last_mapping);
}

static int choose_instance(const struct places *places, const struct qbdt_record *now,
			   const char *text, struct loc *loc)
{
	const struct module *running = ranges_get(&places->mapped, now->pc);
	const struct loc *best = NULL;

	for (const struct loc *each = loc->instances; each < loc->instances + loc->instance_count;
	     each++) {
		if (!is_in_place(each, places))
			continue;
		if (loc->names_module && best && best->module->last_mapping &&
		    each->module->last_mapping && each->module->file != best->module->file &&
		    each->addr != best->addr) {
			report_error("'%s' could be in %s or in %s", text, best->module->path,
				     each->module->path);
			return report_hint("give enough of its path to tell them apart");
		}
		best = is_better(each, best, running) ? each : best;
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

static int parse(struct replay *trace, const struct qbdt_record *now, char *text, struct loc *loc)
{
	struct based based;
	const bool is_register = parse_based(trace->arch, text, &based);

	if (is_register && based.slot != NO_ADDRESS_SLOT)
		return find_based(trace, now, text, &based, loc);
	if (loc_search(trace, text, loc))
		return is_register ?
			       report_hint(
				       "only a whole general register, such as %s, holds an address",
				       trace->arch->reg_names[0]) :
			       -1;
	return now && loc->module ? choose_instance(&trace->places, now, text, loc) : 0;
}

int loc_parse(struct replay *trace, const char *text, struct loc *loc)
{
	char *copy = xstrdup(text);
	int result = parse(trace, NULL, trim(copy), loc);

	free(copy);
	return result;
}

int loc_parse_at(struct replay *trace, const struct qbdt_record *now, const char *text,
		 uint64_t max_size, struct loc *loc)
{
	char *copy = xstrdup(text);
	const char *bytes = loc_cut_size(copy);
	uint64_t size = 0;
	int result;

	if (bytes && (!parse_size(bytes, &size) || !size || size > max_size)) {
		report_error("the size in '%s' must be from 1 to %" PRIu64 " bytes", text,
			     max_size);
		result = report_hint("for example: 0x7f00500000/16, or key/4k");
	} else if (!(result = parse(trace, now, trim(copy), loc))) {
		loc->size = size ?: MIN(loc->size, max_size);
	}
	free(copy);
	return result;
}

int loc_parse_sized(struct replay *trace, const char *text, uint64_t max_size, struct loc *loc)
{
	return loc_parse_at(trace, NULL, text, max_size, loc);
}

int loc_parse_before(struct replay *trace, struct selection selection, const char *text,
		     uint64_t max_size, struct loc *loc)
{
	const struct replay_item *item;
	int result;

	/* An address is the same at any moment, and seeking takes time. */
	if (!strncasecmp(text, "0x", 2))
		return loc_parse_sized(trace, text, max_size, loc);
	while ((item = selection_next(&selection, trace)) &&
	       (!item->record || item->record->kind != QBDT_INST))
		;
	if (!item) {
		replay_report_problem(trace);
		report_error("%s has no instruction %" PRIu64 "%s: it has %" PRIu64
			     ", numbered from 0",
			     trace->path, selection.from,
			     selection.tid_count || selection.module_count ?
				     " or later of that thread and module" :
				     "",
			     replay_tell(trace));
		return report_hint("'tiptoe find' and 'tiptoe dump' show the numbers");
	}
	item->thread->in_selection = false;
	result = loc_parse_at(trace, item->record, text, max_size, loc);
	replay_rewind(trace);
	return result;
}

void loc_hint_at_miss(const struct loc *loc)
{
	uint64_t offset = loc->module ? loc->addr - loc->module->slide : 0;

	if (offset >= GHIDRA_BASE && loc->module->slide)
		report_hint(
			"Ghidra adds 0x%x to offsets; if this one is from there, give %s+0x%" PRIx64,
			GHIDRA_BASE, loc->module->name, offset - GHIDRA_BASE);
}
