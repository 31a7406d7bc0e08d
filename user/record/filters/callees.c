// SPDX-License-Identifier: MIT
#include "record/filters/callees.h"

#include <search.h>
#include <stdlib.h>

#include "util/alloc.h"
#include "arch/jni_calls.h"
#include "util/map.h"
#include "record/targets/process_memory.h"

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct bound_slot {
	uint64_t addr;
	struct callee callee;
};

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
		    holds(pid, file->placement.slide + slot->addr, target) &&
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
		file ? function_defined_at(file->image, leave->target - file->placement.slide) :
		       NULL;

	return function										  ?:
		       function_in_slots(loaded_file_at(loaded, leave->site), pid, leave->target) ?:
		       function_in_slots(file, pid, leave->target)				  ?:
		       function_in_jni_table(pid, leave);
}

/* Without a PLT, only the slot tells apart two functions that share their code, as memcpy may. */
static void note_slots(struct callees *callees, const struct loaded *loaded,
		       const struct tiptoe_leave *leave, uint32_t pid)
{
	const struct loaded_file *file = loaded_file_at(loaded, leave->site);

	if (!file || !image_slot_at(file->image, leave->slots[0] - file->placement.slide))
		return;
	for (size_t i = 0; i < file->image->slot_count; i++) {
		const struct slot *slot = &file->image->slots[i];
		const struct library_call *function =
			slot->resolver ? NULL : function_of_slot(file->image, slot);
		const uint64_t addr = file->placement.slide + slot->addr;

		if (function && holds(pid, addr, leave->target))
			*(struct bound_slot *)map_get_or_add(&callees->by_slot, addr,
							     sizeof(struct bound_slot)) =
				(struct bound_slot){
					addr, { .addr = leave->target, .function = function }
				};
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
	slide = file->placement.slide;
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
		callee->is_unbound |= lazy_imports_learn(&callees->imports, leave, pid);
	import = lazy_import_at(&callees->imports, leave->slots[1]);
	if (!import || import->resolver_slot != leave->slots[0])
		return false;
	*callee = (struct callee){ import->stub ?: leave->target, library_call_named(import->name),
				   true, import->stub ? import : NULL };
	return true;
}

static const struct library_call *function_of_import(const struct callees *callees,
						     const struct tiptoe_leave *leave)
{
	const struct lazy_import *import = lazy_import_at(&callees->imports, leave->slots[0]);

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
	const struct bound_slot *bound;

	known = map_get(&callees->by_address, leave->target);
	/* The module asks only once about an address, however it is reached later. */
	if (!known && pid && !callee.is_unbound) {
		if (!by_stub) {
			callee.function =
				search(loaded, leave, pid) ?: function_of_import(callees, leave);
			note_slots(callees, loaded, leave, pid);
		}
		known = xcalloc(1, sizeof(*known));
		*known = callee;
		*map_slot(&callees->by_address, leave->target) = known;
	}
	if (by_stub || !known)
		return callee;
	bound = map_get(&callees->by_slot, leave->slots[0]);
	return bound && bound->callee.addr == leave->target ? bound->callee : *known;
}

void callees_forget(struct callees *callees)
{
	map_free(&callees->by_address, free);
	map_free(&callees->by_slot, free);
}

void callees_destroy(struct callees *callees)
{
	callees_forget(callees);
	lazy_imports_destroy(&callees->imports);
}
