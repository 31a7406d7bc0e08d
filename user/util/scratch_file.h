/* SPDX-License-Identifier: MIT */
/* A temporary file, for what does not fit in memory. It is made at the first write. */
#ifndef TIPTOE_SCRATCH_FILE_H
#define TIPTOE_SCRATCH_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct scratch_file {
	bool is_open, has_failed;
	int fd;
};

/* Each returns -1 after a failure, and reports the first. */
int scratch_open(struct scratch_file *scratch);
int scratch_write(struct scratch_file *scratch, const void *data, size_t size, uint64_t offset);
int scratch_read(struct scratch_file *scratch, void *data, size_t size, uint64_t offset);
int scratch_fail(struct scratch_file *scratch);

void scratch_close(struct scratch_file *scratch);

#endif
