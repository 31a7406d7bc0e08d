/* SPDX-License-Identifier: MIT */
/*
 * The imports of code that no file describes, such as an unpacked program. When a stub calls on the
 * loader to bind it, the loader's tables in the target's memory say what for.
 */
#ifndef TIPTOE_LAZY_IMPORT_H
#define TIPTOE_LAZY_IMPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "uapi/control.h"
#include "util/map.h"

/* All are run-time addresses. */
struct lazy_import {
	uint64_t slot, resolver_slot;
	uint64_t stub; /* or 0 */
	struct lazy_import *older;
	char name[];
};

/* One process's. Starts zeroed. */
struct lazy_imports {
	struct map by_slot;
	struct lazy_import *newest;
	size_t count;
};

/* For a thread that waits. Returns whether @leave is a call on the loader to bind a slot. */
bool lazy_imports_learn(struct lazy_imports *imports, const struct tiptoe_leave *leave,
			uint32_t pid);

/* The last that was learnt of @slot, or NULL. It lasts until @imports is destroyed. */
const struct lazy_import *lazy_import_at(const struct lazy_imports *imports, uint64_t slot);
void lazy_imports_destroy(struct lazy_imports *imports);

#endif
