// SPDX-License-Identifier: MIT
#include "isa/x86/x64_quick.h"
#include "replay_x64.h"

#define TRACED_GPRS ((1U << X64_GPRS) - 1)

struct x64_replayer {
	struct log_replayer common;
	struct x64_cpu cpu;
	u64 xmm[X64_VECTORS][2];
	struct qbdt_state recorded; /* as the records so far leave it */
	struct replayed_code {
		u64 words[2]; /* a struct isa_long_code */
		u64 tag; /* the complement of the pc that it has been decoded for */
		struct x64_op op;
	} code[ISA_CODE_CACHE];
};

_Static_assert(sizeof(struct x64_model) == sizeof(((struct tiptoe_run_context *)0)->x64.model),
	       "one layout");

static bool is_ordinary(struct x64_cpu *cpu, u64 addr)
{
	return true;
}

void log_x64_init(struct x64_cpu *cpu, u64 (*xmm)[2], struct isa_values *values)
{
	static const struct x64_machine machine = { .is_ordinary = is_ordinary };

	cpu->machine = &machine;
	cpu->xmm = xmm;
	cpu->uppers = (void *)values->wide;
	cpu->memory = values->data;
	cpu->ignored_bits = -(u64)ISA_DATA_CACHE;
}

void log_x64_load(struct x64_cpu *cpu, const struct qbdt_state *state,
		  const struct tiptoe_run_context *context)
{
	memcpy(cpu->regs, state->regs, X64_GPRS * sizeof(*cpu->regs));
	memcpy(cpu->xmm, state->vectors, X64_VECTORS * sizeof(*cpu->xmm));
	x64_set_rflags(cpu, state->regs[X64_FLAGS]);
	cpu->regs[X64_FS_BASE] = context->x64.fs_base;
	cpu->mxcsr = context->x64.mxcsr;
	cpu->written_xmm = cpu->written_ymm = 0;
	cpu->has_zeroed_uppers = false;
}

static void init(struct log_replayer *common)
{
	struct x64_replayer *replayer = (struct x64_replayer *)common;

	log_x64_init(&replayer->cpu, replayer->xmm, &common->values);
}

static void forget_code(struct log_replayer *common)
{
	struct x64_replayer *replayer = (struct x64_replayer *)common;

	memset(replayer->code, 0, sizeof(replayer->code));
}

static void load(struct x64_replayer *replayer, const struct qbdt_state *state,
		 const struct tiptoe_run_context *context)
{
	struct x64_cpu *cpu = &replayer->cpu;

	if (cpu->features != context->features ||
	    memcmp(&cpu->model, context->x64.model, sizeof(cpu->model))) {
		cpu->features = context->features;
		memcpy(&cpu->model, context->x64.model, sizeof(cpu->model));
		for (size_t i = 0; i < ISA_CODE_CACHE; i++)
			if (replayer->code[i].tag)
				replayer->code[i].tag = 0;
	}
	replayer->recorded = *state;
	log_x64_load(cpu, state, context);
}

static __attribute__((noinline)) const struct isa_miss *take_misses(struct x64_replayer *replayer,
								    struct replayed_code *code,
								    const struct isa_miss *miss,
								    const void *end)
{
	const uint32_t index = miss->index;

	for (; (const void *)miss < end && miss->index == index; miss = isa_miss_after(miss)) {
		if (isa_miss_long_code(miss))
			*code = (struct replayed_code){ .words = { miss->value[1],
								   miss->value[2] } };
		else
			log_replayer_take_value(&replayer->common, miss);
	}
	return miss;
}

static __attribute__((noinline)) void decode(const struct x64_cpu *cpu, struct replayed_code *code,
					     u64 pc)
{
	const struct isa_long_code *bytes = (const void *)code->words;

	if (!x64_decode(&code->op, bytes->bytes, pc, cpu->features) ||
	    code->op.length != bytes->size)
		code->op = (struct x64_op){};
	x64_choose_form(&code->op, bytes->bytes, &cpu->model);
	code->tag = ~pc;
}

static __attribute__((noinline)) __u64 *record_vector(struct x64_replayer *replayer,
						      struct tiptoe_instruction *instruction,
						      u32 number, __u64 *value)
{
	const struct qbdt_vector now = { replayer->xmm[number][0], replayer->xmm[number][1] };
	struct qbdt_vector *recorded = &replayer->recorded.vectors[number];

	if (now.low == recorded->low && now.high == recorded->high)
		return value;
	*recorded = now;
	instruction->changed_vectors = 1U << number;
	*value++ = now.low;
	*value++ = now.high;
	return value;
}

/* Without a branch: it is stored, and kept if it has changed. */
ISA_INLINE __u64 *record_register(struct x64_replayer *replayer, u32 slot, u64 now, u32 *changed,
				  __u64 *value)
{
	const u32 differs = replayer->recorded.regs[slot] != now;

	*value = replayer->recorded.regs[slot] = now;
	*changed |= differs << slot;
	return value + differs;
}

/* As the module records an instruction that it has stepped. */
ISA_INLINE uint8_t *record(struct x64_replayer *replayer, const struct replayed_code *code, u64 pc,
			   u32 written, struct x64_flags flags, uint8_t *to)
{
	const struct x64_cpu *cpu = &replayer->cpu;
	const u32 status = x64_status_of(flags), is_long = code->op.length > sizeof(u64);
	struct tiptoe_instruction *instruction = (void *)to;
	u32 changed = (1U | is_long << 1) << TIPTOE_CODE_SLOT;
	__u64 *value = instruction->values;

	for (written &= TRACED_GPRS; written; written &= written - 1)
		value = record_register(replayer, lowest_bit(written),
					cpu->regs[lowest_bit(written)], &changed, value);
	value = record_register(replayer, X64_FLAGS,
				(cpu->regs[X64_FLAGS] & ~(u64)X64_STATUS) | status, &changed,
				value);
	value[0] = code->words[0];
	value[1] = code->words[1];
	value += 1 + is_long;
	instruction->code = code->op.length;
	instruction->changed_gprs = changed;
	instruction->changed_vectors = 0;
	instruction->pc = pc;
	if (unlikely(code->op.result & X64_XMM))
		value = record_vector(replayer, instruction, code->op.result % X64_VECTORS, value);
	/* Most accesses are three words, for which a call of memcpy() is slow. */
	for (const volatile u64 *word = cpu->accesses; word < cpu->accesses + cpu->access_words;)
		*value++ = *word++;
	instruction->record =
		(struct tiptoe_record){ TIPTOE_RECORD_INSTRUCTION,
					x64_nzcv_of(status) | TIPTOE_INSTRUCTION_INTERPRETED |
						log_x64_hint_flags(code->op.kind),
					(uint8_t *)value - to };
	return (uint8_t *)value;
}

static void get_state(const struct log_replayer *common, struct qbdt_state *state)
{
	const struct x64_cpu *cpu = &((const struct x64_replayer *)common)->cpu;

	memcpy(state->regs, cpu->regs, X64_GPRS * sizeof(*cpu->regs));
	state->regs[X64_FLAGS] = x64_rflags(cpu);
	if (cpu->written_xmm)
		memcpy(state->vectors, cpu->xmm, X64_VECTORS * sizeof(*cpu->xmm));
	state->nzcv = x64_nzcv_of(state->regs[X64_FLAGS]);
}

static bool ends_as_logged(struct x64_replayer *replayer, const struct log_run *run)
{
	struct qbdt_state *after = &replayer->recorded;

	get_state(&replayer->common, after);
	return run->hash == log_hash(after->regs, after->vectors, replayer->cpu.written_xmm,
				     replayer->common.end_pc, after->nzcv);
}

static ISA_LOOP enum log_replayed replay(struct log_replayer *common, const struct log_run *run,
					 const struct qbdt_state *state, uint32_t kept)
{
	struct x64_replayer *replayer = (struct x64_replayer *)common;
	const void *end = (const uint8_t *)run->misses + run->misses_size;
	struct x64_cpu *cpu = &replayer->cpu;
	struct x64_quick quick = { .cpu = cpu, .mode = X64_REPLAYS };
	const struct isa_miss *miss = run->misses;
	uint32_t next_miss = run->misses_size ? miss->index : UINT32_MAX;
	const uint32_t count = run->count;
	uint8_t *cursor = common->records;
	u64 pc = run->pc;

	load(replayer, state, run->context);
	quick.flags = cpu->flags;
	for (uint32_t i = 0; cursor; i++, pc = quick.next_pc) {
		struct replayed_code *code = &replayer->code[pc % ISA_CODE_CACHE];
		u32 written;

		if (unlikely(i == next_miss)) {
			miss = take_misses(replayer, code, miss, end);
			next_miss = (const void *)miss < end ? miss->index : UINT32_MAX;
		}
		if (unlikely(i == count))
			break;
		if (unlikely(code->tag != ~pc))
			decode(cpu, code, pc);
		cpu->access_words = 0;
		if (likely(x64_run_quickly(&quick, &code->op, pc))) {
			written = 1U << code->op.result | x64_uses_stack(code->op.form) << X64_SP;
		} else {
			cpu->regs[X64_IP] = pc;
			cpu->flags = quick.flags;
			cpu->written_gprs = 0;
			if (unlikely(!x64_execute(cpu, &code->op, 1)))
				return LOG_DIFFERS;
			quick.flags = cpu->flags;
			quick.next_pc = cpu->next_pc;
			written = cpu->written_gprs;
		}
		if (i < kept)
			cursor = log_replayer_make_room(
				common, record(replayer, code, pc, written, quick.flags, cursor));
	}
	if (!cursor)
		return LOG_NO_MEMORY;
	cpu->flags = quick.flags;
	common->size = cursor - common->records;
	common->end_pc = pc;
	return next_miss == UINT32_MAX && ends_as_logged(replayer, run) ? LOG_REPLAYED :
									  LOG_DIFFERS;
}

const struct log_replay_operations log_replay_x64 = { sizeof(struct x64_replayer), init,
						      forget_code, replay, get_state };
