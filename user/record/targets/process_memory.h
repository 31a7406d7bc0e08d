/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_PROCESS_MEMORY_H
#define TIPTOE_PROCESS_MEMORY_H

#include <stdint.h>
#include <sys/uio.h>

/* Copies from a target's memory, up to the first page that cannot be read. Returns how much. */
static inline size_t peek_target(uint32_t pid, uint64_t addr, void *to, size_t size)
{
	struct iovec ours = { to, size }, theirs = { (void *)addr, size };
	ssize_t done = process_vm_readv((pid_t)pid, &ours, 1, &theirs, 1, 0);

	return done > 0 ? done : 0;
}

#endif
