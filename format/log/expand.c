// SPDX-License-Identifier: MIT
#include "expand.h"

#include "../writer.h"
#include "isa/common/isa_run.h"
#include "replayer.h"

#define USUAL_LAYOUT (QBDT_PC_DELTA | QBDT_HAS_FPR)
#define ACCESS_WORDS (sizeof(struct tiptoe_access) / sizeof(uint64_t))

static inline uint8_t *put_registers(uint8_t *at, struct qbdt_state *state, uint32_t mask,
				     const __u64 **value)
{
	for (; mask; mask &= mask - 1) {
		const uint64_t slot = lowest_bit(mask);

		at = put64(put64(at, slot), state->regs[slot] = *(*value)++);
	}
	return at;
}

static inline uint8_t *put_vectors(uint8_t *at, struct qbdt_state *state, uint32_t mask,
				   const __u64 **value, uint64_t *head)
{
	for (; unlikely(mask); mask &= mask - 1, *value += 2, *head += 1ULL << 48) {
		const struct qbdt_vector vector = { (*value)[0], (*value)[1] };

		state->vectors[lowest_bit(mask)] = vector;
		at = put64(put64(put64(at, lowest_bit(mask)), vector.low), vector.high);
	}
	return at;
}

/* Returns false unless it is the only one, and fits an entry. */
static inline bool put_access(uint8_t *at, const __u64 *value, const __u64 *end)
{
	const struct tiptoe_access *access = (const void *)value;
	const uint64_t size = access->size;
	const uint64_t direction = access->flags & TIPTOE_ACCESS_WRITE ? QBDT_WRITE : QBDT_READ;

	at = put64(put64(at, direction | size << 16), access->addr);
	if (likely(end == value + ACCESS_WORDS + 1)) {
		put64(put64(at, access->value[0] & ~0ULL >> (-8 * size & 63)), 0);
		return true;
	}
	put64(put64(at, access->value[0]), access->value[1]);
	return size == QBDT_ENTRY_BYTES && end == value + ACCESS_WORDS + 2;
}

/*
 * An instruction may be given up with its registers in the state already. That does no harm, as it
 * needs no anchor, and the writer stores the same again.
 */
ISA_INLINE size_t expand(struct qbdt_writer *writer, const uint8_t **next, const uint8_t *end,
			 const bool is_arm64)
{
	struct qbdt_state *state = &writer->thread->state;
	const struct written_code *recent = writer->recent_codes;
	const uint8_t *from = *next;
	uint64_t last_pc = writer->thread->pc, last_nzcv = state->nzcv;
	size_t left = writer->until_anchor, count;
	uint8_t *head = writer->at;

	for (;; left--) {
		const struct tiptoe_instruction *inst = (const void *)from;
		const uint64_t pc = inst->pc, delta = pc - last_pc, flags = inst->record.flags;
		const uint64_t nzcv = flags & TIPTOE_INSTRUCTION_NZCV;
		const uint8_t *past = from + inst->record.size;
		const __u64 *value = inst->values;
		uint8_t *at = head + inst_head_size(USUAL_LAYOUT);
		uint64_t word, refuses = (delta + 0x8000) >> 16 | ((left - 1) | (end - past - 1) |
								   (writer->limit - head - 1)) >>
									  63;

		ISA_HIDE(refuses);
		if (unlikely(refuses))
			break;
		at = put_registers(at, state,
				   is_arm64 ? inst->changed_gprs :
					      inst->changed_gprs % (1U << TIPTOE_CODE_SLOT),
				   &value);
		if (is_arm64)
			refuses = code_differs(&recent[pc / 4 % RECENT_CODES], pc, inst->code, 4);
		else
			refuses =
				code_differs(&recent[pc % RECENT_CODES], pc, *value++, inst->code);
		ISA_HIDE(refuses);
		if (unlikely(refuses))
			break;
		/* As in put_inst(). */
		if (is_arm64 && !nzcv && last_nzcv)
			at = put64(put64(at, writer->slots.nzcv), 0);
		word = QBDT_INST | nzcv << 8 | log_hint_in(flags) << 12 |
		       (size_t)(at - head) / REG_DIFF_SIZE << 16 | (delta & UINT16_MAX) << 32;
		if ((const uint8_t *)value != past) {
			at = put_vectors(at, state, inst->changed_vectors, &value, &word);
			if ((const uint8_t *)value != past) {
				if (unlikely(!put_access(at, value, (const __u64 *)past)))
					break;
				at += sizeof(struct disk_entry);
				word |= 1 << 24;
			}
		}
		put64(head, word);
		head = at;
		from = past;
		last_pc = pc;
		last_nzcv = nzcv;
	}
	count = writer->until_anchor - left;
	state->nzcv = last_nzcv;
	writer->thread->pc = last_pc;
	writer->at = head;
	writer->until_anchor = left;
	writer->instructions += count;
	*next = from;
	return count;
}

/* Under emulation, a branch to another page is slow. */
ISA_LOOP size_t log_expand_usual(struct qbdt_writer *writer, const uint8_t **next,
				 const uint8_t *end)
{
	if (!writer->limit || (writer->header.flags & USUAL_LAYOUT) != USUAL_LAYOUT)
		return 0;
	return writer->header.arch == QBDT_ARCH_ARM64 ? expand(writer, next, end, true) :
							expand(writer, next, end, false);
}
