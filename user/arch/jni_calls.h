/* SPDX-License-Identifier: MIT */
/* The functions of a JNIEnv's table, as far as Android's goes. */
#ifndef TIPTOE_JNI_CALLS_H
#define TIPTOE_JNI_CALLS_H

#include "arch/library_calls.h"

#define JNI_RESERVED_SLOTS 4 /* come first, and are null */
#define JNI_CALLS 229

/* In the table's order. */
extern const struct library_call jni_calls[JNI_CALLS];

#endif
