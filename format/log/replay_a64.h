/* SPDX-License-Identifier: MIT */
/* An arm64 CPU whose memory is a struct isa_values, for a replay and for the packer. */
#ifndef TIPTOE_REPLAY_A64_H
#define TIPTOE_REPLAY_A64_H

#include "isa/a64/a64_miss.h"
#include "isa/a64/a64_run_core.h"
#include "replayer.h"

struct log_machine {
	struct a64_cpu cpu;
	struct a64_vectors vectors;
	struct a64_atomic monitor;
	struct a64_sve sve;
	struct isa_values *values;
};

/* @hooks are log_machine_hooks, or a copy with changes. */
void log_machine_init(struct log_machine *machine, struct isa_values *values,
		      const struct a64_machine *hooks);
extern const struct a64_machine log_machine_hooks;
void log_machine_load(struct log_machine *machine, const struct qbdt_state *state, uint64_t pc,
		      const struct tiptoe_run_context *context);

uint8_t log_hint_flags(uint32_t code);

#endif
