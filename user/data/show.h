/* SPDX-License-Identifier: MIT */
/* An instruction, as find, origin and taint show it. */
#ifndef TIPTOE_SHOW_H
#define TIPTOE_SHOW_H

#include "read/listing.h"

/* Its line of a dump, and that of its system call. */
void show_instruction(const struct listing *listing, const struct replay_item *item);

/* Adds "tid", "pc", its names, "text" and, for a system call, "syscall". */
void put_instruction(const struct listing *listing, json_t *object,
		     const struct qbdt_record *record);

/* Adds to the line where such an object's instruction is. */
void print_place_of(const json_t *object);

#endif
