/* SPDX-License-Identifier: MIT */
/* --snapshot: a process's memory, read while its first recorded thread waits. */
#ifndef TIPTOE_SNAPSHOT_H
#define TIPTOE_SNAPSHOT_H

#include "qbdt.h"

/* Returns -1 if @writer failed. Memory that cannot be read is left out. */
int snapshot_write(struct qbdt_writer *writer, uint32_t pid);

#endif
