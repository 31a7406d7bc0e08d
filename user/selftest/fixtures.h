/* SPDX-License-Identifier: MIT */
/* The programs that the selftest records. They are this very program, in a hidden mode. */
#ifndef TIPTOE_FIXTURES_H
#define TIPTOE_FIXTURES_H

#include <fcntl.h>
#include <signal.h>

#include "selftest/routines.h"

#define FIXTURE_OPTION "known-program"

#define FIXTURE_STATUS 42 /* of a program that found all its own results right */
#define FIXTURE_WORD UINT64_C(0x0123456789abcdef)
#define FIXTURE_PATH "/proc/self/tiptoe has no such file"
#define FIXTURE_WALKS 3
#define FIXTURE_THREADS 2
#define FIXTURE_ADDITIONS 200 /* by each thread */

/* For a call of openat() that fails. The kernel ignores the last three. */
#define FIXTURE_OPEN_ARGS(path)                                                                \
	{                                                                                      \
		(uint64_t) AT_FDCWD, (path), O_RDONLY | O_NOCTTY, 0x444, 0x55555, FIXTURE_WORD \
	}

/* A program's only output is the address of this, from which its other addresses follow. */
extern struct fixture_data {
	uint64_t words[WALK_WORDS];
	uint64_t watched[WALK_WORDS];
	uint64_t counter;
	uint64_t from_kernel;
	char path[sizeof(FIXTURE_PATH)];
} fixture_data;

void fixture_handler(int number, siginfo_t *info, void *frame);

/*
 * Returns the exit status of the program called @name:
 *   tour   a walk, system calls, a signal, a fault, threads, and a child that walks
 *   walks  FIXTURE_WALKS walks, and then one over fixture_data.watched
 *   spin   walks until its input ends
 */
int fixture_program(const char *name);

#endif
