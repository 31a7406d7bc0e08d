/* SPDX-License-Identifier: MIT */
/* Runs an interpreter again, over the caches in isa_miss.h. */
#ifndef TIPTOE_REPLAYER_H
#define TIPTOE_REPLAYER_H

#include "log_layout.h"

/* In the flags of the instructions that a replay gives: 1 << N >> 1 is the enum qbdt_hint. */
#define LOG_HINT_SHIFT 6
#define LOG_LARGEST_RECORD ((size_t)8192)

enum log_replayed {
	LOG_REPLAYED,
	LOG_DIFFERS,
	LOG_NO_MEMORY,
};

struct replay_buffer {
	uint8_t *bytes;
	uint8_t *full; /* past this, a record may not fit */
};

/* The start of each architecture's own. */
struct log_replayer {
	const struct log_replay_operations *operations;
	uint32_t revision; /* of the log */
	uint32_t serial; /* of the module's next run */
	struct replay_buffer buffer;
	size_t start, size; /* in that, of the last run's records; the caller may set @start */
	uint64_t end_pc;
	struct isa_values values;
};

struct log_replay_operations {
	size_t size;
	void (*init)(struct log_replayer *replayer);
	void (*forget_code)(struct log_replayer *replayer);
	enum log_replayed (*replay)(struct log_replayer *replayer, const struct log_run *run,
				    const struct qbdt_state *state, uint32_t kept);
	/* Takes the state from before the last run to its end. */
	void (*get_state)(const struct log_replayer *replayer, struct qbdt_state *state);
};

extern const struct log_replay_operations log_replay_a64, log_replay_x64;

static inline uint8_t log_hint_in(uint8_t flags)
{
	return 1 << (flags >> LOG_HINT_SHIFT) >> 1;
}

void log_replayer_forget_values(struct log_replayer *replayer);
void log_replayer_reset(struct log_replayer *replayer);

/* The misses are within the caches. With @keeps, the kept instructions are then in the records. */
enum log_replayed log_replay(struct log_replayer *replayer, const struct log_run *run,
			     const struct qbdt_state *state, bool keeps);

/* Takes @state to the end of @record, and sets @accesses to those that were added to it. */
struct log_run log_run_of(const struct tiptoe_run *record, struct qbdt_state *state,
			  const void **accesses);

static inline uint8_t *log_replayer_records(const struct log_replayer *replayer)
{
	return replayer->buffer.bytes + replayer->start;
}

/* For each architecture's loop. Both return where the used bytes now end, or NULL. */
uint8_t *log_replayer_grow(struct log_replayer *replayer, size_t used);

ISA_INLINE uint8_t *log_replayer_make_room(struct log_replayer *replayer, uint8_t *cursor)
{
	return unlikely(cursor > replayer->buffer.full) ?
		       log_replayer_grow(replayer, cursor - replayer->buffer.bytes) :
		       cursor;
}

ISA_INLINE void log_replayer_take_value(struct log_replayer *replayer, const struct isa_miss *miss)
{
	uint8_t *to = (uint8_t *)&replayer->values + miss->at;

	if (miss->size <= 8 && !(miss->size & (miss->size - 1)))
		isa_copy_element(to, miss->value, miss->size);
	else
		memcpy(to, miss->value, miss->size);
}

#endif
