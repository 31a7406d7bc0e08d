/* SPDX-License-Identifier: MIT */
/*
 * The recordings on this machine. Each recorder keeps a line of JSON in a file that is named for its
 * pid, the recording's id, and holds a lock on it until its traces are whole.
 */
#ifndef TIPTOE_REGISTRY_H
#define TIPTOE_REGISTRY_H

#include <jansson.h>
#include <sys/types.h>

const char *registry_directory(void);

/* For a recorder. Without a usable directory it goes unlisted: the others take -1 too. */
int registry_join(void);
void registry_update(int fd, json_t *state);
void registry_leave(int fd);

/* Opens a recording's entry and sets *@pid to its recorder. -1 with ENOENT if it is not running. */
int registry_open(const char *id, pid_t *pid);

/* NULL if the recorder has yet to write it. */
json_t *registry_read(int fd);

/* Returns once the recorder has left or died. */
void registry_wait(int fd);

#endif
