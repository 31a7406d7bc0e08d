/* SPDX-License-Identifier: MIT */
/* What an item of a cursor does to memory, or shows of it. The rules have their one home here. */
#ifndef TIPTOE_EFFECTS_H
#define TIPTOE_EFFECTS_H

#include "trace/cursor.h"
#include "uapi/records.h"

enum effect_kind {
	EFFECT_IMAGE, /* memory before the first instruction */
	EFFECT_SEEN, /* a read, or the old value of a write; at most QBDT_ENTRY_BYTES */
	EFFECT_WRITE, /* by an instruction, the kernel or followed code; a NULL value is unknown */
	EFFECT_ANYTHING, /* any byte at all may have changed; it has no range */
	EFFECT_VOLATILE, /* from now on, these bytes can change at any time */
	EFFECT_NOT_VOLATILE,
	EFFECT_STALE, /* these bytes may have changed; only from staleness_visit() */
};

struct effect {
	enum effect_kind kind;
	uint64_t addr, size; /* without a tag */
	const uint8_t *value;
	bool is_nearby; /* seen in x64dbg's whole word, which a converter may have padded */
	bool is_read; /* seen by a read */
	bool is_race; /* stale because of a recorded write whose true order is not known */
};

typedef void effect_visitor(void *context, const struct cursor_item *item,
			    const struct effect *effect);

/* Calls @visit for each of them, in order. */
void effects_visit(const struct cursor *cursor, const struct cursor_item *item,
		   effect_visitor *visit, void *context);

/* What a system call read, as EFFECT_SEEN of any size: its strings, or with @wants_reads a line. */
void effects_visit_kernel_reads(const struct cursor *cursor, const struct cursor_item *item,
				effect_visitor *visit, void *context);

/* Whether each instruction has the bytes that it had then. Other recorders may give only the first. */
static inline bool effects_code_is_exact(const struct trace *trace)
{
	return trace->has_meta || !trace_can(trace, TRACE_IS_QBDT);
}

/* Visits what an instruction shows of its own bytes, or else a CODE record does, as EFFECT_SEEN. */
void effects_visit_code(const struct cursor *cursor, const struct cursor_item *item,
			effect_visitor *visit, void *context);

static inline struct range effect_range(const struct effect *effect)
{
	if (effect->kind == EFFECT_ANYTHING)
		return (struct range){ .end = TIPTOE_ALL_MEMORY };
	return (struct range){ .start = effect->addr,
			       .end = range_end(effect->addr, effect->size) };
}

#endif
