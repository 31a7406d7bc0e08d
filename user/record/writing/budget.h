/* SPDX-License-Identifier: MIT */
/* --max-bytes: a stage that ends the recording while all its files can still be made whole. */
#ifndef TIPTOE_BUDGET_H
#define TIPTOE_BUDGET_H

#include "record/writing/writer_set.h"

struct budget {
	uint64_t limit;
	struct writer_set *writers;
	bool is_spent;
	struct bytes part;
};

/* Puts itself between the source and @writers. */
void budget_init(struct budget *budget, uint64_t limit, struct writer_set *writers);
void budget_destroy(struct budget *budget);

#endif
