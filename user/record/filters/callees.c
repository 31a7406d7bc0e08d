// SPDX-License-Identifier: MIT
#include "record/filters/callees.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "arch/arch.h"
#include "arch/jni_calls.h"
#include "symbols/image.h"
#include "util/alloc.h"
#include "util/map.h"

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#define MAX_DYNAMIC 128
#define MAX_IMPORTS 32768

/*
 * Code that no file describes, such as an unpacked program, has imports too. When a stub calls on
 * the loader to bind it, the loader's tables in the target's memory say what for. This runs as root,
 * so it only copies records of a fixed size, and a bounded number of them.
 */
struct tables {
	uint32_t pid;
	uint64_t slide;
	uint64_t values[DT_NUM];
};

/* Copies from a target's memory, up to the first page that cannot be read. Returns how much. */
static size_t peek_target(uint32_t pid, uint64_t addr, void *to, size_t size)
{
	struct iovec ours = { to, size }, theirs = { (void *)addr, size };
	ssize_t done = process_vm_readv((pid_t)pid, &ours, 1, &theirs, 1, 0);

	return done > 0 ? done : 0;
}

static bool read_tables(struct tables *tables, uint64_t got)
{
	struct {
		uint64_t slide, name, dynamic;
	} link_map = {}; /* as <link.h> begins it */
	Elf64_Dyn entries[MAX_DYNAMIC] = {};
	uint64_t addr = 0, *values = tables->values;

	if (!peek_target(tables->pid, got + GOT_LINK_MAP, &addr, sizeof(addr)) ||
	    !peek_target(tables->pid, addr, &link_map, sizeof(link_map)))
		return false;
	peek_target(tables->pid, link_map.dynamic, entries, sizeof(entries));
	for (size_t i = 0; i < MAX_DYNAMIC && entries[i].d_tag != DT_NULL; i++)
		if ((uint64_t)entries[i].d_tag < DT_NUM)
			values[entries[i].d_tag] = entries[i].d_un.d_val;
	tables->slide = link_map.slide;
	/* The loader has added the slide, unless the table is read-only. */
	if (values[DT_PLTGOT] != got) {
		values[DT_PLTGOT] += tables->slide;
		values[DT_JMPREL] += tables->slide;
		values[DT_SYMTAB] += tables->slide;
		values[DT_STRTAB] += tables->slide;
	}
	return values[DT_PLTGOT] == got;
}

static size_t slot_count(const struct tables *tables)
{
	return MIN(tables->values[DT_PLTRELSZ] / sizeof(Elf64_Rela), MAX_IMPORTS);
}

static void read_name(const struct tables *tables, uint64_t slot, char name[MAX_NAME])
{
	const size_t count = slot_count(tables);
	Elf64_Rela *all = xcalloc(count, sizeof(*all)), *found = all;
	Elf64_Sym symbol = {};

	peek_target(tables->pid, tables->values[DT_JMPREL], all, count * sizeof(*all));
	while (found < all + count && found->r_offset + tables->slide != slot)
		found++;
	if (found < all + count &&
	    peek_target(tables->pid,
			tables->values[DT_SYMTAB] + ELF64_R_SYM(found->r_info) * sizeof(symbol),
			&symbol, sizeof(symbol)))
		peek_target(tables->pid, tables->values[DT_STRTAB] + symbol.st_name, name,
			    MAX_NAME);
	free(all);
}

/* The stubs follow the code that called on the loader, at @site. */
static uint64_t find_stub(const struct tables *tables, uint64_t site, uint64_t slot)
{
	const uint64_t start = site & -STUB_ALIGNMENT;
	const struct arch *arch = arch_native();
	size_t size = PLT_ROOM(slot_count(tables)), at = 0;
	char *code = xcalloc(size, 1);

	size = peek_target(tables->pid, start, code, size);
	while (at < size && arch->stub_slot(start + at, code + at, size - at) != slot)
		at += STUB_ALIGNMENT;
	free(code);
	return at < size ? start + at : 0;
}

/* For a thread that waits. Returns whether @leave is a call on the loader to bind a slot. */
static bool learn_import(struct callees *callees, const struct tiptoe_leave *leave, uint32_t pid)
{
	const uint64_t slot = leave->slots[1];
	struct tables tables = { .pid = pid };
	char name[MAX_NAME + 1] = "";
	struct lazy_import *import;

	if (!read_tables(&tables, leave->slots[0] - GOT_RESOLVER))
		return false;
	map_take(&callees->imports, slot);
	read_name(&tables, slot, name);
	if (!*name || callees->import_count == MAX_IMPORTS)
		return true;
	import = xcalloc(1, sizeof(*import) + strlen(name) + 1);
	*import =
		(struct lazy_import){ slot, leave->slots[0], find_stub(&tables, leave->site, slot),
				      callees->newest_import };
	memcpy(import->name, name, strlen(name));
	callees->newest_import = import;
	callees->import_count++;
	*map_slot(&callees->imports, slot) = import;
	return true;
}

static const struct library_call *function_defined_at(const struct image *image, uint64_t addr)
{
	const struct library_call *best = NULL;

	/* Of aliases, the table lists the usual name first. */
	for (size_t i = 0; i < image->definition_count; i++) {
		const struct library_call *function =
			image->definitions[i].addr == addr ?
				library_call_named(image->names + image->definitions[i].name) :
				NULL;

		if (function && (!best || function < best))
			best = function;
	}
	return best;
}

static const struct library_call *function_of_slot(const struct image *image,
						   const struct slot *slot)
{
	return slot->resolver ? function_defined_at(image, slot->resolver) :
				library_call_named(image->names + slot->name);
}

static bool peek(uint32_t pid, uint64_t addr, void *to, size_t size)
{
	return peek_target(pid, addr & ADDRESS_MASK, to, size) == size;
}

static bool holds(uint32_t pid, uint64_t addr, uint64_t target)
{
	uint64_t value;

	return peek(pid, addr, &value, sizeof(value)) && (value & ADDRESS_MASK) == target;
}

/* A JNI function's first argument points to the address of a table that has the function. */
static const struct library_call *function_in_jni_table(uint32_t pid,
							const struct tiptoe_leave *leave)
{
	uint64_t addr, table[JNI_RESERVED_SLOTS + JNI_CALLS];
	const struct library_call *function = NULL;

	if (!peek(pid, leave->args[0], &addr, sizeof(addr)) ||
	    !peek(pid, addr, table, sizeof(table)))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (!table[i] != (i < JNI_RESERVED_SLOTS))
			return NULL;
		if (!function && table[i] && (table[i] & ADDRESS_MASK) == leave->target)
			function = &jni_calls[i - JNI_RESERVED_SLOTS];
	}
	return function;
}

/* What an ifunc picked has no public name, but a GOT slot that holds its address has. */
static const struct library_call *function_in_slots(const struct loaded_file *file, uint32_t pid,
						    uint64_t target)
{
	for (size_t i = 0; file && i < file->image->slot_count; i++) {
		const struct slot *slot = &file->image->slots[i];

		if ((slot->resolver || function_of_slot(file->image, slot)) &&
		    holds(pid, file->slide + slot->addr, target) &&
		    function_of_slot(file->image, slot))
			return function_of_slot(file->image, slot);
	}
	return NULL;
}

static const struct library_call *search(const struct loaded *loaded,
					 const struct tiptoe_leave *leave, uint32_t pid)
{
	const struct loaded_file *file = loaded_file_at(loaded, leave->target);
	const struct library_call *function =
		file ? function_defined_at(file->image, leave->target - file->slide) : NULL;

	return function										  ?:
		       function_in_slots(loaded_file_at(loaded, leave->site), pid, leave->target) ?:
		       function_in_slots(file, pid, leave->target)				  ?:
		       function_in_jni_table(pid, leave);
}

static struct callee *remember(struct map *map, uint64_t key, struct callee callee)
{
	struct callee *kept = map_get_or_add(map, key, sizeof(*kept));

	*kept = callee;
	return kept;
}

/* Without a PLT, only the slot tells apart two functions that share their code, as memcpy may. */
static void note_slots(struct callees *callees, const struct loaded *loaded,
		       const struct tiptoe_leave *leave, uint32_t pid)
{
	const struct loaded_file *file = loaded_file_at(loaded, leave->site);

	if (!file || !image_slot_at(file->image, leave->slots[0] - file->slide))
		return;
	for (size_t i = 0; i < file->image->slot_count; i++) {
		const struct slot *slot = &file->image->slots[i];
		const struct library_call *function =
			slot->resolver ? NULL : function_of_slot(file->image, slot);
		const uint64_t addr = file->slide + slot->addr;

		if (function && holds(pid, addr, leave->target))
			remember(&callees->by_slot, addr,
				 (struct callee){ .addr = leave->target, .function = function });
	}
}

/* Returns false if the call did not come through a stub. */
static bool identify_by_stub(const struct loaded *loaded, const struct tiptoe_leave *leave,
			     struct callee *callee)
{
	const struct loaded_file *file = loaded_file_at(loaded, leave->site);
	const struct slot *slot;
	uint64_t slide;

	if (!file)
		return false;
	slide = file->slide;
	callee->is_unbound = file->image->plt_got &&
			     leave->slots[0] - slide == file->image->plt_got + GOT_RESOLVER;
	slot = image_slot_at(file->image, leave->slots[callee->is_unbound] - slide);
	if (!slot || !(callee->is_unbound || leave->site - slide - slot->stub < LONGEST_STUB))
		return false;
	callee->function = function_of_slot(file->image, slot);
	if (slot->stub && callee->is_unbound)
		callee->addr = slide + slot->stub;
	return true;
}

/* The same for a first call through a stub that no file describes. */
static bool identify_by_loader(struct callees *callees, const struct tiptoe_leave *leave,
			       uint32_t pid, struct callee *callee)
{
	const struct lazy_import *import;

	if (pid)
		callee->is_unbound |= learn_import(callees, leave, pid);
	import = map_get(&callees->imports, leave->slots[1]);
	if (!import || import->resolver_slot != leave->slots[0])
		return false;
	*callee = (struct callee){ import->stub ?: leave->target, library_call_named(import->name),
				   true, import->stub ? import : NULL };
	return true;
}

static const struct library_call *function_of_import(const struct callees *callees,
						     const struct tiptoe_leave *leave)
{
	const struct lazy_import *import = map_get(&callees->imports, leave->slots[0]);

	return import && leave->site - import->stub < LONGEST_STUB ?
		       library_call_named(import->name) :
		       NULL;
}

struct callee callees_identify(struct callees *callees, const struct loaded *loaded,
			       const struct tiptoe_leave *leave, uint32_t pid)
{
	struct callee callee = { .addr = leave->target }, *known;
	bool by_stub = identify_by_stub(loaded, leave, &callee) ||
		       identify_by_loader(callees, leave, pid, &callee);
	const struct callee *bound;

	known = map_get(&callees->by_address, leave->target);
	/* The module makes only one upcall for an address, however it is reached later. */
	if (!known && pid && !callee.is_unbound) {
		if (!by_stub) {
			callee.function =
				search(loaded, leave, pid) ?: function_of_import(callees, leave);
			note_slots(callees, loaded, leave, pid);
		}
		known = remember(&callees->by_address, leave->target, callee);
	}
	if (by_stub || !known)
		return callee;
	bound = map_get(&callees->by_slot, leave->slots[0]);
	return bound && bound->addr == leave->target ? *bound : *known;
}

void callees_forget(struct callees *callees)
{
	map_free(&callees->by_address, free);
	map_free(&callees->by_slot, free);
}

void callees_destroy(struct callees *callees)
{
	callees_forget(callees);
	for (struct lazy_import *import; (import = callees->newest_import); free(import))
		callees->newest_import = import->older;
	map_free(&callees->imports, NULL);
}
