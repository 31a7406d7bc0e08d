/* SPDX-License-Identifier: MIT */
/* The arguments, the environment and the auxiliary vector, in a trace that begins at exec. */
#ifndef TIPTOE_EXEC_STACK_H
#define TIPTOE_EXEC_STACK_H

#include "state/timeline.h"

struct exec_part {
	uint64_t addr, size;
	char *name; /* printable: "argc", "argv[1]", "$HOME", "envp[3]", "AT_RANDOM", "&argv[1]" */
	bool is_text; /* so @size takes in its NUL */
};

/* Starts zeroed. */
struct exec_stack {
	bool is_loaded;
	uint64_t sp;
	struct exec_part *parts;
	size_t count, capacity;
	struct ranges by_address; /* to one more than the index */
};

/* If @addr could be in it, this reads it, by way of the index. It stays empty where that fails. */
void exec_stack_load(struct exec_stack *stack, const struct trace *trace, uint64_t sp,
		     uint64_t addr);

/* NULL if none holds @addr. Shortens *@size to as far as that is so. */
const struct exec_part *exec_stack_at(const struct exec_stack *stack, uint64_t addr,
				      uint64_t *size);
const struct exec_part *exec_stack_named(const struct exec_stack *stack, const char *name);
void exec_stack_free(struct exec_stack *stack);

#endif
