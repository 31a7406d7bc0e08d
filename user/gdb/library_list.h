/* SPDX-License-Identifier: MIT */
/*
 * The libraries that a client is told of. Each is listed at all times, so that a breakpoint can be
 * set in one that is yet to come or has gone; but of those that share addresses, one at a time.
 */
#ifndef TIPTOE_LIBRARY_LIST_H
#define TIPTOE_LIBRARY_LIST_H

#include "gdb/module_files.h"
#include "util/bytes.h"

struct library_list {
	struct listed_library {
		const struct module *module;
		uint64_t first, end; /* moments */
	} * libraries;
	size_t count, capacity;
};

/* @list starts zeroed. The caller frees its libraries. */
void library_list_make(struct library_list *list, struct module_files *files);

static inline bool library_is_listed(const struct listed_library *library, uint64_t n)
{
	return n >= library->first && n < library->end;
}

/* The moments from *@first and before *@end have the same list as moment @n. */
void library_list_span(const struct library_list *list, uint64_t n, uint64_t *first, uint64_t *end);

/* The program or the listed library that has @addr, or NULL. */
const struct module *library_list_at(const struct library_list *list,
				     const struct module_files *files, uint64_t n, uint64_t addr);

/* What stands for the module's link map. */
uint64_t library_handle(const struct module *module);

/* lldb would take the program's handle for an address, and read there. */
void library_list_put(struct bytes *xml, const struct library_list *list,
		      struct module_files *files, uint64_t n, bool names_program);

#endif
