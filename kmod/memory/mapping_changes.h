/* SPDX-License-Identifier: GPL-2.0-only */
/* What becomes of the process's mappings: which are volatile, new, discarded or written by others. */
#ifndef TIPTOE_MAPPING_CHANGES_H
#define TIPTOE_MAPPING_CHANGES_H

#include "thread.h"

/*
 * A store that faults at @addr may have written its other pages, or with tags its other granules.
 * Context: Any.
 */
void tiptoe_mappings_after_fault(struct tiptoe_thread *thread, unsigned long addr,
				 bool is_tag_fault);

/* Context: Task work. */
void tiptoe_mappings_at_start(struct tiptoe_thread *thread);
void tiptoe_mappings_after_syscall(struct tiptoe_thread *thread);
/* While the chunk has no instruction that can have read what was written. */
void tiptoe_mappings_report_foreign(struct tiptoe_thread *thread);

#endif
