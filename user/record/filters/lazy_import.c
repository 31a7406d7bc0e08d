// SPDX-License-Identifier: MIT
/* This runs as root, so it only copies records of a fixed size, and a bounded number of them. */
#include "record/filters/lazy_import.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/arch.h"
#include "util/alloc.h"
#include "symbols/image.h"
#include "record/targets/process_memory.h"

#define MAX_DYNAMIC 128
#define MAX_IMPORTS 32768

struct tables {
	uint32_t pid;
	uint64_t slide;
	uint64_t values[DT_NUM];
};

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

bool lazy_imports_learn(struct lazy_imports *imports, const struct tiptoe_leave *leave,
			uint32_t pid)
{
	const uint64_t slot = leave->slots[1];
	struct tables tables = { .pid = pid };
	char name[MAX_NAME + 1] = "";
	struct lazy_import *import;

	if (!read_tables(&tables, leave->slots[0] - GOT_RESOLVER))
		return false;
	map_take(&imports->by_slot, slot);
	read_name(&tables, slot, name);
	if (!*name || imports->count == MAX_IMPORTS)
		return true;
	import = xcalloc(1, sizeof(*import) + strlen(name) + 1);
	*import = (struct lazy_import){ slot, leave->slots[0],
					find_stub(&tables, leave->site, slot), imports->newest };
	memcpy(import->name, name, strlen(name));
	imports->newest = import;
	imports->count++;
	*map_slot(&imports->by_slot, slot) = import;
	return true;
}

const struct lazy_import *lazy_import_at(const struct lazy_imports *imports, uint64_t slot)
{
	return map_get(&imports->by_slot, slot);
}

void lazy_imports_destroy(struct lazy_imports *imports)
{
	for (struct lazy_import *import; (import = imports->newest); free(import))
		imports->newest = import->older;
	map_free(&imports->by_slot, NULL);
}
