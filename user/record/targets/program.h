/* SPDX-License-Identifier: MIT */
/* Finding, checking and starting the program. An int is 0, or our exit status after a message. */
#ifndef TIPTOE_PROGRAM_H
#define TIPTOE_PROGRAM_H

#include <signal.h>

#include "record/targets/attach.h"

/* Looks @name up as a shell would. The caller frees *@path. */
int program_find(const char *name, char **path);

/* The 64-bit architecture of an ELF file's family, or NULL for any other file. */
const struct arch *program_arch(const char *path);

/* Refuses an ELF file that is not a 64-bit one for @arch. Scripts pass. */
int program_check(const char *path, const struct arch *arch);

struct program_setting {
	/* The signal state that we were started with, which the program must get too. */
	sigset_t mask;
	struct sigaction child_action;

	const struct user *user; /* to run as, or NULL */
};

/* Returns once the program has replaced the child, with @source tracing it. */
int program_start(const char *path, char *const arguments[], struct source *source,
		  const struct program_setting *setting, pid_t *pid);

bool program_is_32_bit(uint32_t pid);

#endif
