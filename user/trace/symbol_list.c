// SPDX-License-Identifier: MIT
/* Finds out what a list's addresses are relative to, and how far each of its names reaches. */
#include "trace/symbol_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "symbols/loc_parser.h"
#include "symbols/name_list.h"
#include "util/alloc.h"

/* The last name reaches this far where the trace does not say how large its module is. */
#define LAST_SIZE 4096
#define MAX_SAMPLES 32
#define ENOUGH_SAMPLES 3
#define MANY_FUNCTIONS 32
#define ENOUGH_INSTRUCTIONS 1000000

static bool is_code(const struct module *module, uint64_t addr)
{
	return addr >= module->code_start && addr < module->code_end;
}

static bool fits(const struct module *module, const struct listed_name *name, uint64_t addr)
{
	return is_code(module, addr) || (name->kind != NAME_OF_CODE && !module->is_anonymous &&
					 addr >= module->start && addr < module->end);
}

/* How well the list suits the module, if @slide is taken off its addresses. */
struct reading {
	uint64_t slide;
	size_t fitting; /* names that lie in the module */
	size_t known; /* a sample of the names that the trace has too */
	size_t agreeing; /* those of them at the same location */
	const struct listed_name *disagreeing;
};

static void compare_with_trace(const struct name_list *list, const struct symbol *symbol,
			       struct reading *reading)
{
	const struct listed_name *other = NULL;

	for (const struct listed_name *name = list->names; name < list->names + list->count;
	     name++) {
		if (strcmp(name->text, symbol->mangled ?: symbol->name) != 0)
			continue;
		if (name->addr - reading->slide == symbol->addr) {
			reading->agreeing++;
			reading->known++;
			return;
		}
		other = name;
	}
	reading->known += !!other;
	reading->disagreeing = other ?: reading->disagreeing;
}

static struct reading try_slide(const struct module_table *modules, const struct name_list *list,
				uint64_t slide)
{
	struct reading reading = { .slide = slide };
	const struct symbol *symbol;
	size_t left = MAX_SAMPLES;

	for (size_t i = 0; i < list->count; i++)
		reading.fitting += fits(list->module, &list->names[i], list->names[i].addr - slide);
	for (symbol = SLIST_FIRST(&modules->symbols); symbol && left;
	     symbol = SLIST_NEXT(symbol, link)) {
		if (symbol->module != list->module)
			continue;
		compare_with_trace(list, symbol, &reading);
		left--;
	}
	return reading;
}

/* nm -t d writes them so. They show by lying outside the code, or by having no letter among many. */
static bool has_decimal_addresses(const struct name_list *list, const struct reading *hex)
{
	size_t functions = 0, outside = 0;

	for (const struct listed_name *name = list->names; name < list->names + list->count;
	     name++) {
		const uint64_t addr = list_digits_as_decimal(name->addr);

		if (addr == UINT64_MAX ||
		    (name->kind != NAME_OF_DATA && !fits(list->module, name, addr)))
			return false;
		functions += name->kind == NAME_OF_CODE;
		outside += name->kind == NAME_OF_CODE && !is_code(list->module, name->addr);
	}
	return !hex->agreeing &&
	       (outside || functions >= MANY_FUNCTIONS ||
		(!hex->fitting && list->count > 1 && list->names->kind != NAME_OF_DATA));
}

/* Replaces *@reading if Ghidra's is the better. Returns -1 after reporting that nothing decides. */
static int consider_ghidra(const struct module_table *modules, const struct name_list *list,
			   const char *path, struct reading *reading)
{
	const struct module *module = list->module;
	const struct listed_name *first = list->names;
	struct reading ghidras;

	if (module->start || module->is_anonymous || list->has_elf_addresses ||
	    first->addr < GHIDRA_BASE || reading->agreeing)
		return 0;
	ghidras = try_slide(modules, list, GHIDRA_BASE);
	if (!ghidras.fitting)
		return 0;
	if (!list->is_ghidras && !ghidras.agreeing && reading->fitting) {
		if (!list->has_quoted_addresses && ghidras.fitting <= reading->fitting)
			return 0;
		report_error("cannot read line %zu of %s: 0x%" PRIx64
			     " may be an ELF address in %s, or Ghidra's for 0x%" PRIx64,
			     first->line, path, first->addr, module->name,
			     first->addr - GHIDRA_BASE);
		return report_hint(
			"put a header above it: Address,Name for the one, or Location,Name for Ghidra's");
	}
	if (!list->is_ghidras)
		report_note(
			"the addresses in %s are taken for Ghidra's, so the first is %s+0x%" PRIx64,
			path, module->name, first->addr - GHIDRA_BASE);
	*reading = ghidras;
	return 0;
}

static int choose_reading(const struct module_table *modules, const struct name_list *list,
			  const char *path, struct reading *reading)
{
	const struct module *module = list->module;
	const uint64_t base = module->base;

	/* A debugger, or a database that was rebased, gives run-time addresses. */
	*reading = try_slide(modules, list,
			     list->names[list->count / 2].addr >= base && base >= module->slide ?
				     module->slide :
				     0);
	if (!reading->slide && consider_ghidra(modules, list, path, reading))
		return -1;
	if (!reading->slide && has_decimal_addresses(list, reading)) {
		report_error(
			"cannot read line %zu of %s: its address and the others suit %s only if they are decimal",
			list->names->line, path, module->name);
		return report_hint("write them in hexadecimal");
	}
	if (reading->known < ENOUGH_SAMPLES || reading->agreeing)
		return 0;
	report_error(
		"cannot read line %zu of %s: the trace has %s elsewhere, and so each other name that both have",
		reading->disagreeing->line, path, reading->disagreeing->text);
	return report_hint("give a list of the very build that ran, with ELF addresses");
}

static int compare_address(const void *key, const void *element)
{
	const struct listed_name *name = element;

	return COMPARE(*(const uint64_t *)key, name->addr);
}

/* Whether two names in .text were entered, one by a call, and none from the code just before it. */
static bool are_functions(const struct trace *trace, const struct name_list *list)
{
	const uint64_t text = list->module->text;
	const uint64_t size = list->module->text_size;
	bool has_two = false, has_call = false, is_refuted = false, was_call = false;
	const struct listed_name *entered = NULL, *name;
	const struct qbdt_record *record;
	uint64_t next = 0, tid = 0;
	void *reader = trace_open_reader(trace);

	if (!reader)
		return false;
	while (!is_refuted && (record = trace->backend->next(reader)) &&
	       !(has_two && has_call && record->n > ENOUGH_INSTRUCTIONS)) {
		const uint64_t addr = record->pc - list->module->slide;
		enum qbdt_hint hint;

		if (record->kind != QBDT_INST || !record->inst.code_size)
			continue;
		if (record->tid == tid && addr - text < size &&
		    (name = bsearch(&addr, list->names, list->count, sizeof(*name),
				    compare_address))) {
			is_refuted = record->pc == next;
			has_two |= entered && entered != name;
			has_call |= was_call;
			entered = name;
		}
		tid = record->tid;
		hint = trace->arch->branch_hint(record->inst.code, record->inst.code_size);
		next = hint ? 0 : record->pc + record->inst.code_size;
		was_call = hint == QBDT_HINT_CALL;
	}
	trace->backend->close(reader);
	return has_two && has_call && !is_refuted;
}

/* One without a size reaches to the next. A variable is kept from reaching over code. */
static uint64_t size_of(const struct module *module, const struct listed_name *name,
			const struct listed_name *next)
{
	uint64_t end = is_code(module, name->addr) ? module->code_end :
		       module->code_end		   ? name->addr :
						     range_end(name->addr, LAST_SIZE);

	if (name->size)
		return name->size;
	if (next && (!is_code(module, name->addr) || next->addr < end))
		end = next->addr;
	if (name->kind == NAME_OF_DATA && (!next || next->kind != NAME_OF_DATA))
		return 0;
	return (name->limit > name->addr ? MIN(end, name->limit) : end) - name->addr;
}

static void give_names(struct module_table *modules, struct module *module,
		       const struct name_list *list)
{
	for (size_t i = 0, next = 0; i < list->count; i++) {
		const struct listed_name *name = &list->names[i];

		while (next < list->count && list->names[next].addr <= name->addr)
			next++;
		module_table_add_symbol(
			modules, module, name->text, name->addr,
			size_of(module, name, next < list->count ? &list->names[next] : NULL));
	}
}

/* A JIT lists run-time addresses, from all of its mappings. Returns whether any was one. */
static bool give_to_anonymous(struct module_table *modules, const struct name_list *list)
{
	const size_t before = modules->symbol_count;
	struct module *module;

	STAILQ_FOREACH(module, &modules->list, link) {
		struct name_list part = { .names = list->names };

		for (size_t step = SIZE_MAX / 2 + 1; step && module->is_anonymous; step /= 2)
			if (step <= (size_t)(list->names + list->count - part.names) &&
			    part.names[step - 1].addr < module->slide + module->code_start)
				part.names += step;
		while (module->is_anonymous &&
		       part.names + part.count < list->names + list->count &&
		       is_code(module, part.names[part.count].addr - module->slide))
			part.count++;
		if (!part.count)
			continue;
		part.names = xmemdup(part.names, part.count * sizeof(*part.names));
		for (size_t i = 0; i < part.count; i++)
			part.names[i].addr -= module->slide;
		give_names(modules, module, &part);
		free(part.names);
	}
	return modules->symbol_count > before;
}

static int use_list(struct trace *trace, struct module *module, const char *path,
		    struct name_list *list)
{
	struct reading reading;

	if (module->is_anonymous && module->base && give_to_anonymous(&trace->modules, list))
		return 0;
	if (list->line_of_guess && !are_functions(trace, list)) {
		report_error("cannot read line %zu of %s: " UNLISTED_SEGMENT
			     ", and the trace's calls do not show that to be .text",
			     list->line_of_guess, path);
		return report_hint(
			"export the map with its segments, or copy the Functions window");
	}
	if (choose_reading(&trace->modules, list, path, &reading))
		return -1;
	for (size_t i = 0; i < list->count; i++) {
		list->names[i].addr -= reading.slide;
		list->names[i].limit -= list->names[i].limit ? reading.slide : 0;
	}
	give_names(&trace->modules, module, list);
	if (list->without_address)
		report_warning(
			"%zu names in %s are left out, as it does not say where their segments start",
			list->without_address, path);
	if (!reading.fitting && !trace_can(trace, TRACE_HAS_LOAD_ADDRESS))
		module_table_add_mapping(
			&trace->modules,
			(struct mapping){ 0, list->names->addr,
					  range_end(list->names[list->count - 1].addr, LAST_SIZE),
					  .module = module });
	else if (!reading.fitting)
		report_warning("no address in %s lies in the code of %s", path, module->name);
	return 0;
}

int symbol_list_read(struct trace *trace, struct module *module, const char *path, FILE *stream)
{
	struct name_list list = { .module = module };
	int result = name_list_read(&list, path, stream) ?: use_list(trace, module, path, &list);

	name_list_free(&list);
	return result;
}
