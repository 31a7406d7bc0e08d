/* SPDX-License-Identifier: MIT */
/* The machine that this program runs on. */
#ifndef TIPTOE_NATIVE_H
#define TIPTOE_NATIVE_H

#include <jansson.h>

/* The `cpu` object of a .meta file. */
json_t *native_describe_cpu(void);

#endif
