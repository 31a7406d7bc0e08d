// SPDX-License-Identifier: GPL-2.0-only
/*
 * A run has interrupts off and is short. To the rest of the system it is one slow instruction: no
 * softirq can take the vector registers, and an IPI that aborts an rseq section is answered only
 * when the run is over, so that no store of the section can come after it.
 */
#include "run_ahead.h"

#include <linux/hash.h>
#include <linux/mm.h>

#include "a64_run_alu.h"
#include "flow.h"
#include "machine.h"
#include "scope.h"

#define MAX_RUN 512
#define CACHE_BITS 14
#define ALU_SHIFT 32
#define HANDLER_SHIFT 36
#define UNREADABLE 1 /* an entry that is refused, like the unallocated instruction that it names */
#define EMPTY_RUNS_TOLERATED 4
#define RETRY_INTERVAL 16

static_assert(offsetof(struct tiptoe_access, value) == 2 * sizeof(u64) && TIPTOE_ACCESS_WRITE == 1);
static_assert(sizeof(struct tiptoe_instruction) + sizeof(struct a64_regs) +
		      sizeof(struct a64_vectors) + A64_ACCESS_WORDS * sizeof(u64) <=
	      TIPTOE_INSTRUCTION_ROOM);

/*
 * An instruction, and above it its enum a64_alu and its handler's distance from refuse(). Keyed by the
 * instruction itself, so it never goes stale; one word, so all threads share it without a lock.
 */
static u64 decoded[1 << CACHE_BITS];

static bool refuse(struct a64_cpu *cpu, u32 code)
{
	return false;
}

static __always_inline u64 *slot_of(u32 code)
{
	return &decoded[hash_32(code, CACHE_BITS)];
}

static __always_inline a64_handler handler_in(u64 entry)
{
	return (a64_handler)((u64)refuse + ((s64)entry >> HANDLER_SHIFT));
}

static noinline u64 decode(u32 code, u64 features)
{
	a64_handler handler = a64_decode(code, features) ?: refuse;
	u64 entry = ((u64)handler - (u64)refuse) << HANDLER_SHIFT |
		    (u64)a64_alu_of(handler) << ALU_SHIFT | code;

	WRITE_ONCE(*slot_of(code), entry);
	return entry;
}

static a64_handler handler_of(u32 code, u64 features)
{
	u64 entry = READ_ONCE(*slot_of(code));

	return handler_in((u32)entry == code ? entry : decode(code, features));
}

/* Returns the record's end. */
static __always_inline void *record(const struct a64_cpu *cpu, u32 code,
				    struct tiptoe_instruction *instruction)
{
	u32 gprs = cpu->changed_gprs, vectors = cpu->changed_vectors, words = cpu->access_words;
	u64 *value = instruction->values;

	instruction->code = code;
	instruction->changed_gprs = gprs;
	instruction->changed_vectors = vectors;
	instruction->pc = cpu->regs.pc;
	for (; gprs; gprs &= gprs - 1)
		*value++ = cpu->regs.x[__fls(gprs & -gprs)];
	for (; unlikely(vectors); vectors &= vectors - 1) {
		const u64 *vector = a64_get_v(cpu, __fls(vectors & -vectors));

		*value++ = vector[0];
		*value++ = vector[1];
	}
	for (u32 i = 0; i < words; i++)
		*value++ = cpu->accesses[i];
	instruction->record = (struct tiptoe_record){
		.type = TIPTOE_RECORD_INSTRUCTION,
		.flags = cpu->nzcv | TIPTOE_INSTRUCTION_INTERPRETED,
		.size = (void *)value - (void *)instruction,
	};
	return value;
}

/* Makes the range that holds pc the current one, if it is known and the run may go on there. */
static noinline bool move_window(struct tiptoe_thread *thread, struct a64_cpu *cpu)
{
	const struct tiptoe_code_range *range = tiptoe_maps_range_at(&thread->maps, cpu->regs.pc);

	if (!range)
		return false;
	cpu->guarded = range->vm_flags & VM_ARM64_BTI;
	if (tiptoe_thread_is_aimed(thread))
		return tiptoe_scope_move_window(thread, cpu->regs.pc);
	thread->aim.window = (struct tiptoe_span){ range->start, range->start + range->size };
	return true;
}

static __always_inline bool may_fetch(struct tiptoe_thread *thread, struct a64_cpu *cpu)
{
	const struct tiptoe_span *window = &thread->aim.window;
	u64 pc = cpu->regs.pc;

	if (unlikely((atomic_read(thread->maps.changes) ^ thread->maps.generation) | (pc & 3)))
		return false;
	return likely(pc - window->start < window->end - window->start) || move_window(thread, cpu);
}

enum run_kind {
	RECORD_ALL,
	RECORD_AIMED,
	FOLLOW,
};

struct run {
	void *cursor, *full;
	u32 left; /* instructions that it may yet run */
	u32 last_code;
	u64 last_pc;
	bool wants_hardware;
};

/* The instruction at @pc, as its entry. One that cannot be read is refused. */
static __always_inline u64 fetch(struct a64_cpu *cpu, u64 pc)
{
	u64 code;
	bool fetched = a64_read(pc, 4, &code);
	u64 entry = READ_ONCE(*slot_of(code));

	if (unlikely(((u32)entry ^ (u32)code) | (fetched ^ 1)))
		entry = fetched ? decode(code, cpu->features) : UNREADABLE;
	return entry;
}

/* With nothing to record, arithmetic needs no call. Stops before @last, and returns that entry. */
static __always_inline u64 skim(struct a64_cpu *cpu, u64 *pc, u64 last, u64 entry,
				const atomic_t *changes, u32 generation)
{
	enum a64_alu kind;

	while ((kind = entry >> ALU_SHIFT & (*pc < last ? 15 : 0))) {
		a64_run_alu(cpu, entry, kind);
		*pc += 4;
		entry = fetch(cpu, *pc);
		/* Reading needs no right to execute, which another thread may be taking away. */
		if (atomic_read(changes) != generation)
			entry = UNREADABLE;
	}
	cpu->regs.pc = *pc;
	cpu->next_pc = *pc + 4;
	return entry;
}

/*
 * Runs up to a taken branch, or to the end of the window or of the run; false if it cannot go on.
 * Under emulation every conditional branch is dear, so the tests are merged into as few as can be.
 */
static __always_inline bool run_straight(struct tiptoe_thread *thread, struct a64_cpu *cpu,
					 struct run *run, const enum run_kind kind)
{
	const atomic_t *changes = thread->maps.changes;
	u32 generation = thread->maps.generation, btype = cpu->btype;
	u64 start = cpu->regs.pc, pc = start, code, leaves;
	u64 end = min(thread->aim.window.end, start + 4 * run->left);

	if (unlikely(btype) && cpu->guarded) {
		if (!a64_read(pc, 4, &code))
			return false;
		run->wants_hardware = !a64_is_landing_pad(code, btype);
		if (run->wants_hardware)
			return false;
	}
	a64_begin(cpu);
	do {
		u64 entry = fetch(cpu, pc);

		if (kind == FOLLOW)
			entry = skim(cpu, &pc, end - 4, entry, changes, generation);
		code = (u32)entry;
		if (unlikely(!handler_in(entry)(cpu, code))) {
			cpu->btype = pc == start ? btype : 0;
			run->left -= (pc - start) / 4;
			run->wants_hardware = entry != UNREADABLE;
			if (kind == FOLLOW && pc != start)
				run->last_code = 0; /* no branch, if it was skimmed */
			return false;
		}
		if (kind != FOLLOW) {
			run->cursor = record(cpu, code, run->cursor);
			cpu->changed_gprs = cpu->changed_vectors = cpu->access_words = 0;
		} else if (cpu->access_words) {
			run->cursor = tiptoe_copy_writes(run->cursor, cpu->accesses,
							 cpu->accesses + cpu->access_words);
			cpu->access_words = 0;
		}
		run->last_code = code;
		run->last_pc = pc;
		pc += 4;
		leaves = (cpu->next_pc ^ pc) | cpu->btype | (atomic_read(changes) ^ generation) |
			 ((end - 1 - pc) | (u64)(run->full - run->cursor)) >> 63;
		cpu->regs.pc = cpu->next_pc;
		if (kind != FOLLOW)
			cpu->next_pc = pc + 4;
	} while (likely(!leaves));
	run->left -= (pc - start) / 4;
	return run->left && run->cursor <= run->full;
}

/* Runs at most @limit instructions, and fewer if the chunk fills. @kind is a constant. */
static __always_inline enum tiptoe_run run(struct tiptoe_thread *thread, struct a64_cpu *cpu,
					   u32 limit, const enum run_kind kind)
{
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_writes *writes = tiptoe_stream_cursor(stream);
	struct run run = {
		.cursor = kind == FOLLOW ? (void *)writes->accesses : writes,
		.full = (void *)writes + tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM,
		.left = limit,
	};

	while (may_fetch(thread, cpu) && run_straight(thread, cpu, &run, kind))
		if (kind != RECORD_ALL && unlikely(cpu->regs.x[A64_ZR] >= thread->aim.deep_sp) &&
		    tiptoe_branch_changes_frame(run.last_code))
			break;
	if (kind != FOLLOW)
		stream->instructions += limit - run.left;
	else
		run.cursor = tiptoe_thread_keeps_memory(thread) ?
				     tiptoe_close_writes(writes, run.cursor) :
				     writes;
	stream->used += run.cursor - (void *)writes;
	thread->arch.interpreter->last_code = run.last_code;
	thread->arch.interpreter->last_pc = run.last_pc;
	if (run.left == limit)
		return TIPTOE_RAN_NOTHING;
	return run.wants_hardware ? TIPTOE_RAN_UP_TO_HARDWARE : TIPTOE_RAN_SOME;
}

/* Aligned to stay within a page: under emulation, a branch to another page costs as much as a call. */
#define DEFINE_RUN(name, kind)                                                              \
	static noinline __aligned(SZ_4K) enum tiptoe_run name(struct tiptoe_thread *thread, \
							      u32 limit)                    \
	{                                                                                   \
		return run(thread, &thread->arch.interpreter->cpu, limit, kind);            \
	}

DEFINE_RUN(record_all, RECORD_ALL)
DEFINE_RUN(record_aimed, RECORD_AIMED)
DEFINE_RUN(follow, FOLLOW)

static enum tiptoe_run run_as_planned(struct tiptoe_thread *thread)
{
	u32 left = thread->stream->instruction_limit - thread->stream->instructions;
	const struct tiptoe_code_range *range = tiptoe_maps_fetched_from(&thread->maps);

	thread->arch.interpreter->cpu.guarded = range->vm_flags & VM_ARM64_BTI;
	if (thread->quiet)
		return follow(thread, MAX_RUN);
	if (tiptoe_thread_is_aimed(thread))
		return record_aimed(thread, min_t(u32, left, MAX_RUN));
	thread->aim.window = (struct tiptoe_span){ range->start, range->start + range->size };
	return record_all(thread, min_t(u32, left, MAX_RUN));
}

enum tiptoe_run tiptoe_run_ahead(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_interpreter *interpreter = thread->arch.interpreter;
	bool is_aimed = tiptoe_thread_is_aimed(thread);
	enum tiptoe_run outcome = TIPTOE_RAN_NOTHING;
	unsigned long flags;

	if (handler_of(thread->arch.code, interpreter->cpu.features) == refuse ||
	    (is_aimed && !thread->aim.window.end))
		return outcome;
	/* Entering has a cost, so code that keeps being refused, such as NaNs, is tried less often. */
	if (++interpreter->empty_runs > EMPTY_RUNS_TOLERATED &&
	    interpreter->empty_runs % RETRY_INTERVAL)
		return outcome;
	local_irq_save(flags);
	if (tiptoe_interpreter_enter(interpreter, regs)) {
		outcome = run_as_planned(thread);
		tiptoe_interpreter_leave(interpreter, regs);
	}
	local_irq_restore(flags);
	if (outcome == TIPTOE_RAN_NOTHING)
		return outcome;
	interpreter->empty_runs = 0;
	if (is_aimed)
		tiptoe_aim_ran(thread, interpreter->last_pc,
			       tiptoe_branch_flow(interpreter->last_code));
	return outcome;
}
