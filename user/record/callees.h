/* SPDX-License-Identifier: MIT */
/* Which library function a call out of the scope is for, through PLT stubs, ifuncs and JNI. */
#ifndef TIPTOE_CALLEES_H
#define TIPTOE_CALLEES_H

#include "arch/library_calls.h"
#include "record/lazy_import.h"
#include "record/loaded.h"

/* One process's. Starts zeroed. */
struct callees {
	void *by_address, *by_slot; /* tsearch() trees */
	struct lazy_imports imports;
};

struct callee {
	uint64_t addr; /* its PLT stub's, while it is not yet bound */
	const struct library_call *function; /* NULL if it is none of the table's */
	bool is_unbound;
	const struct lazy_import
		*import; /* if no file names its stub; it lasts as long as @callees */
};

/* With a @pid other than 0 the thread is waiting, so its process's memory can be consulted. */
struct callee callees_identify(struct callees *callees, const struct loaded *loaded,
			       const struct tiptoe_leave *leave, uint32_t pid);

/* When code has come or gone. */
void callees_forget(struct callees *callees);
void callees_destroy(struct callees *callees);

#endif
