// SPDX-License-Identifier: MIT
#include "isa/x86/x64_quick.h"
#include "replay_x64.h"

#define TRACED_GPRS ((1U << X64_GPRS) - 1)

struct x64_replayer {
	struct log_replayer common;
	struct x64_cpu cpu;
	u64 xmm[X64_VECTORS][2];
	struct qbdt_state recorded; /* as the records so far leave it */
	/* So that the code of a segment lies in few pages. The first is empty, for any unused place. */
	u32 places[ISA_LONG_CODE_CACHE], last_place;
	struct replayed_code {
		u64 words[2]; /* a struct isa_long_code */
		u64 tag; /* the complement of the pc that it has been decoded for */
		struct x64_op op;
		u64 head; /* of its record, without the size and NZCV */
	} code[1 + ISA_LONG_CODE_CACHE];
};

_Static_assert(sizeof(struct x64_model) == sizeof(((struct tiptoe_run_context *)0)->x64.model),
	       "one layout");

_Static_assert(offsetof(struct tiptoe_instruction, code) == 4 &&
		       offsetof(struct tiptoe_instruction, changed_vectors) == 12,
	       "a record begins with two words");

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

	memset(replayer->places, 0, sizeof(replayer->places));
	replayer->last_place = 0;
}

static void load(struct x64_replayer *replayer, const struct qbdt_state *state,
		 const struct tiptoe_run_context *context)
{
	struct x64_cpu *cpu = &replayer->cpu;

	if (cpu->features != context->features ||
	    memcmp(&cpu->model, context->x64.model, sizeof(cpu->model))) {
		cpu->features = context->features;
		memcpy(&cpu->model, context->x64.model, sizeof(cpu->model));
		for (size_t i = 0; i <= replayer->last_place; i++)
			replayer->code[i].tag = 0;
	}
	replayer->recorded = *state;
	log_x64_load(cpu, state, context);
}

static u64 place_mask(const struct x64_replayer *replayer)
{
	return (replayer->common.revision > 1 ? ISA_LONG_CODE_CACHE : ISA_CODE_CACHE) - 1;
}

static void take_code(struct x64_replayer *replayer, u64 pc, const struct isa_miss *miss)
{
	u32 *place = &replayer->places[pc & place_mask(replayer)];

	*place = *place ?: ++replayer->last_place;
	replayer->code[*place] =
		(struct replayed_code){ .words = { miss->value[1], miss->value[2] } };
}

static __attribute__((noinline)) const struct isa_miss *
take_misses(struct x64_replayer *replayer, u64 pc, const struct isa_miss *miss, const void *end)
{
	const uint32_t index = miss->index;

	for (; (const void *)miss < end && miss->index == index; miss = isa_miss_after(miss)) {
		if (isa_miss_long_code(miss))
			take_code(replayer, pc, miss);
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
	code->head = TIPTOE_RECORD_INSTRUCTION | (u64)code->op.length << 32 |
		     (TIPTOE_INSTRUCTION_INTERPRETED | log_x64_hint_flags(code->op.kind)) << 8;
}

/* A record under way, as the module makes one of an instruction that it has stepped. */
struct making {
	__u64 *value;
	u64 changed; /* the masks of general registers and of vectors */
	u64 nzcv;
};

/* Without a branch: it is stored, and kept if it has changed. */
ISA_INLINE void add_register(struct x64_replayer *replayer, struct making *making, u64 slot,
			     u64 now)
{
	const u64 differs = replayer->recorded.regs[slot] != now;

	*making->value = replayer->recorded.regs[slot] = now;
	making->changed |= differs << slot;
	making->value += differs;
}

ISA_INLINE void add_flags(struct x64_replayer *replayer, struct making *making,
			  struct x64_flags flags)
{
	const u32 status = x64_status_of(flags);

	add_register(replayer, making, X64_FLAGS,
		     (replayer->cpu.regs[X64_FLAGS] & ~(u64)X64_STATUS) | status);
	making->nzcv = x64_nzcv_of(status);
}

ISA_INLINE void add_code(struct making *making, const struct replayed_code *code, u32 length)
{
	*making->value++ = code->words[0];
	making->changed |= 1U << TIPTOE_CODE_SLOT;
	if (likely(length <= sizeof(u64)))
		return;
	*making->value++ = code->words[1];
	making->changed |= 2U << TIPTOE_CODE_SLOT;
}

ISA_INLINE void add_vector(struct x64_replayer *replayer, struct making *making, u32 number)
{
	const struct qbdt_vector now = { replayer->xmm[number][0], replayer->xmm[number][1] };
	struct qbdt_vector *recorded = &replayer->recorded.vectors[number];

	if (now.low == recorded->low && now.high == recorded->high)
		return;
	*recorded = now;
	making->changed |= 1ULL << 32 << number;
	*making->value++ = now.low;
	*making->value++ = now.high;
}

ISA_INLINE void add_quick(struct x64_replayer *replayer, struct making *making,
			  const struct replayed_code *code, u64 head, const struct x64_quick *quick)
{
	const u64 *regs = replayer->cpu.regs, result = X64_FIELD(head, result);

	if (result < X64_GPRS)
		add_register(replayer, making, result, regs[result]);
	if (x64_may_set_flags(X64_FIELD(head, form)))
		add_flags(replayer, making, quick->flags);
	else if (x64_uses_stack(X64_FIELD(head, form)))
		add_register(replayer, making, X64_SP, regs[X64_SP]);
	add_code(making, code, X64_FIELD(head, length));
}

ISA_INLINE void add_handled(struct x64_replayer *replayer, struct making *making,
			    const struct replayed_code *code)
{
	const struct x64_cpu *cpu = &replayer->cpu;

	for (u32 left = cpu->written_gprs & TRACED_GPRS; left; left &= left - 1)
		add_register(replayer, making, lowest_bit(left), cpu->regs[lowest_bit(left)]);
	add_flags(replayer, making, cpu->flags);
	add_code(making, code, code->op.length);
	if (code->op.result & X64_XMM)
		add_vector(replayer, making, code->op.result % X64_VECTORS);
}

ISA_INLINE uint8_t *finish(const struct x64_cpu *cpu, const struct making *making,
			   const struct replayed_code *code, uint8_t *to)
{
	__u64 *value = making->value;

	/* An access has at least three words, and a call of memcpy() is slow for so few. */
	for (u32 i = 0; i < cpu->access_words; i += 3) {
		value[i] = ISA_ONCE(cpu->accesses[i]);
		value[i + 1] = cpu->accesses[i + 1];
		value[i + 2] = cpu->accesses[i + 2];
	}
	value += cpu->access_words;
	put64(put64(to, code->head | making->nzcv << 8 | ((uint8_t *)value - to) << 16),
	      making->changed);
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
	struct x64_quick quick = { .cpu = cpu, .mode = X64_REPLAYS, .pc = run->pc };
	const struct isa_miss *miss = run->misses;
	uint32_t next_miss = run->misses_size ? miss->index : UINT32_MAX;
	const uint32_t count = run->count;
	uint8_t *cursor = log_replayer_records(common);
	const u64 mask = place_mask(replayer);
	struct making making;

	load(replayer, state, run->context);
	quick.flags = cpu->flags;
	making.nzcv = x64_nzcv_of(state->regs[X64_FLAGS]);
	for (uint32_t i = 0, pause = 0; cursor; i++) {
		struct tiptoe_instruction *instruction = (void *)cursor;
		const u64 pc = quick.pc;
		struct replayed_code *code;
		u64 head;

		if (unlikely(i == pause)) {
			if (i == next_miss) {
				miss = take_misses(replayer, pc, miss, end);
				next_miss = (const void *)miss < end ? miss->index : UINT32_MAX;
			}
			if (i == count)
				break;
			pause = next_miss < count ? next_miss : count;
		}
		code = &replayer->code[replayer->places[pc & mask]];
		ISA_HIDE(code);
		if (unlikely(code->tag != ~pc))
			decode(cpu, code, pc);
		head = ISA_ONCE(code->op.head);
		cpu->access_words = 0;
		instruction->pc = pc;
		making = (struct making){ instruction->values, 0, making.nzcv };
		if (likely(x64_run_quickly(&quick, &code->op, head))) {
			if (i >= kept)
				continue;
			add_quick(replayer, &making, code, head, &quick);
		} else {
			cpu->regs[X64_IP] = pc;
			cpu->flags = quick.flags;
			cpu->written_gprs = 0;
			if (unlikely(!x64_execute(cpu, &code->op, 1)))
				return LOG_DIFFERS;
			quick.flags = cpu->flags;
			quick.pc = cpu->next_pc;
			if (i >= kept)
				continue;
			add_handled(replayer, &making, code);
		}
		cursor = log_replayer_make_room(common, finish(cpu, &making, code, cursor));
	}
	if (!cursor)
		return LOG_NO_MEMORY;
	cpu->flags = quick.flags;
	common->size = cursor - log_replayer_records(common);
	common->end_pc = quick.pc;
	return next_miss == UINT32_MAX && ends_as_logged(replayer, run) ? LOG_REPLAYED :
									  LOG_DIFFERS;
}

const struct log_replay_operations log_replay_x64 = { sizeof(struct x64_replayer), init,
						      forget_code, replay, get_state };
