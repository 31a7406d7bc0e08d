// SPDX-License-Identifier: MIT
#include "analysis/calls/arguments.h"

#include <string.h>

void arguments_note_accesses(struct tracked_thread *thread, const struct qbdt_inst *inst)
{
	for (size_t i = 0; i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];
		uint64_t end = range_end(access->addr, access->size), addr = access->addr & ~3ULL;

		for (int left = STACK_WORDS; left && addr < end; left--, addr += 4) {
			typeof(*thread->words) *word = &thread->words[addr / 4 % STACK_WORDS];

			if (access->value && addr >= access->addr && addr + 4 <= end) {
				word->addr = addr;
				memcpy(&word->value,
				       (const char *)access->value + (addr - access->addr), 4);
			} else if (word->addr == addr && access->direction & QBDT_WRITE) {
				word->addr = 0;
			}
		}
	}
}

uint8_t arguments_read(const struct tracker *tracker, const struct qbdt_state *state,
		       unsigned int above, uint64_t *args)
{
	const struct calling *calling = tracker->shared.calling;
	uint64_t addr = state->regs[tracker->shared.cursor->arch->sp_slot] + above;
	uint8_t count = 0;

	for (; count < calling->arg_count; count++)
		args[count] = state->regs[calling->arg_slots[count]];
	for (; !calling->arg_count && count < FRAME_MAX_ARGS; addr += 4) {
		if (!addr || tracker->thread->words[addr / 4 % STACK_WORDS].addr != addr)
			break;
		args[count++] = tracker->thread->words[addr / 4 % STACK_WORDS].value;
	}
	return count;
}
