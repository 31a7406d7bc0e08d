/* SPDX-License-Identifier: MIT */
/* An x86-64 CPU whose memory is a struct isa_values, for a replay and for the packer. */
#ifndef TIPTOE_REPLAY_X64_H
#define TIPTOE_REPLAY_X64_H

#include "isa/x86/x64_cpu.h"
#include "replayer.h"

void log_x64_init(struct x64_cpu *cpu, u64 (*xmm)[2], struct isa_values *values);
/* All but the features and the model. */
void log_x64_load(struct x64_cpu *cpu, const struct qbdt_state *state,
		  const struct tiptoe_run_context *context);

ISA_INLINE uint8_t log_x64_hint_flags(enum x64_kind kind)
{
	static const uint8_t shifts[X64_KINDS] = {
		[X64_CALL] = 1, [X64_CALL_INDIRECT] = 1, [X64_RETURN] = 2,
		[X64_JUMP] = 3, [X64_JUMP_INDIRECT] = 3,
	};

	return shifts[kind] << LOG_HINT_SHIFT;
}

#endif
