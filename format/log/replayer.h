/* SPDX-License-Identifier: MIT */
/* Runs the interpreter again, over the caches in a64_miss.h. */
#ifndef TIPTOE_REPLAYER_H
#define TIPTOE_REPLAYER_H

#include "isa/a64/a64_run_core.h"
#include "log_layout.h"

/* In the flags of the instructions that a replay gives: 1 << N >> 1 is the enum qbdt_hint. */
#define LOG_HINT_SHIFT 6

/* A CPU whose memory is a struct a64_values. */
struct log_machine {
	struct a64_cpu cpu;
	struct a64_vectors vectors;
	struct a64_atomic monitor;
	struct a64_sve sve;
	struct a64_values values;
};

struct log_replayer {
	struct log_machine machine;
	struct replayed_code {
		a64_handler handler; /* NULL until it has run */
		uint32_t code;
		uint8_t flags, form;
	} code[A64_CODE_CACHE];
	uint64_t features; /* that the handlers were chosen for */
	uint32_t serial; /* of the module's next run */
	uint8_t *records;
	size_t capacity;
};

/* @hooks may be NULL for those of a replay, or else a copy of log_machine_hooks with changes. */
void log_machine_init(struct log_machine *machine, const struct a64_machine *hooks);
extern const struct a64_machine log_machine_hooks;
void log_machine_load(struct log_machine *machine, const struct qbdt_state *state, uint64_t pc,
		      const struct tiptoe_run_context *context);

uint8_t log_hint_flags(uint32_t code);

static inline uint8_t log_hint_in(uint8_t flags)
{
	return 1 << (flags >> LOG_HINT_SHIFT) >> 1;
}

void log_replayer_forget_values(struct log_replayer *replayer);
void log_replayer_reset(struct log_replayer *replayer);

enum log_replayed {
	LOG_REPLAYED,
	LOG_DIFFERS,
	LOG_NO_MEMORY,
};

/*
 * The misses are within the caches. With @size, the kept instructions are then in @replayer->records.
 * The machine has the registers after the run.
 */
enum log_replayed log_replay(struct log_replayer *replayer, const struct log_run *run,
			     const struct qbdt_state *state, size_t *size);
void log_replayer_get_state(const struct log_replayer *replayer, struct qbdt_state *state);

/* Takes @state to the end of @record, and sets @accesses to those that were added to it. */
struct log_run log_run_of(const struct tiptoe_run *record, struct qbdt_state *state,
			  const void **accesses);

#endif
