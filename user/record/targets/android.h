/* SPDX-License-Identifier: MIT */
/* What the recorder knows about Android. */
#ifndef TIPTOE_ANDROID_H
#define TIPTOE_ANDROID_H

#include <stdbool.h>
#include <sys/types.h>

bool android_is_here(void);

/* The uid of the app called @name, for the device's first user. Reports why not, and returns -1. */
int android_find_package(const char *name, uid_t *uid);

#endif
