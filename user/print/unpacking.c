// SPDX-License-Identifier: MIT
/* The lines of `tiptoe unpack`. */
#include <inttypes.h>

#include "print/commands.h"
#include "print/listing.h"
#include "print/unpacked_elf.h"

#define FROM_COLUMN 64

static void print_entry(const struct unpacked_entry *entry, size_t number, bool is_last, bool json)
{
	json_t *object = listing_put_pc(listing_object("entry", entry->n, entry->tid),
					entry->module, entry->pc);

	json_put(object, "number", json_count(number));
	json_put(object, "layer", json_count(entry->layer));
	json_put(object, "process_start", json_boolean(entry->is_process_start));
	if (entry->from_pc)
		json_put(object, "from",
			 listing_put_pc(json_object(), entry->from_module, entry->from_pc));
	if (json) {
		print_json(object);
		return;
	}
	print(DIM, "%*" PRIu64, LOCATION_COLUMN - 2, entry->n);
	print(PLAIN, "  entry %zu, layer %u  0x%" PRIx64, number, entry->layer, entry->pc);
	if (entry->module)
		print_location_of(object, " ", BLUE, YELLOW);
	print_tab(FROM_COLUMN, 2);
	if (entry->from_pc)
		print_location_of(json_object_get(object, "from"), "from ", DIM, DIM);
	print_newline();
	if (is_last)
		print_line(BOLD, "The last is the likeliest original entry point: %s.",
			   entry->is_process_start ? "its stack is as a new process has it" :
						     "it is the first in the innermost layer");
	json_decref(object);
}

static int save(const struct trace *trace, const struct unpacking *unpacking,
		const struct unpacked_entry *entry, const char *path)
{
	struct unpacked_image image;
	int imports = -1;

	if (trace->arch->word_size != sizeof(uint64_t)) {
		report_error("-o writes 64-bit ELF files, and %s is of a 32-bit program",
			     trace->path);
		return report_hint("'tiptoe at FILE N --mem LOC/BYTES -o RAW' saves plain memory");
	}
	if (!unpacked_image_take(&image, trace, entry))
		imports = unpacked_elf_save(path, trace, &image, unpacking, entry->pc);
	if (imports >= 0)
		report_note("wrote %s: entry point 0x%" PRIx64 ", %zu segment%s, %d import%s", path,
			    entry->pc - image.slide, image.count, image.count == 1 ? "" : "s",
			    imports, imports == 1 ? "" : "s");
	if (imports >= 0 && image.unknown)
		report_warning(
			"%" PRIu64
			" bytes are unknown, and were saved as zeros; a recording with --snapshot has more",
			image.unknown);
	unpacked_image_free(&image);
	return imports < 0 ? -1 : 0;
}

int64_t print_unpacking(const struct trace *trace, const char *output, size_t entry, bool json)
{
	struct unpacking unpacking;
	int result = unpacking_find(&unpacking, trace);

	for (size_t i = 0; !result && i < unpacking.count; i++)
		print_entry(&unpacking.entries[i], i + 1, i + 1 == unpacking.count, json);
	if (!result && unpacking.count && entry > unpacking.count) {
		report_error("there is no entry %zu: %s has %zu", entry, trace->path,
			     unpacking.count);
		result = report_hint("without --entry, the last is saved");
	}
	if (!result && unpacking.count && output)
		result = save(trace, &unpacking, &unpacking.entries[(entry ?: unpacking.count) - 1],
			      output);
	unpacking_free(&unpacking);
	return result ?: (int64_t)unpacking.count;
}
