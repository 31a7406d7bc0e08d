// SPDX-License-Identifier: MIT
#include "entries.h"

#include "isa/a64/a64_miss.h"
#include "isa/x86/x64_cpu.h"

#define NIBBLE 15

/* Below an access's size. */
enum {
	IS_WRITE = 1 << 0,
	HAS_NO_VALUE = 1 << 1,
	SIZE_IS_MINIMUM = 1 << 2,
	SIZE_SHIFT = 3,
};

static void put_difference(struct log_encoder *to, enum log_stream stream, uint64_t *last,
			   uint64_t number)
{
	log_put(to, stream, zigzag(number - *last));
	*last = number;
}

static uint64_t get_difference(struct log_decoder *from, enum log_stream stream, uint64_t *last)
{
	return *last += unzigzag(log_get(from, stream));
}

static uint64_t get_at_most(struct log_decoder *from, enum log_stream stream, uint64_t most)
{
	const uint64_t number = log_get(from, stream);

	from->is_damaged |= number > most;
	return number > most ? 0 : number;
}

const uint8_t *log_get_bytes(struct log_decoder *from, enum log_stream stream, uint64_t size)
{
	struct log_view *view = &from->source.streams[stream];

	if (size > (uint64_t)(view->end - view->at)) {
		from->is_damaged = true;
		return NULL;
	}
	view->at += size;
	return view->at - size;
}

void log_get_copy(struct log_decoder *from, enum log_stream stream, void *to, size_t size)
{
	const uint8_t *bytes = log_get_bytes(from, stream, size);

	if (bytes)
		memcpy(to, bytes, size);
	else
		memset(to, 0, size);
}

void log_put_state(struct log_encoder *to, const struct qbdt_state *state)
{
	log_put(to, LOG_ENTRIES, state->nzcv);
	log_put_bytes(to, LOG_VALUES, state->regs, sizeof(state->regs));
	log_put_bytes(to, LOG_VALUES, state->vectors, sizeof(state->vectors));
}

void log_get_state(struct log_decoder *from, struct qbdt_state *state)
{
	state->nzcv = get_at_most(from, LOG_ENTRIES, NIBBLE);
	log_get_copy(from, LOG_VALUES, state->regs, sizeof(state->regs));
	log_get_copy(from, LOG_VALUES, state->vectors, sizeof(state->vectors));
}

void log_put_inst(struct log_encoder *to, const struct qbdt_inst *inst,
		  const struct qbdt_state *before)
{
	const uint64_t *value = inst->regs;

	put_difference(to, LOG_CODE, &to->history.pc, inst->pc);
	log_put(to, LOG_CODE, inst->code_size | (inst->hint & NIBBLE) << 4);
	log_put_bytes(to, LOG_CODE, inst->code, inst->code_size);
	log_put(to, LOG_ENTRIES, inst->nzcv & NIBBLE);
	log_put(to, LOG_ENTRIES, inst->reg_mask);
	log_put(to, LOG_ENTRIES, inst->vector_mask);
	for (uint64_t mask = inst->reg_mask; mask; mask &= mask - 1)
		log_put(to, LOG_VALUES, zigzag(*value++ - before->regs[__builtin_ctzll(mask)]));
	if (inst->vector_mask)
		log_put_bytes(to, LOG_VALUES, inst->vectors,
			      __builtin_popcount(inst->vector_mask) * sizeof(*inst->vectors));
}

void log_get_inst(struct log_decoder *from, struct qbdt_inst *inst, const struct qbdt_state *before,
		  const struct slots *slots)
{
	uint64_t *value = from->regs, shape;

	*inst = (struct qbdt_inst){ get_difference(from, LOG_CODE, &from->history.pc),
				    .regs = from->regs, .vectors = from->vectors };
	shape = get_at_most(from, LOG_CODE, UINT8_MAX);
	inst->code_size = shape & NIBBLE;
	inst->hint = shape >> 4;
	inst->code = log_get_bytes(from, LOG_CODE, inst->code_size);
	inst->nzcv = get_at_most(from, LOG_ENTRIES, NIBBLE);
	inst->reg_mask = log_get(from, LOG_ENTRIES);
	inst->vector_mask = get_at_most(from, LOG_ENTRIES, UINT32_MAX);
	from->is_damaged |= !inst->code_size || inst->reg_mask & ~slots->general;
	for (uint64_t mask = inst->reg_mask & slots->general; mask; mask &= mask - 1)
		*value++ =
			before->regs[__builtin_ctzll(mask)] + unzigzag(log_get(from, LOG_VALUES));
	if (inst->vector_mask)
		log_get_copy(from, LOG_VALUES, from->vectors,
			     __builtin_popcount(inst->vector_mask) * sizeof(*from->vectors));
}

void log_put_accesses(struct log_encoder *to, const struct disk_entry *entries, size_t count)
{
	log_put(to, LOG_ENTRIES, count);
	for (const struct disk_entry *entry = entries; entry < entries + count; entry++) {
		log_put(to, LOG_PLACES,
			entry->size << SIZE_SHIFT |
				(entry->direction == QBDT_WRITE ? IS_WRITE : 0) |
				(entry->flags & ENTRY_VALUE_UNKNOWN ? HAS_NO_VALUE : 0) |
				(entry->flags & ENTRY_SIZE_IS_MINIMUM ? SIZE_IS_MINIMUM : 0));
		put_difference(to, LOG_PLACES, &to->history.addr, entry->addr);
		if (!(entry->flags & ENTRY_VALUE_UNKNOWN))
			log_put_bytes(to, LOG_VALUES, entry->value, entry->size);
	}
}

size_t log_get_accesses(struct log_decoder *from, struct qbdt_access *accesses)
{
	const size_t count = get_at_most(from, LOG_ENTRIES, QBDT_MAX_ENTRIES);

	for (struct qbdt_access *access = accesses; access < accesses + count; access++) {
		const uint64_t shape =
			get_at_most(from, LOG_PLACES, ((UINT16_MAX + 1) << SIZE_SHIFT) - 1);

		*access = (struct qbdt_access){
			get_difference(from, LOG_PLACES, &from->history.addr), shape >> SIZE_SHIFT,
			.direction = shape & IS_WRITE ? QBDT_WRITE : QBDT_READ,
			.size_is_minimum = shape & SIZE_IS_MINIMUM
		};
		if (!(shape & HAS_NO_VALUE))
			access->value = log_get_bytes(from, LOG_VALUES, access->size);
		from->is_damaged |= !access->size ||
				    (access->value &&
				     (access->size > QBDT_ENTRY_BYTES || access->size_is_minimum));
	}
	return count;
}

static void put_context(struct log_encoder *to, const struct tiptoe_run_context *context)
{
	uint64_t words[LOG_CONTEXT_WORDS], *old = to->history.context_words, changed = 0;

	memcpy(words, context, sizeof(words));
	for (size_t i = 0; i < LOG_CONTEXT_WORDS; i++)
		changed |= (uint64_t)(words[i] != old[i]) << i;
	if (!changed)
		return;
	log_put(to, LOG_ENTRIES, LOG_CONTEXT);
	log_put(to, LOG_ENTRIES, changed);
	for (size_t i = 0; i < LOG_CONTEXT_WORDS; i++)
		if (changed >> i & 1)
			log_put(to, LOG_ENTRIES, old[i] = words[i]);
}

void log_get_context(struct log_decoder *from)
{
	const uint64_t changed = get_at_most(from, LOG_ENTRIES, (1 << LOG_CONTEXT_WORDS) - 1);

	for (size_t i = 0; i < LOG_CONTEXT_WORDS; i++)
		if (changed >> i & 1)
			from->history.context_words[i] = log_get(from, LOG_ENTRIES);
}

void log_encoder_forget_code(struct log_encoder *to)
{
	memset(to->code, 0,
	       to->sink.header.trace.arch == QBDT_ARCH_ARM64 ? sizeof(to->code) :
							       sizeof(to->long_code));
}

/* Returns false if a replay has it already. */
static bool put_code(struct log_encoder *to, const struct isa_miss *miss)
{
	const struct isa_long_code *code = isa_miss_long_code(miss);
	struct isa_long_code *known = &to->long_code[miss->value[0] % ISA_LONG_CODE_CACHE];
	uint32_t *word = &to->code[a64_code_slot(miss->value[0])];

	if (code ? !memcmp(known, code, sizeof(*code)) : *word == miss->at)
		return false;
	if (code) {
		*known = *code;
		log_put(to, LOG_CODE, code->size);
		log_put_bytes(to, LOG_CODE, code->bytes, code->size);
	} else {
		*word = miss->at;
		log_put_bytes(to, LOG_CODE, word, sizeof(*word));
	}
	return true;
}

static void get_code(struct log_decoder *from, struct isa_miss *miss)
{
	struct isa_long_code code = {};

	if (from->source.header.trace.arch == QBDT_ARCH_ARM64) {
		log_get_copy(from, LOG_CODE, &miss->at, sizeof(miss->at));
		return;
	}
	code.size = get_at_most(from, LOG_CODE, sizeof(code.bytes));
	log_get_copy(from, LOG_CODE, code.bytes, code.size);
	miss->size = sizeof(*miss->value) + sizeof(code);
	miss->at = ISA_LONG_CODE;
	memcpy(miss->value + 1, &code, sizeof(code));
}

/* Each miss has a number in LOG_PLACES: how far its index has moved on, and then whether it is code. */
void log_put_run(struct log_encoder *to, const struct log_run *run)
{
	const void *end = (const uint8_t *)run->misses + run->misses_size;
	uint32_t index = 0, count = 0;

	put_context(to, run->context);
	for (const struct isa_miss *miss = run->misses; (const void *)miss < end;
	     miss = isa_miss_after(miss)) {
		const bool is_code = isa_miss_is_code(miss);

		if (is_code && !put_code(to, miss))
			continue;
		log_put(to, LOG_PLACES, (miss->index - index) << 1 | is_code);
		index = miss->index;
		count++;
		if (is_code)
			continue;
		log_put(to, LOG_PLACES, miss->size);
		log_put(to, LOG_PLACES, zigzag((uint64_t)miss->at - to->history.place));
		to->history.place = miss->at + miss->size;
		/* The padding is overwritten, and that is quicker than a call. */
		if (miss->size <= sizeof(*miss->value))
			to->sink.at[LOG_VALUES] = put64(to->sink.at[LOG_VALUES], miss->value[0]) -
						  sizeof(*miss->value) + miss->size;
		else
			log_put_bytes(to, LOG_VALUES, miss->value, miss->size);
	}
	log_put(to, LOG_ENTRIES, LOG_RUN);
	log_put(to, LOG_ENTRIES, run->count);
	log_put(to, LOG_ENTRIES, run->count - run->kept);
	put_difference(to, LOG_ENTRIES, &to->history.pc, run->pc);
	log_put(to, LOG_ENTRIES, count);
	log_put_bytes(to, LOG_ENTRIES, &run->hash, sizeof(run->hash));
	to->history.pc = run->end_pc;
}

static void get_misses(struct log_decoder *from, struct log_run *run, uint64_t count)
{
	const uint8_t *end = (const uint8_t *)from->misses + sizeof(from->misses);
	struct isa_miss *miss = (void *)from->misses;

	for (uint32_t index = 0; count-- && !from->is_damaged;
	     miss = (void *)isa_miss_after(miss)) {
		const uint64_t step = get_at_most(from, LOG_PLACES, 2 * (run->count - index) + 1);
		const uint64_t size =
			step & 1 ? 0 : get_at_most(from, LOG_PLACES, ISA_LARGEST_MISS);
		const uint64_t at =
			step & 1 ? 0 : from->history.place + unzigzag(log_get(from, LOG_PLACES));

		if ((size_t)(end - (uint8_t *)miss) <
			    2 * sizeof(*miss) + sizeof(struct isa_long_code) + size ||
		    !(size | (step & 1)) || at > sizeof(struct isa_values) - size) {
			from->is_damaged = true;
			break;
		}
		*miss = (struct isa_miss){ index += step >> 1, size, .at = at };
		if (size) {
			log_get_copy(from, LOG_VALUES, miss->value, size);
			from->history.place = at + size;
		} else {
			get_code(from, miss);
		}
	}
	run->misses = from->misses;
	run->misses_size = (uint8_t *)miss - (uint8_t *)from->misses;
}

void log_get_run(struct log_decoder *from, struct log_run *run)
{
	run->count =
		get_at_most(from, LOG_ENTRIES,
			    from->source.header.trace.arch == QBDT_ARCH_ARM64 ? A64_LONGEST_RUN :
										X64_LONGEST_RUN);
	run->kept = run->count - get_at_most(from, LOG_ENTRIES, run->count);
	run->pc = get_difference(from, LOG_ENTRIES, &from->history.pc);
	run->context = &from->history.context;
	from->is_damaged |= !run->kept;
	get_misses(from, run, log_get(from, LOG_ENTRIES));
	log_get_copy(from, LOG_ENTRIES, &run->hash, sizeof(run->hash));
}
