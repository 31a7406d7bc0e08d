/* SPDX-License-Identifier: MIT */
/* The library functions whose calls get a CAPICALL record, with QBDT's ids for them. */
#ifndef TIPTOE_LIBRARY_CALLS_H
#define TIPTOE_LIBRARY_CALLS_H

#include <stdbool.h>
#include <stdint.h>

struct library_call {
	uint16_t id; /* 0 if QBDT has none */
	const char *name;
	/* A letter for each argument: s a string, b bytes, n how many of either at most, - other. */
	const char *args;
};

/* Each returns NULL if there is none. Several names may share an id; the first is the usual one. */
const struct library_call *library_call_named(const char *name);
const struct library_call *library_call_with_id(unsigned int id);

/* Such a function is found through a JNIEnv, not by its symbol. */
bool library_call_is_jni(const struct library_call *call);

/* Bit N is set if argument N points to text or bytes that are worth keeping. */
unsigned int library_call_strings(const struct library_call *call);

#endif
