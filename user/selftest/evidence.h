/* SPDX-License-Identifier: MIT */
/*
 * What a trace holds of a known program's routines. Its addresses are moved to where this process
 * has the same things, but for those in registers and arguments.
 */
#ifndef TIPTOE_EVIDENCE_H
#define TIPTOE_EVIDENCE_H

#include "read/verify.h"

#define SEEN_ACCESSES 2

struct seen_access {
	uintptr_t addr;
	uint64_t size;
	uint8_t direction;
	bool has_value;
	uint64_t value[2];
};

/* An instruction of a routine, or the first of a signal handler. */
struct seen_inst {
	uintptr_t pc;
	uint64_t n, tid;
	unsigned int arrival;
	struct qbdt_state before;
	size_t access_count;
	struct seen_access accesses[SEEN_ACCESSES];
	json_t *signal; /* the last one that the .meta has before it, if it starts a handler */
};

/* A system call of routine_call(). */
struct seen_call {
	struct qbdt_svc svc;
	json_t *line;
};

struct evidence {
	const char *path;
	uintptr_t shift; /* the program's addresses minus ours */
	struct verdict verdict; /* with the trace's .meta */
	struct seen_inst *insts;
	size_t inst_count, inst_capacity;
	struct seen_call *calls;
	size_t call_count, call_capacity;
};

/* Returns -1, after reporting why, if @path cannot be read as a trace. */
int evidence_gather(struct evidence *evidence, const char *path, uintptr_t shift);
void evidence_free(struct evidence *evidence);

#endif
