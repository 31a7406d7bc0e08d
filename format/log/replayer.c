// SPDX-License-Identifier: MIT
#define A64_FOLLOWS false
#define A64_REPLAYS true

#include "replayer.h"

#include <stdlib.h>

#include "isa/a64/a64_follow.h"
#include "isa/a64/a64_loop.h"

#define LARGEST_RECORD                                                 \
	(sizeof(struct tiptoe_instruction) + sizeof(struct a64_regs) + \
	 sizeof(struct a64_vectors) + A64_ACCESS_WORDS * sizeof(uint64_t))
#define V_BYTES 16

_Static_assert(sizeof(struct qbdt_vector[QBDT_VECTORS]) == sizeof(struct a64_vectors),
	       "one layout");

static bool is_ordinary(struct a64_cpu *cpu, u64 addr)
{
	return true;
}

static int compare_and_swap(struct a64_cpu *cpu, u64 addr, u32 size, u64 old[2], const u64 new[2])
{
	u8 *place = a64_byte_at(cpu, addr);
	const bool matches = !memcmp(place, old, size);

	old[0] = old[1] = 0;
	memcpy(old, place, size);
	if (matches)
		memcpy(place, new, size);
	return matches;
}

static void before_exclusive(struct a64_cpu *cpu, u64 addr)
{
}

static bool sign(struct a64_cpu *cpu, bool key_b, u64 *pointer, u64 modifier)
{
	return a64_read(cpu, a64_signature_address(key_b, *pointer, modifier), 8, pointer);
}

static struct a64_sve *fetch_sve(struct a64_cpu *cpu)
{
	struct log_machine *machine = (struct log_machine *)cpu;
	const size_t vl = cpu->vl;

	if (!vl || vl % V_BYTES || vl > A64_MAX_VL)
		return NULL;
	machine->sve.vl = vl;
	memcpy(machine->sve.bytes, machine->values.sve, 32 * vl + 17 * vl / 8);
	for (size_t i = 0; i < QBDT_VECTORS; i++)
		memcpy(machine->sve.bytes + i * vl, machine->vectors.v[i], V_BYTES);
	return &machine->sve;
}

const struct a64_machine log_machine_hooks = { is_ordinary, compare_and_swap, before_exclusive,
					       sign };

void log_machine_init(struct log_machine *machine, const struct a64_machine *hooks)
{
	struct a64_cpu *cpu = &machine->cpu;

	cpu->machine = hooks ?: &log_machine_hooks;
	cpu->fetch_sve = fetch_sve;
	cpu->vectors = &machine->vectors;
	cpu->monitor = &machine->monitor;
	cpu->store_span = A64_PAGE;
	cpu->unshared_size = UINT64_MAX;
	cpu->memory = machine->values.data;
	cpu->ignored_bits = -(u64)A64_DATA_CACHE;
}

void log_machine_load(struct log_machine *machine, const struct qbdt_state *state, uint64_t pc,
		      const struct tiptoe_run_context *context)
{
	struct a64_cpu *cpu = &machine->cpu;

	memcpy(cpu->regs.x, state->regs, sizeof(cpu->regs.x));
	memcpy(&machine->vectors, state->vectors, sizeof(machine->vectors));
	cpu->regs.pc = pc;
	cpu->nzcv = state->nzcv & 15;
	cpu->features = context->features;
	cpu->pac_mask = context->pac_mask;
	cpu->dczid = context->dczid;
	cpu->vl = context->vl;
	cpu->tpidr = context->tpidr;
	cpu->fpcr = context->fpcr;
	cpu->fpsr = context->fpsr;
	cpu->written_v = cpu->written_z = cpu->written_p = 0;
	cpu->sve = NULL;
	a64_begin(cpu);
}

uint8_t log_hint_flags(uint32_t code)
{
	static const uint8_t shifts[A64_BRANCH_CLASSES] = {
		[A64_BL] = 1, [A64_BLR] = 1, [A64_RET] = 2, [A64_B_ALWAYS] = 3, [A64_BR] = 3,
	};

	return shifts[a64_branch_class(code)] << LOG_HINT_SHIFT;
}

struct log_replayer *log_replayer_create(void)
{
	struct log_replayer *replayer = calloc(1, sizeof(*replayer));

	if (replayer)
		log_machine_init(&replayer->machine, NULL);
	return replayer;
}

void log_replayer_destroy(struct log_replayer *replayer)
{
	if (replayer)
		free(replayer->records);
	free(replayer);
}

void log_replayer_forget_values(struct log_replayer *replayer)
{
	memset(&replayer->machine.values, 0, sizeof(replayer->machine.values));
}

void log_replayer_reset(struct log_replayer *replayer)
{
	log_replayer_forget_values(replayer);
	memset(replayer->code, 0, sizeof(replayer->code));
}

/* Returns the first miss that is for a later instruction, or @end. */
static __attribute__((noinline)) const struct a64_miss *
take_misses(struct log_replayer *replayer, const struct a64_miss *miss, const void *end)
{
	const uint32_t index = miss->index;

	for (; (const void *)miss < end && miss->index == index; miss = a64_miss_after(miss)) {
		uint8_t *to = (uint8_t *)&replayer->machine.values + (miss->size ? miss->at : 0);

		if (!miss->size)
			replayer->code[a64_code_slot(replayer->machine.cpu.regs.pc)] =
				(struct replayed_code){ .code = miss->at };
		else if (miss->size <= 8 && !(miss->size & (miss->size - 1)))
			a64_copy_element(to, miss->value, miss->size);
		else
			memcpy(to, miss->value, miss->size);
	}
	return miss;
}

static __attribute__((noinline)) void decode(struct replayed_code *code, uint64_t features)
{
	code->handler = a64_decode(code->code, features) ?: a64_refuse;
	code->form = code->handler == a64_refuse ? 0 : a64_form_of(code->code);
	code->flags = TIPTOE_INSTRUCTION_INTERPRETED | log_hint_flags(code->code);
}

static __attribute__((noinline)) uint8_t *grow(struct log_replayer *replayer, const uint8_t *cursor)
{
	const size_t used = replayer->records ? cursor - replayer->records : 0;
	const size_t capacity = 2 * used + 16 * LARGEST_RECORD;
	uint8_t *records = realloc(replayer->records, capacity);

	if (!records)
		return NULL;
	replayer->records = records;
	replayer->capacity = capacity;
	return records + used;
}

A64_INLINE uint8_t *record(const struct a64_cpu *cpu, const struct replayed_code *code, uint8_t *to)
{
	u32 gprs = cpu->changed_gprs, vectors = cpu->changed_vectors;
	struct tiptoe_instruction *instruction = (void *)to;
	__u64 *value = instruction->values;

	instruction->code = code->code;
	instruction->changed_gprs = gprs;
	instruction->changed_vectors = vectors;
	instruction->pc = cpu->regs.pc;
	for (; gprs; gprs &= gprs - 1)
		*value++ = cpu->regs.x[lowest_bit(gprs)];
	for (; unlikely(vectors); vectors &= vectors - 1) {
		const u64 *vector = a64_get_v(cpu, lowest_bit(vectors));

		*value++ = vector[0];
		*value++ = vector[1];
	}
	/* Most accesses are three words, for which a call of memcpy() is slow. */
	for (const volatile u64 *word = cpu->accesses; word < cpu->accesses + cpu->access_words;)
		*value++ = *word++;
	instruction->record =
		(struct tiptoe_record){ TIPTOE_RECORD_INSTRUCTION, cpu->nzcv | code->flags,
					(uint8_t *)value - to };
	return (uint8_t *)value;
}

static void choose_features(struct log_replayer *replayer, uint64_t features)
{
	for (size_t i = 0; replayer->features != features && i < A64_CODE_CACHE; i++)
		replayer->code[i].handler = NULL;
	replayer->features = features;
}

A64_LOOP enum log_replayed log_replay(struct log_replayer *replayer, const struct log_run *run,
				      const struct qbdt_state *state, size_t *size)
{
	const void *end = (const uint8_t *)run->misses + run->misses_size;
	const uint32_t kept = size ? run->kept : 0, count = run->count;
	struct a64_cpu *cpu = &replayer->machine.cpu;
	const struct a64_miss *miss = run->misses;
	uint32_t next_miss = run->misses_size ? miss->index : UINT32_MAX;
	uint8_t *cursor = replayer->records ?: grow(replayer, NULL);

	choose_features(replayer, run->context->features);
	log_machine_load(&replayer->machine, state, run->pc, run->context);
	for (uint32_t i = 0; cursor; i++) {
		struct replayed_code *code = &replayer->code[a64_code_slot(cpu->regs.pc)];

		if (unlikely(i == next_miss)) {
			miss = take_misses(replayer, miss, end);
			next_miss = (const void *)miss < end ? miss->index : UINT32_MAX;
		}
		if (unlikely(i == count))
			break;
		if (unlikely(!code->handler))
			decode(code, cpu->features);
		if (!a64_follow(cpu, code->code, code->form) &&
		    unlikely(!code->handler(cpu, code->code)))
			return LOG_DIFFERS;
		if (i < kept) {
			cursor = record(cpu, code, cursor);
			if (unlikely(cursor + LARGEST_RECORD >
				     replayer->records + replayer->capacity))
				cursor = grow(replayer, cursor);
		}
		cpu->regs.pc = cpu->next_pc;
		a64_begin(cpu);
	}
	if (!cursor)
		return LOG_NO_MEMORY;
	if (size)
		*size = cursor - replayer->records;
	return next_miss == UINT32_MAX &&
			       run->hash == log_hash(cpu->regs.x, (const void *)cpu->vectors,
						     cpu->written_v | cpu->written_z, cpu->regs.pc,
						     cpu->nzcv) ?
		       LOG_REPLAYED :
		       LOG_DIFFERS;
}

void log_replayer_get_state(const struct log_replayer *replayer, struct qbdt_state *state)
{
	const struct a64_cpu *cpu = &replayer->machine.cpu;

	memcpy(state->regs, cpu->regs.x, sizeof(cpu->regs.x));
	if (cpu->written_v | cpu->written_z)
		memcpy(state->vectors, cpu->vectors, sizeof(state->vectors));
	state->nzcv = cpu->nzcv;
}

const void *log_apply_run(const struct tiptoe_run *run, struct qbdt_state *state)
{
	const __u64 *value = run->values + run->misses_size / sizeof(*value);

	for (uint32_t mask = run->changed_gprs; mask; mask &= mask - 1)
		state->regs[lowest_bit(mask)] = *value++;
	for (uint32_t mask = run->changed_vectors; mask; mask &= mask - 1, value += 2)
		state->vectors[lowest_bit(mask)] = (struct qbdt_vector){ value[0], value[1] };
	state->nzcv = run->record.flags & TIPTOE_INSTRUCTION_NZCV;
	return value;
}

struct log_run log_run_of(const struct tiptoe_run *record, struct qbdt_state *state,
			  const void **accesses)
{
	*accesses = log_apply_run(record, state);
	return (struct log_run){ record->count,
				 record->kept,
				 record->pc,
				 record->end_pc,
				 log_hash(state->regs, state->vectors, record->changed_vectors,
					  record->end_pc, state->nzcv),
				 &record->context,
				 record->values,
				 record->misses_size };
}

const void *log_replayer_run(struct log_replayer *replayer, const struct tiptoe_run *run,
			     struct qbdt_state *state, size_t *size)
{
	const struct qbdt_state before = *state;
	const struct log_run logged = log_run_of(run, state, &(const void *){ NULL });

	if (run->record.flags & TIPTOE_RUN_RESETS)
		log_replayer_forget_values(replayer);
	else if (run->serial != replayer->serial)
		return NULL;
	replayer->serial = run->serial + 1;
	return log_replay(replayer, &logged, &before, size) ? NULL : replayer->records;
}
