/* SPDX-License-Identifier: GPL-2.0-only */
/* What the file behind a call's descriptor changes about the call's outputs. */
#ifndef TIPTOE_SYSCALL_FILE_H
#define TIPTOE_SYSCALL_FILE_H

#include <linux/fs.h>

#include "uapi/control.h"

/* What becomes of the data that a call takes from the file. */
enum tiptoe_data {
	TIPTOE_DATA_COPIED,
	TIPTOE_DATA_IN_BLOCKS, /* so a short read may fill more than it says */
	TIPTOE_DATA_NOT_COPIED,
	TIPTOE_DATA_UNCERTAIN,
};

struct tiptoe_syscall_file {
	const void *seekable; /* the struct file, to compare with, if @position is its own */
	u64 position;
	enum tiptoe_data data;
	u32 piece; /* a copy of up to this much that faults halfway is left out of the result */
	bool is_own_memory; /* /proc/self/mem, which the call writes at @position */
};

/* The second gives the record its offset. Context: Any. */
void tiptoe_file_enter(struct tiptoe_syscall_file *about, const struct tiptoe_syscall *call);
void tiptoe_file_exit(const struct tiptoe_syscall_file *about, struct tiptoe_syscall *call);

/* Whether call @nr is write() or one of its kin. */
bool tiptoe_syscall_is_write(int nr);
/* Where a read or a write with these arguments begins. */
u64 tiptoe_file_position(const struct file *file, int nr, const __u64 *args);
bool tiptoe_file_is_memory_of(const struct file *file, const struct mm_struct *mm);

#endif
