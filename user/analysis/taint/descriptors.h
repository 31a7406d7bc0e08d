/* SPDX-License-Identifier: MIT */
/* Which file each descriptor stands for, and how far it has been read, from system calls. */
#ifndef TIPTOE_DESCRIPTORS_H
#define TIPTOE_DESCRIPTORS_H

#include <jansson.h>

#include "analysis/semantics/flows.h"
#include "analysis/taint/memory_values.h"

/* A system call that has returned. */
struct taint_syscall {
	const char *name; /* "" if unknown */
	uint64_t args[QBDT_SVC_ARGS];
	size_t arg_count;
	uint64_t result;
	const struct meta_event *meta; /* may be META_NONE */
};

struct file_position {
	uint32_t file; /* a descriptor's id, from 1; 0 if there is none */
	uint8_t detail; /* enum flow_detail: what @offset is */
	uint64_t offset;
};

struct descriptors;

/* For the arguments that calls have in memory. Returns false unless all the bytes have been seen. */
typedef bool argument_reader(void *context, uint64_t addr, size_t size, void *value);

struct descriptors *descriptors_create(argument_reader *read, void *context);
void descriptors_destroy(struct descriptors *all);

/* Takes in @call. Returns where the bytes that it read or mapped begin. */
struct file_position descriptors_follow(struct descriptors *all, const struct taint_syscall *call);

/* After system calls that are not recorded, any descriptor may stand for anything. */
void descriptors_forget(struct descriptors *all);

/* While threads run unrecorded, that holds at every moment. */
void descriptors_set_unrecorded_threads(struct descriptors *all, bool are_running);

/* Calls that come later in the trace can still change these answers. */
uint32_t descriptors_number(const struct descriptors *all, uint32_t id);
const char *descriptors_path(const struct descriptors *all, uint32_t id); /* or NULL */
bool descriptors_has_offset(const struct descriptors *all, struct file_position position);

#endif
