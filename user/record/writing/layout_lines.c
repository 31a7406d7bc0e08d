// SPDX-License-Identifier: MIT
#include "record/writing/layout_lines.h"

#include <sys/param.h>

/* For TIPTOE_MAPPING_READ and the bits above it. */
static const char granted[] = "rwxs", withheld[] = "---p";

void layout_lines_add_process(struct meta_writer *meta, const struct tiptoe_process *process)
{
	const size_t count = (process->record.size - sizeof(*process)) / sizeof(*process->auxv);
	json_t *auxv = json_array();

	for (size_t i = 0; i < count && process->auxv[i][0]; i++)
		json_array_append_new(auxv, json_pack("[oo]", json_count(process->auxv[i][0]),
						      json_hex(process->auxv[i][1])));
	meta_write(meta,
		   &(struct meta_event){ META_PROCESS,
					 .process = { auxv, optional_if(process->pac_mask,
									process->pac_mask) } });
	json_decref(auxv);
}

void layout_lines_add_mapping(struct meta_writer *meta, struct memory_layout *layout,
			      const struct tiptoe_mapping *record, uint64_t n)
{
	char rights[sizeof(granted)] = "";
	struct meta_event line = { META_MAPPING, .n = n,
				   .mapping = { record->start, record->end, record->offset, rights,
						record->path } };

	for (size_t i = 0; record->rights && granted[i]; i++)
		rights[i] = (record->rights & TIPTOE_MAPPING_READ << i ? granted : withheld)[i];
	if (!memory_layout_set(layout, &line.mapping) || !meta)
		return;
	line.mapping.rights = *rights ? rights : NULL;
	line.mapping.path = *record->path ? record->path : NULL;
	meta_write(meta, &line);
}

void layout_lines_to_records(const struct memory_layout *layout, struct bytes *records)
{
	for (size_t i = 0; i < layout->ranges.count; i++) {
		const struct meta_mapping mapping = memory_layout_get(layout, i);
		const size_t length = strlen(mapping.path);
		const size_t size = roundup(sizeof(struct tiptoe_mapping) + length + 1, 8);
		struct tiptoe_mapping *record = bytes_append(records, NULL, size);

		*record = (struct tiptoe_mapping){ { TIPTOE_RECORD_MAPPING, 0, size },
						   TIPTOE_MAPPING_EXISTS,
						   mapping.start,
						   mapping.end,
						   mapping.offset };
		for (size_t at = 0; granted[at]; at++)
			if (mapping.rights[at] == granted[at])
				record->rights |= TIPTOE_MAPPING_READ << at;
		memcpy(record->path, mapping.path, length);
	}
}
