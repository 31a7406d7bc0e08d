/* SPDX-License-Identifier: MIT */
/* Taking from a child of the recorder all that it does not need to read the files that it is given. */
#ifndef TIPTOE_CONFINE_H
#define TIPTOE_CONFINE_H

#include <stdbool.h>

/* No system gives it to a user, so no target can signal a process that has it. */
#define CONFINED_UID 0x7ffffffe

/* The descriptor that is left. */
#define CONFINED_FD 3

/*
 * After fork(): closes all but @fd, which becomes CONFINED_FD, gives up all shared memory, and
 * bounds what the process and its children may allocate.
 */
bool confine_resources(int fd);

/* Drops root, and then every system call but those for memory and for descriptors that it has. */
bool confine_rights(void);

#endif
