/* SPDX-License-Identifier: MIT */
/* Which library function a call out of the scope is for, through PLT stubs, ifuncs and JNI. */
#ifndef TIPTOE_CALLEES_H
#define TIPTOE_CALLEES_H

#include "arch/library_calls.h"
#include "record/filters/loaded.h"

/* One process's. Starts zeroed. */
struct callees {
	struct map by_address, by_slot; /* of struct callee */
	struct map imports; /* by slot: the last that was learnt of each */
	struct lazy_import *newest_import;
	size_t import_count;
};

/* Its import lasts as long as @callees. With a @pid other than 0 the thread is waiting, so its process's memory can be consulted. */
struct callee callees_identify(struct callees *callees, const struct loaded *loaded,
			       const struct tiptoe_leave *leave, uint32_t pid);

/* When code has come or gone. */
void callees_forget(struct callees *callees);
void callees_destroy(struct callees *callees);

#endif
