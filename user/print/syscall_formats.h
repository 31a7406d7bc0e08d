/* SPDX-License-Identifier: MIT */
/* For syscall_text.c: the arguments that need more than the letters of arch.h. */
#ifndef TIPTOE_SYSCALL_FORMATS_H
#define TIPTOE_SYSCALL_FORMATS_H

#include "arch/arch.h"

/* It is so called if the bits in @mask are @value. Without a mask, they are @value's own. */
struct syscall_constant {
	const char *name;
	uint32_t value, mask;
};

enum argument_kind {
	AS_ITS_LETTER,
	AS_FLAGS,
	AS_OPEN_FLAGS, /* without O_CREAT, it is the last argument */
	AS_CHOICE,
	AS_COMMAND, /* a choice that takes no more arguments */
	AS_CLONE_FLAGS,
	/* These point to memory. A size is in the next argument. */
	AS_DATA,
	AS_VECTOR,
	AS_MESSAGE,
	AS_MESSAGES,
	AS_ADDRESS,
	AS_STRINGS,
	AS_STAT,
	AS_TIME,
	AS_SIGNALS,
	AS_ACTION,
	AS_LIMIT,
	AS_POLLS,
	AS_CPUS,
	AS_INT,
	AS_PAIR,
	AS_STATUS,
	AS_CLONE_ARGS,
	AS_OPEN_HOW,
};

struct argument_format {
	uint8_t kind; /* enum argument_kind */
	bool is_output;
	const struct syscall_constant *constants; /* up to one without a name */
};

/* QBDT_SVC_ARGS of them, which may depend on the first @args. */
void syscall_formats(const char *name, const uint64_t *args, struct argument_format *formats);

const struct syscall_constant *syscall_open_flags(const struct arch *arch);

extern const struct syscall_constant syscall_families[], syscall_file_types[],
	syscall_clone_flags[], syscall_action_flags[], syscall_poll_events[],
	syscall_message_flags[];

#endif
