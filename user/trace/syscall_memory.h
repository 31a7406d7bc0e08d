/* SPDX-License-Identifier: MIT */
/* What one system call read and wrote, from its instruction and from the lines that follow it. */
#ifndef TIPTOE_SYSCALL_MEMORY_H
#define TIPTOE_SYSCALL_MEMORY_H

#include "trace/cursor.h"

struct syscall_memory {
	const struct cursor *cursor;
	const struct cursor_syscall *call;
	const struct qbdt_inst *inst; /* or NULL */

	/* The rest starts zeroed. */
	bool has_lines;
	struct syscall_line {
		struct meta_event event;
		uint8_t *bytes; /* once they have been needed */
	} * lines;
	size_t count, capacity;
};

enum syscall_side {
	SYSCALL_READ, /* but not where it wrote afterwards */
	SYSCALL_WROTE,
	SYSCALL_LEFT, /* either */
};

/* Returns how many bytes from the start are known. */
size_t syscall_memory_get(struct syscall_memory *memory, enum syscall_side side, uint64_t addr,
			  size_t size, void *bytes);
void syscall_memory_free(struct syscall_memory *memory);

#endif
