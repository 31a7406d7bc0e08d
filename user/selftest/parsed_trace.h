/* SPDX-License-Identifier: MIT */
/*
 * What a trace holds of a fixture's routines. Its addresses are moved to where this process
 * has the same things, but for those in registers and arguments.
 */
#ifndef TIPTOE_PARSED_TRACE_H
#define TIPTOE_PARSED_TRACE_H

#include "analysis/verify.h"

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
	unsigned int discont;
	struct qbdt_state before;
	size_t access_count;
	struct seen_access accesses[SEEN_ACCESSES];
	uint64_t signal, signal_pc; /* of the last one before it, if it starts a handler */
};

struct parsed_trace {
	const char *path;
	uintptr_t shift; /* the program's addresses minus ours */
	const struct trace *trace;
	struct verdict verdict;
	struct seen_inst *insts;
	size_t inst_count, inst_capacity;
	struct cursor_syscall *syscalls; /* of routine_call() */
	size_t syscall_count, syscall_capacity;
};

/* Returns -1, after reporting why, if @path cannot be read as a trace. */
int parsed_trace_read(struct parsed_trace *parsed, const char *path, uintptr_t shift);
void parsed_trace_free(struct parsed_trace *parsed);

#endif
