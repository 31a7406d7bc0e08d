// SPDX-License-Identifier: MIT
#define A64_FOLLOWS false
#define A64_REPLAYS true

#include "replay_a64.h"

#include "isa/a64/a64_follow.h"
#include "isa/a64/a64_loop.h"

#define V_BYTES 16

struct a64_replayer {
	struct log_replayer common;
	struct log_machine machine;
	struct replayed_code {
		a64_handler handler; /* NULL until it has run */
		uint32_t code;
		uint8_t flags, form;
	} code[ISA_CODE_CACHE];
	uint64_t features; /* that the handlers were chosen for */
};

_Static_assert(sizeof(struct tiptoe_instruction) + sizeof(struct a64_regs) +
			       sizeof(struct a64_vectors) + A64_ACCESS_WORDS * sizeof(uint64_t) <=
		       LOG_LARGEST_RECORD,
	       "a record fits");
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
	memcpy(machine->sve.bytes, machine->values->wide, 32 * vl + 17 * vl / 8);
	for (size_t i = 0; i < QBDT_VECTORS; i++)
		memcpy(machine->sve.bytes + i * vl, machine->vectors.v[i], V_BYTES);
	return &machine->sve;
}

const struct a64_machine log_machine_hooks = { is_ordinary, compare_and_swap, before_exclusive,
					       sign };

void log_machine_init(struct log_machine *machine, struct isa_values *values,
		      const struct a64_machine *hooks)
{
	struct a64_cpu *cpu = &machine->cpu;

	machine->values = values;
	cpu->machine = hooks;
	cpu->fetch_sve = fetch_sve;
	cpu->vectors = &machine->vectors;
	cpu->monitor = &machine->monitor;
	cpu->store_span = A64_PAGE;
	cpu->unshared_size = UINT64_MAX;
	cpu->memory = values->data;
	cpu->ignored_bits = -(u64)ISA_DATA_CACHE;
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
	cpu->pac_mask = context->a64.pac_mask;
	cpu->dczid = context->a64.dczid;
	cpu->vl = context->a64.vl;
	cpu->tpidr = context->a64.tpidr;
	cpu->fpcr = context->a64.fpcr;
	cpu->fpsr = context->a64.fpsr;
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

static __attribute__((noinline)) void decode(struct replayed_code *code, uint64_t features)
{
	code->handler = a64_decode(code->code, features) ?: a64_refuse;
	code->form = code->handler == a64_refuse ? 0 : a64_form_of(code->code);
	code->flags = TIPTOE_INSTRUCTION_INTERPRETED | log_hint_flags(code->code);
}

ISA_INLINE uint8_t *record(const struct a64_cpu *cpu, const struct replayed_code *code, uint8_t *to)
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

static void choose_features(struct a64_replayer *replayer, uint64_t features)
{
	for (size_t i = 0; replayer->features != features && i < ISA_CODE_CACHE; i++)
		replayer->code[i].handler = NULL;
	replayer->features = features;
}

static __attribute__((noinline)) const struct isa_miss *
take_misses(struct a64_replayer *replayer, const struct isa_miss *miss, const void *end)
{
	const uint32_t index = miss->index;

	for (; (const void *)miss < end && miss->index == index; miss = isa_miss_after(miss)) {
		if (miss->size)
			log_replayer_take_value(&replayer->common, miss);
		else
			replayer->code[a64_code_slot(replayer->machine.cpu.regs.pc)] =
				(struct replayed_code){ .code = miss->at };
	}
	return miss;
}

static ISA_LOOP enum log_replayed replay(struct log_replayer *common, const struct log_run *run,
					 const struct qbdt_state *state, uint32_t kept)
{
	struct a64_replayer *replayer = (struct a64_replayer *)common;
	const void *end = (const uint8_t *)run->misses + run->misses_size;
	const uint32_t count = run->count;
	struct a64_cpu *cpu = &replayer->machine.cpu;
	const struct isa_miss *miss = run->misses;
	uint32_t next_miss = run->misses_size ? miss->index : UINT32_MAX;
	uint8_t *cursor = log_replayer_records(common);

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
		if (i < kept)
			cursor = log_replayer_make_room(common, record(cpu, code, cursor));
		cpu->regs.pc = cpu->next_pc;
		a64_begin(cpu);
	}
	if (!cursor)
		return LOG_NO_MEMORY;
	common->size = cursor - log_replayer_records(common);
	common->end_pc = cpu->regs.pc;
	return next_miss == UINT32_MAX &&
			       run->hash == log_hash(cpu->regs.x, (const void *)cpu->vectors,
						     cpu->written_v | cpu->written_z, cpu->regs.pc,
						     cpu->nzcv) ?
		       LOG_REPLAYED :
		       LOG_DIFFERS;
}

static void get_state(const struct log_replayer *common, struct qbdt_state *state)
{
	const struct a64_cpu *cpu = &((const struct a64_replayer *)common)->machine.cpu;

	memcpy(state->regs, cpu->regs.x, sizeof(cpu->regs.x));
	if (cpu->written_v | cpu->written_z)
		memcpy(state->vectors, cpu->vectors, sizeof(state->vectors));
	state->nzcv = cpu->nzcv;
}

static void forget_code(struct log_replayer *common)
{
	struct a64_replayer *replayer = (struct a64_replayer *)common;

	memset(replayer->code, 0, sizeof(replayer->code));
}

static void init(struct log_replayer *common)
{
	log_machine_init(&((struct a64_replayer *)common)->machine, &common->values,
			 &log_machine_hooks);
}

const struct log_replay_operations log_replay_a64 = { sizeof(struct a64_replayer), init,
						      forget_code, replay, get_state };
