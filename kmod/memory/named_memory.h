/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Anonymous code that has a name. With 16K pages, bionic cannot map a library that is aligned to 4K.
 * It reads that into anonymous memory, which it calls "PATH (compat loaded)". The kernel refuses a
 * name of 80 bytes or more, as most apps' paths are, so we note what the call asked for.
 */
#ifndef TIPTOE_NAMED_MEMORY_H
#define TIPTOE_NAMED_MEMORY_H

#include <linux/list.h>
#include <linux/spinlock.h>

struct path;
struct tiptoe_map;
struct vm_area_struct;

struct tiptoe_named_memory {
	raw_spinlock_t lock; /* with interrupts off, as it can be taken under siglock */
	struct list_head libraries; /* newest first */
	unsigned int count;
};

/* Context: Any, but not under the run queue's lock. */
void tiptoe_named_memory_init(struct tiptoe_named_memory *named);
void tiptoe_named_memory_destroy(struct tiptoe_named_memory *named);

/* After a prctl() with these arguments. */
void tiptoe_named_memory_note(struct tiptoe_named_memory *named, const __u64 *args);

/* Whether anonymous @vma is said to hold one. Context: Task work. Locking: The mmap lock. */
bool tiptoe_named_memory_has_library(struct tiptoe_named_memory *named,
				     const struct vm_area_struct *vma);

/* Sets @path as /proc/PID/maps would, if anonymous @vma has a name. Locking: Likewise. */
void tiptoe_named_memory_name(const struct vm_area_struct *vma, char *path);

/*
 * If @map, with room for PATH_MAX bytes, holds such a library, makes it a
 * TIPTOE_MAP_COPY and returns true. The caller then puts @path.
 */
bool tiptoe_named_memory_describe(struct tiptoe_named_memory *named, struct tiptoe_map *map,
				  struct path *path);

#endif
