/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_VERSION_H
#define TIPTOE_VERSION_H

#define TIPTOE_VERSION "0.1.0"

/* The version in the first line of a .meta file; docs/meta.md describes it. */
#define META_VERSION 1

#endif
