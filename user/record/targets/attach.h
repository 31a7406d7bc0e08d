/* SPDX-License-Identifier: MIT */
/* Targets that run already: finding them, and saying why one cannot be recorded. */
#ifndef TIPTOE_ATTACH_H
#define TIPTOE_ATTACH_H

#include <sys/types.h>

#include "record/sources/source.h"
#include "record/writing/omissions.h"

struct user {
	uid_t uid;
	gid_t gid;
	const char *name, *home; /* NULL for a number that has no entry; until the next lookup */
};

/* These report their failures and return -1. */
int user_find(const char *option, const char *text, struct user *user);
int attach_targets(const struct record_options *options, struct source *source);

/* Whether the targets are more than one process, so that -o is a directory. */
bool attach_needs_directory(const struct record_options *options);

/* Where cgroup v2 is mounted, or NULL. The caller frees it. */
char *attach_cgroup_root(void);

/* Whether sudo, doas or pkexec started us for a user other than root, and if so for whom. */
bool user_behind_root(struct user *user);

/* Notes the threads that share a process with one of --tid, and are not recorded themselves. */
void attach_note_siblings(const struct record_options *options, struct omissions *omissions);

/* The process that thread @tid belongs to, or 0. */
uint32_t attach_process_of(uint32_t tid);

#endif
