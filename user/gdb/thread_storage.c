// SPDX-License-Identifier: MIT
/*
 * The ABI fixes the place of the program's variables. For a library's, the loader's choice shows in
 * the words of the GOT that it has filled.
 */
#include "gdb/thread_storage.h"

#include <sys/param.h>

#include "gdb/debuggee_memory.h"
#include "state/memory_at.h"

#define WORD sizeof(uint64_t)
#define ARM64_CONTROL_BLOCK 16
#define GLIBC_VECTOR_ENTRY 16
/* A descriptor has an offset from the thread pointer, or else a pointer, which is larger. */
#define MAX_DESCRIBED_OFFSET (1 << 20)

static uint64_t of_program(const struct arch *arch, const struct image_tls *tls)
{
	const uint64_t mask = MAX(tls->alignment, 1) - 1;

	if (arch->has_nzcv)
		return ARM64_CONTROL_BLOCK + ((tls->addr - ARM64_CONTROL_BLOCK) & mask);
	return -(tls->size + ((-tls->addr - tls->size) & mask));
}

static struct optional read_word(struct debuggee *debuggee, uint64_t addr)
{
	uint64_t value = 0;
	const bool is_known = debuggee_read(debuggee, addr, &value, WORD) == WORD;

	return optional_if(is_known, value);
}

/* It does not change once it is filled, so what was last seen will do. The file's will not. */
static struct optional read_slot(struct debuggee *debuggee, uint64_t addr)
{
	uint64_t value = 0;
	uint8_t states[WORD];
	struct memory_window window = { addr, WORD, (uint8_t *)&value, .states = states };
	const bool is_known = !memory_at(debuggee->timeline, debuggee->place.n, &window, 1) &&
			      !window.counts[BYTE_UNKNOWN];

	return optional_if(is_known && value, value);
}

/* In glibc's dynamic thread vector, whose length lies before it. */
static struct optional by_module_id(struct debuggee *debuggee, uint64_t pointer, uint64_t id)
{
	const struct module_table *modules = &debuggee->trace->modules;
	const struct optional vector =
		read_word(debuggee, pointer + (debuggee->trace->arch->has_nzcv ? 0 : WORD));
	const struct optional block = read_word(debuggee, vector.value + id * GLIBC_VECTOR_ENTRY);

	return optional_if(
		module_table_match(modules, "libc.so.6", NULL) && vector.has &&
			id <= read_word(debuggee, vector.value - GLIBC_VECTOR_ENTRY).value &&
			block.value && block.value != UINT64_MAX,
		block.value);
}

struct optional thread_storage_find(struct debuggee *debuggee, uint64_t tid,
				    const struct module *module)
{
	const struct optional pointer = debuggee_thread_pointer(debuggee, tid);
	const struct module_file *file = module_files_get(&debuggee->files, module);
	const struct image_tls *tls = file ? &file->image.tls : NULL;
	struct optional found = {};

	if (!pointer.value || !tls || !tls->size)
		return found;
	if (module->is_main)
		return OPTIONAL(pointer.value + of_program(debuggee->trace->arch, tls));
	for (const struct tls_slot *slot = tls->slots;
	     slot < tls->slots + tls->slot_count && !found.has; slot++) {
		const struct optional word = read_slot(debuggee, module->slide + slot->addr);

		if (word.has && slot->kind == TLS_MODULE_ID)
			found = by_module_id(debuggee, pointer.value, word.value);
		else if (word.has && (slot->kind == TLS_OFFSET ||
				      word.value + MAX_DESCRIBED_OFFSET < 2 * MAX_DESCRIBED_OFFSET))
			found = OPTIONAL(pointer.value + word.value - slot->offset);
	}
	return found;
}
