// SPDX-License-Identifier: GPL-2.0-only
/*
 * A run has interrupts off and is short. To the rest of the system it is one slow instruction: no
 * softirq can take the vector registers, and an IPI that aborts an rseq section is answered only
 * when the run is over, so that no store of the section can come after it.
 */
#include "run_ahead.h"

#include <linux/hash.h>
#include <linux/mm.h>

#include "a64_run_core.h"
#include "machine.h"

#define MAX_RUN 512
#define CACHE_BITS 14
#define EMPTY_RUNS_TOLERATED 4
#define RETRY_INTERVAL 16

static_assert(offsetof(struct tiptoe_access, value) == 2 * sizeof(u64) && TIPTOE_ACCESS_WRITE == 1);
static_assert(sizeof(struct tiptoe_instruction) + sizeof(struct a64_regs) +
		      sizeof(struct a64_vectors) + A64_ACCESS_WORDS * sizeof(u64) <=
	      TIPTOE_INSTRUCTION_ROOM);

/*
 * An instruction, and above it its handler's distance from refuse(). Keyed by the instruction itself,
 * so it never goes stale; one word, so all threads share it without a lock.
 */
static u64 decoded[1 << CACHE_BITS];

static bool refuse(struct a64_cpu *cpu, u32 code)
{
	return false;
}

static __always_inline a64_handler handler_of(u32 code, u64 features)
{
	u64 *slot = &decoded[hash_32(code, CACHE_BITS)], entry = READ_ONCE(*slot);

	if (unlikely((u32)entry != code)) {
		entry = ((u64)(a64_decode(code, features) ?: refuse) - (u64)refuse) << 32 | code;
		WRITE_ONCE(*slot, entry);
	}
	return (a64_handler)((u64)refuse + ((s64)entry >> 32));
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

/* Makes the range that holds pc the current one, if it is known. */
static noinline bool change_range(struct tiptoe_thread_maps *maps, struct a64_cpu *cpu)
{
	u32 code;
	bool known = tiptoe_maps_fetch(maps, cpu->regs.pc, &code) == TIPTOE_FETCHED;

	uaccess_ttbr0_enable();
	cpu->guarded = tiptoe_maps_fetched_from(maps)->vm_flags & VM_ARM64_BTI;
	return known;
}

static __always_inline bool fetch(struct tiptoe_thread_maps *maps, struct a64_cpu *cpu, u64 *code)
{
	const struct tiptoe_code_range *range = tiptoe_maps_fetched_from(maps);
	u64 pc = cpu->regs.pc;

	if (unlikely((atomic_read(maps->changes) ^ maps->generation) | (pc & 3)))
		return false;
	if (unlikely(pc - range->start >= range->size) && !change_range(maps, cpu))
		return false;
	return a64_read(pc, 4, code);
}

/* Runs at most @limit instructions, and fewer if the chunk fills. */
static enum tiptoe_run run(struct tiptoe_thread *thread, struct a64_cpu *cpu, u32 limit)
{
	struct tiptoe_stream *stream = thread->stream;
	void *cursor = tiptoe_stream_cursor(stream);
	void *full = cursor + tiptoe_stream_room(stream) - TIPTOE_FULL_ROOM;
	enum tiptoe_run outcome = TIPTOE_RAN_UP_TO_HARDWARE;
	u32 count = 0;
	u64 code;

	cpu->guarded = tiptoe_maps_fetched_from(&thread->maps)->vm_flags & VM_ARM64_BTI;
	while (fetch(&thread->maps, cpu, &code)) {
		u32 btype = cpu->btype;

		if (unlikely(btype) && cpu->guarded && !a64_is_landing_pad(code, btype))
			break;
		a64_begin(cpu);
		if (unlikely(!handler_of(code, cpu->features)(cpu, code))) {
			cpu->btype = btype;
			break;
		}
		cursor = record(cpu, code, cursor);
		cpu->regs.pc = cpu->next_pc;
		if (unlikely(++count >= limit || cursor > full)) {
			outcome = TIPTOE_RAN_SOME;
			break;
		}
	}
	stream->used += cursor - tiptoe_stream_cursor(stream);
	stream->instructions += count;
	return count ? outcome : TIPTOE_RAN_NOTHING;
}

enum tiptoe_run tiptoe_run_ahead(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_interpreter *interpreter = thread->arch.interpreter;
	u32 left = thread->stream->instruction_limit - thread->stream->instructions;
	enum tiptoe_run outcome = TIPTOE_RAN_NOTHING;
	unsigned long flags;

	if (handler_of(thread->arch.code, interpreter->cpu.features) == refuse)
		return outcome;
	/* Entering has a cost, so code that keeps being refused, such as NaNs, is tried less often. */
	if (++interpreter->empty_runs > EMPTY_RUNS_TOLERATED &&
	    interpreter->empty_runs % RETRY_INTERVAL)
		return outcome;
	local_irq_save(flags);
	if (tiptoe_interpreter_enter(interpreter, regs)) {
		outcome = run(thread, &interpreter->cpu, min_t(u32, left, MAX_RUN));
		tiptoe_interpreter_leave(interpreter, regs);
	}
	local_irq_restore(flags);
	if (outcome != TIPTOE_RAN_NOTHING)
		interpreter->empty_runs = 0;
	return outcome;
}
