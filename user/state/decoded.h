/* SPDX-License-Identifier: MIT */
/* The last few epochs that were needed, in a form that can be read in any order. */
#ifndef TIPTOE_DECODED_H
#define TIPTOE_DECODED_H

#include "state/effects.h"
#include "trace/packed_record.h"

enum decoded_part {
	DECODED_STEPS = 1 << 0,
	DECODED_EFFECTS = 1 << 1,
	DECODED_CODE = 1 << 2, /* what the instructions show of their own bytes, as effects */
};

enum decoded_flag {
	EFFECT_IS_OWN = 1 << 0, /* of the instruction or system call before its moment */
	EFFECT_IS_READ = 1 << 1, /* by that instruction */
	EFFECT_IS_NEARBY = 1 << 2,
	EFFECT_MAPS = 1 << 3, /* a new mapping */
	EFFECT_MAKES_VOLATILE = 1 << 4,
	EFFECT_IS_COVERED = 1 << 5, /* by the .meta */
	EFFECT_IS_UNLOADED = 1 << 6, /* it has a value, which was not wanted */
	EFFECT_IS_CODE = 1 << 7, /* an instruction's own bytes */
};

struct decoded_effect {
	uint64_t start, end;
	uint32_t moment; /* from the epoch's start: the first instruction that it comes before */
	uint32_t value; /* an offset in @values, plus 1; 0 if it has none */
	uint32_t actor;
	uint8_t kind; /* enum effect_kind */
	uint8_t flags;
};

struct decoded_epoch {
	uint32_t number;
	unsigned int parts;
	uint64_t n, last_use;

	struct decoded_step {
		uint64_t pc;
		uint32_t offset; /* in @records */
		uint32_t actor;
		uint8_t since_key; /* steps since one that has its registers in full */
		uint8_t discont;
		bool is_undecoded;
	} * steps;
	size_t step_count, step_capacity;
	struct decoded_effect *effects;
	size_t effect_count, effect_capacity;
	bool has_unloaded;
	struct decoded_actor {
		uint64_t tid, since;
	} * actors;
	size_t actor_count, actor_capacity;
	struct bytes records, values;
};

struct decoder;

/* @cursor uses an index, and is the decoder's to move. */
struct decoder *decoder_create(struct cursor *cursor);
void decoder_destroy(struct decoder *decoder);

/* The trace could not be read as it was when it was indexed, which has been reported. */
bool decoder_has_failed(const struct decoder *decoder);

/* It lasts until the next call. Long values are loaded only in @wanted, which may be NULL. */
const struct decoded_epoch *decoder_get(struct decoder *decoder, uint32_t number,
					unsigned int parts, const struct ranges *wanted);

/* Step @index, with the registers before it. */
void decoded_unpack(const struct decoded_epoch *epoch, size_t index, struct unpacked_record *to);

static inline const uint8_t *decoded_value(const struct decoded_epoch *epoch,
					   const struct decoded_effect *effect)
{
	return effect->value ? (const uint8_t *)epoch->values.data + effect->value - 1 : NULL;
}

/* The n of the effect's item. */
static inline uint64_t decoded_n(const struct decoded_epoch *epoch,
				 const struct decoded_effect *effect)
{
	return epoch->n + effect->moment - !!(effect->flags & EFFECT_IS_OWN);
}

#endif
