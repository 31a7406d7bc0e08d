/* SPDX-License-Identifier: MIT */
/* The `process` and `mapping` lines of a .meta, from the module's records. */
#ifndef TIPTOE_LAYOUT_LINES_H
#define TIPTOE_LAYOUT_LINES_H

#include "record/chunks.h"
#include "trace/memory_layout.h"
#include "trace/meta_writer.h"

void layout_lines_add_process(struct meta_writer *meta, const struct tiptoe_process *process);

/* Applies @record to @layout, and writes a line if that is news. @meta may be NULL. */
void layout_lines_add_mapping(struct meta_writer *meta, struct memory_layout *layout,
			      const struct tiptoe_mapping *record, uint64_t n);

/* Appends the records that make @layout. */
void layout_lines_to_records(const struct memory_layout *layout, struct bytes *records);

#endif
