// SPDX-License-Identifier: GPL-2.0-only
/*
 * A run has interrupts off and is short. To the rest of the system it is one slow instruction: no
 * softirq can take the vector registers, and an IPI that aborts an rseq section is answered only
 * when the run is over, so that no store of the section can come after it.
 */
#include "run_ahead.h"

#include <linux/hash.h>
#include <linux/mm.h>

#include "run_loop.h"
#include "scope.h"

#define MAX_RUN 512
#define CACHE_BITS 14
#define UNREADABLE 1 /* an entry that is refused, like the unallocated instruction that it names */
#define EMPTY_RUNS_TOLERATED 4
#define RETRY_INTERVAL 16

static_assert(offsetof(struct tiptoe_access, value) == 2 * sizeof(u64) && TIPTOE_ACCESS_WRITE == 1);
static_assert(sizeof(struct tiptoe_instruction) + sizeof(struct a64_regs) +
		      sizeof(struct a64_vectors) + A64_ACCESS_WORDS * sizeof(u64) <=
	      TIPTOE_INSTRUCTION_ROOM);

/* Keyed by the instruction itself, so it never goes stale. */
static u64 decoded[1 << CACHE_BITS];

bool tiptoe_refuse(struct a64_cpu *cpu, u32 code)
{
	return false;
}

static __always_inline u64 *slot_of(u32 code)
{
	return &decoded[hash_32(code, CACHE_BITS)];
}

static noinline u64 decode(u32 code, u64 features)
{
	a64_handler handler =
		tiptoe_a64_sp_use(code) ? tiptoe_run_sp_use : a64_decode(code, features);
	u64 entry = code;

	if (handler)
		entry |= ((u64)handler - (u64)tiptoe_refuse) << TIPTOE_HANDLER_SHIFT |
			 (u64)tiptoe_form_of(code) << TIPTOE_FORM_SHIFT;
	WRITE_ONCE(*slot_of(code), entry);
	return entry;
}

u64 tiptoe_entry_of(u32 code, u64 features)
{
	u64 entry = READ_ONCE(*slot_of(code));

	return (u32)entry == code ? entry : decode(code, features);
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

noinline bool tiptoe_move_window(struct tiptoe_thread *thread, struct a64_cpu *cpu)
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
	return likely(pc - window->start < window->end - window->start) ||
	       tiptoe_move_window(thread, cpu);
}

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

/*
 * Runs up to a taken branch, or to the end of the window or of the run; false if it cannot go on.
 * Under emulation every conditional branch is dear, so the tests are merged into as few as can be.
 */
static __always_inline bool run_straight(struct tiptoe_thread *thread, struct a64_cpu *cpu,
					 struct run *run)
{
	const atomic_t *changes = thread->maps.changes;
	u32 generation = thread->maps.generation, btype = cpu->btype;
	u64 start = cpu->regs.pc, pc = start, code, leaves;
	u64 end = min(thread->aim.window.end, start + 4 * run->left);

	if (!tiptoe_may_land(cpu, pc, &run->wants_hardware))
		return false;
	a64_begin(cpu);
	do {
		u64 entry = fetch(cpu, pc);

		code = (u32)entry;
		if (unlikely(!tiptoe_handler_in(entry)(cpu, code))) {
			cpu->btype = pc == start ? btype : 0;
			run->left -= (pc - start) / 4;
			run->wants_hardware = entry != UNREADABLE;
			return false;
		}
		run->cursor = record(cpu, code, run->cursor);
		cpu->changed_gprs = cpu->changed_vectors = cpu->access_words = 0;
		run->last_code = code;
		run->last_pc = pc;
		pc += 4;
		leaves = (cpu->next_pc ^ pc) | cpu->btype | (atomic_read(changes) ^ generation) |
			 ((end - 1 - pc) | (u64)(run->full - run->cursor)) >> 63;
		cpu->regs.pc = cpu->next_pc;
		cpu->next_pc = pc + 4;
	} while (likely(!leaves));
	run->left -= (pc - start) / 4;
	return run->left && run->cursor <= run->full;
}

/* Runs at most @limit instructions, and fewer if the chunk fills. @is_aimed is a constant. */
static __always_inline enum tiptoe_run run(struct tiptoe_thread *thread, u32 limit,
					   const bool is_aimed)
{
	struct tiptoe_interpreter *interpreter = thread->arch.interpreter;
	struct tiptoe_stream *stream = thread->stream;
	struct a64_cpu *cpu = &interpreter->cpu;
	void *first = tiptoe_stream_cursor(stream);
	struct run run = { .cursor = first, .full = tiptoe_full_at(stream), .left = limit };

	while (may_fetch(thread, cpu) && run_straight(thread, cpu, &run))
		if (is_aimed && tiptoe_is_shallow(thread, cpu, run.last_code))
			break;
	stream->instructions += limit - run.left;
	stream->used += run.cursor - first;
	interpreter->last_code = run.last_code;
	interpreter->last_pc = run.last_pc;
	return tiptoe_outcome(run.left != limit, run.wants_hardware);
}

static TIPTOE_LOOP enum tiptoe_run record_all(struct tiptoe_thread *thread, u32 limit)
{
	return run(thread, limit, false);
}

static TIPTOE_LOOP enum tiptoe_run record_aimed(struct tiptoe_thread *thread, u32 limit)
{
	return run(thread, limit, true);
}

static enum tiptoe_run run_as_planned(struct tiptoe_thread *thread)
{
	u32 left = thread->stream->instruction_limit - thread->stream->instructions;
	const struct tiptoe_code_range *range = tiptoe_maps_fetched_from(&thread->maps);

	thread->arch.interpreter->cpu.guarded = range->vm_flags & VM_ARM64_BTI;
	if (thread->quiet)
		return tiptoe_follow(thread);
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

	if (tiptoe_handler_in(tiptoe_entry_of(thread->arch.code, interpreter->cpu.features)) ==
		    tiptoe_refuse ||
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
	thread->turn.credit -= TIPTOE_TURN_PERIOD;
	if (is_aimed)
		tiptoe_aim_ran(thread, interpreter->last_pc,
			       tiptoe_branch_flow(interpreter->last_code));
	return outcome;
}
