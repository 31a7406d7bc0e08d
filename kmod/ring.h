/* SPDX-License-Identifier: GPL-2.0-only */
/* One ring for each CPU, mapped by the daemon. */
#ifndef TIPTOE_RING_H
#define TIPTOE_RING_H

#include <linux/mm_types.h>

#include "uapi/control.h"

struct tiptoe_rings {
	u32 size;
	void *areas; /* the read-only part of the mapping */
	struct tiptoe_position *tails; /* the daemon's: never trusted */
};

/* Context: Process. */
int tiptoe_rings_init(struct tiptoe_rings *rings, u32 size);
void tiptoe_rings_destroy(struct tiptoe_rings *rings);
int tiptoe_rings_mmap(struct tiptoe_rings *rings, struct vm_area_struct *vma);

/* For this CPU's ring. Context: Preemption off across both calls, and never in an interrupt. */
u32 tiptoe_ring_room(const struct tiptoe_rings *rings);
void tiptoe_ring_write(struct tiptoe_rings *rings, const struct tiptoe_chunk *header,
		       const void *records);

#endif
