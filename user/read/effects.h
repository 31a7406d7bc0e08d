/* SPDX-License-Identifier: MIT */
/* What an item of a replay does to memory, or shows of it. The rules have their one home here. */
#ifndef TIPTOE_EFFECTS_H
#define TIPTOE_EFFECTS_H

#include "read/replay.h"

enum effect_kind {
	EFFECT_IMAGE, /* memory before the first instruction */
	EFFECT_SEEN, /* a read, or the old value of a write; at most QBDT_ENTRY_BYTES */
	EFFECT_WRITE, /* by an instruction, the kernel or followed code; a NULL value is unknown */
	EFFECT_ANYTHING, /* any byte at all may have changed; it has no range */
	EFFECT_VOLATILE, /* from now on, these bytes can change at any time */
	EFFECT_NOT_VOLATILE,
};

struct effect {
	enum effect_kind kind;
	uint64_t addr, size; /* without a tag */
	const uint8_t *value;
	bool is_nearby; /* seen in x64dbg's whole word, which a converter may have padded */
};

typedef void effect_visitor(void *context, const struct replay_item *item,
			    const struct effect *effect);

/* Calls @visit for each of them, in order. */
void effects_visit(const struct replay *trace, const struct replay_item *item,
		   effect_visitor *visit, void *context);

#endif
