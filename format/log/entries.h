/* SPDX-License-Identifier: MIT */
/* The bytes of a log's entries, both ways. What is read is not trusted. */
#ifndef TIPTOE_ENTRIES_H
#define TIPTOE_ENTRIES_H

#include "log_blocks.h"

struct log_encoder {
	struct log_sink sink;
	struct log_history history;
	union { /* as a replay will have it */
		uint32_t code[ISA_CODE_CACHE];
		struct isa_long_code long_code[ISA_LONG_CODE_CACHE];
	};
};

void log_encoder_forget_code(struct log_encoder *to);

static inline void log_put(struct log_encoder *to, enum log_stream stream, uint64_t number)
{
	to->sink.at[stream] = put_leb128(to->sink.at[stream], number);
}

static inline void log_put_bytes(struct log_encoder *to, enum log_stream stream, const void *bytes,
				 size_t size)
{
	to->sink.at[stream] = mempcpy(to->sink.at[stream], bytes, size);
}

void log_put_state(struct log_encoder *to, const struct qbdt_state *state);
void log_put_inst(struct log_encoder *to, const struct qbdt_inst *inst,
		  const struct qbdt_state *before);
/* After an instruction or a run. */
void log_put_accesses(struct log_encoder *to, const struct disk_entry *entries, size_t count);
/* With its kind, and its context if that is new. */
void log_put_run(struct log_encoder *to, const struct log_run *run);

struct log_decoder {
	struct log_source source;
	struct log_history history;
	bool is_damaged; /* what has been read since then means nothing, but is within its bounds */

	/* What the results point to. */
	uint64_t regs[QBDT_MAX_SLOTS];
	struct qbdt_vector vectors[QBDT_VECTORS];
	u64 misses[LOG_MISSES_SIZE / sizeof(u64)];
};

static inline uint64_t log_get(struct log_decoder *from, enum log_stream stream)
{
	struct log_view *view = &from->source.streams[stream];
	uint64_t number = 0;

	for (unsigned int shift = 0; view->at != view->end && shift < 64; shift += 7) {
		number |= (uint64_t)(*view->at & 0x7f) << shift;
		if (*view->at++ < 0x80)
			return number;
	}
	from->is_damaged = true;
	return 0;
}

/* NULL if there are fewer. They last as long as the block. */
const uint8_t *log_get_bytes(struct log_decoder *from, enum log_stream stream, uint64_t size);
void log_get_copy(struct log_decoder *from, enum log_stream stream, void *to, size_t size);

void log_get_state(struct log_decoder *from, struct qbdt_state *state);
void log_get_inst(struct log_decoder *from, struct qbdt_inst *inst, const struct qbdt_state *before,
		  const struct slots *slots);
/* Returns how many, of at most QBDT_MAX_ENTRIES. */
size_t log_get_accesses(struct log_decoder *from, struct qbdt_access *accesses);
void log_get_context(struct log_decoder *from);
void log_get_run(struct log_decoder *from, struct log_run *run);

#endif
