/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The loop over quick forms. A file that includes it defines LOOP_MODE first. */
#ifndef TIPTOE_X64_LOOP_BODY_H
#define TIPTOE_X64_LOOP_BODY_H

#include "isa/sp_use.h"
#include "x64_loops.h"
#include "x64_quick.h"

#define LONG_TAG \
	(ISA_SALT_STEP >> 1) /* sends an instruction of more than a word down a slower path */

/* Otherwise the assembler pads with a jump, which objtool takes for unreachable code. */
#define OWN_SECTION __attribute__((__section__(".text.x64_loop")))

struct looping {
	struct isa_run *run;
	u32 limit;
	struct x64_window previous; /* a call through a PLT soon comes back to it */
	bool is_near_end; /* of a mapping, and nothing else has stopped the loop */
};

ISA_INLINE u64 salt_of(const struct x64_cpu *cpu)
{
	return LOOP_MODE == X64_LOGS ? cpu->cache->salt : 0;
}

ISA_INLINE struct x64_code_cache *code_of(const struct x64_cpu *cpu)
{
	return LOOP_MODE == X64_LOGS ? &cpu->cache->code : cpu->followed_code;
}

ISA_INLINE struct x64_cached_code *cached_at(struct x64_code_cache *code, u64 pc)
{
	return &code->kept[code->places[pc % ISA_CODE_CACHE]];
}

ISA_INLINE void note_last(const struct x64_cpu *cpu, struct isa_run *run,
			  const struct x64_cached_code *last)
{
	if (!last)
		return;
	run->last_pc = (last->tag ^ salt_of(cpu)) & ~LONG_TAG;
	run->last_code = last->op.kind;
}

static void log_code(struct x64_cpu *cpu, const struct x64_cached_code *cached, u64 pc)
{
	const u32 length = cached->op.length;
	const u64 miss[] = { pc,
			     length < 8 ? cached->code[0] & isa_ones(8 * length) : cached->code[0],
			     (length > 8 ? cached->code[1] & isa_ones(8 * length - 64) : 0) |
				     (u64)length << 56 };

	cpu->cursor = isa_log_bytes(cpu->cursor, cpu->index, ISA_LONG_CODE, sizeof(miss), miss);
}

/* @code has @size bytes, and then zeros. NULL ends the run. */
static struct x64_cached_code *cache_code(struct x64_cpu *cpu, struct looping *looping, u64 pc,
					  const u64 code[2], u32 size)
{
	struct x64_code_cache *cache = code_of(cpu);
	struct x64_cached_code *cached = cached_at(cache, pc);

	if (LOOP_MODE == X64_LOGS && (void *)cpu->cursor > looping->run->full)
		return NULL;
	if ((cached->tag ^ pc) % ISA_CODE_CACHE || !cached->tag) {
		cache->places[pc % ISA_CODE_CACHE] = cache->count++ % X64_KEPT_CODE;
		cached = cached_at(cache, pc);
	}
	cached->code[0] = code[0];
	cached->code[1] = code[1];
	x64_decode(&cached->op, (const u8 *)cached->code, pc, cpu->features);
	if (cached->op.length > size) {
		*cached = (struct x64_cached_code){};
		return NULL;
	}
	x64_choose_form(&cached->op, (const u8 *)cached->code, &cpu->model);
	cached->tag = pc ^ salt_of(cpu) ^ (cached->op.length > 8 ? LONG_TAG : 0);
	if (LOOP_MODE == X64_LOGS && cached->op.kind)
		log_code(cpu, cached, pc);
	return cached;
}

/* Another thread may change the instruction between its two words, so the first is read again. */
static __attribute__((__noinline__)) struct x64_cached_code *
miss_code(struct x64_cpu *cpu, struct looping *looping, u64 pc, u64 first)
{
	u64 second, again;
	const bool is_whole =
		x64_read(cpu, pc + 8, 8, &second) && x64_read(cpu, pc, 8, &again) && again == first;

	return cache_code(cpu, looping, pc, (const u64[]){ first, is_whole ? second : 0 },
			  is_whole ? 16 : 8);
}

/* Each of its iterations has counted, but for the first. */
static __attribute__((__noinline__)) enum x64_outcome
call_handler(struct x64_cpu *cpu, struct looping *looping, const struct x64_cached_code *cached)
{
	const struct x64_op *op = &cached->op;
	const u64 sp = cpu->regs[X64_SP], *end;

	if (ISA_RARELY((LOOP_MODE == X64_LOGS && (void *)cpu->cursor > looping->run->full) ||
		       !x64_execute(cpu, op, looping->limit - cpu->index)))
		return X64_FAILED;
	end = cpu->accesses + cpu->access_words;
	if (LOOP_MODE == X64_LOGS)
		cpu->cursor = isa_log_accesses(&cpu->cache->values, cpu->cursor, cpu->index,
					       cpu->accesses, end);
	else
		cpu->cursor = isa_copy_writes(cpu->cursor, cpu->accesses, end);
	if (ISA_RARELY(op->form == X64_USES_SP && cpu->tracks_sp))
		cpu->machine->used_sp(cpu, tiptoe_x86_sp_use((const u8 *)cached->code), sp);
	if (!x64_is_branch(op->kind))
		return X64_WROTE;
	return op->kind >= X64_JUMP_INDIRECT ? X64_LEFT : X64_BRANCHED;
}

ISA_INLINE bool is_in_window(const struct x64_cpu *cpu, u64 pc)
{
	return pc - cpu->window.start < cpu->window.end - cpu->window.start;
}

/* Whether the loop may fetch there. */
ISA_INLINE bool is_far_from_end(const struct x64_cpu *cpu, u64 pc)
{
	return pc - cpu->window.start < cpu->window.quick_end - cpu->window.start;
}

/* Windows stay true throughout a run, as it ends at the first branch after a mapping has changed. */
static __attribute__((__noinline__)) bool reach(struct x64_cpu *cpu, struct looping *looping,
						u64 pc)
{
	const struct x64_window left = cpu->window;

	cpu->regs[X64_IP] = pc;
	if (!is_in_window(cpu, pc)) {
		cpu->window = looping->previous;
		looping->previous = left;
		if (!is_in_window(cpu, pc) && !cpu->machine->move_window(cpu))
			return false;
	}
	looping->is_near_end = is_in_window(cpu, pc) && !is_far_from_end(cpu, pc);
	return is_far_from_end(cpu, pc);
}

/* After a branch. Reading code needs no right to execute it, which another thread may be taking away. */
ISA_INLINE bool may_go_on(struct x64_cpu *cpu, struct looping *looping, u64 pc,
			  enum x64_outcome outcome)
{
	if (outcome == X64_LEFT &&
	    ISA_RARELY(cpu->regs[X64_SP] - cpu->usual_sp >= cpu->usual_sp_size) &&
	    cpu->machine->ends_run(cpu))
		return false;
	if (ISA_RARELY((u32)ISA_ONCE(*cpu->code_changes) != cpu->code_generation))
		return false;
	return ISA_LIKELY(is_far_from_end(cpu, pc)) || reach(cpu, looping, pc);
}

/* All that is common must fit in its first page. Under emulation each test is dear, so some are merged. */
static ISA_LOOP OWN_SECTION void loop(struct x64_cpu *cpu, struct looping *looping)
{
	struct x64_quick quick = { cpu, LOOP_MODE,
				   LOOP_MODE == X64_LOGS ? &cpu->cache->values : NULL, cpu->flags,
				   0 };
	struct x64_code_cache *const code = code_of(cpu);
	const struct x64_cached_code *last = NULL;
	const u64 salt = salt_of(cpu);
	u64 pc = cpu->regs[X64_IP], left = looping->run->left, word;
	bool needs_hardware = true;

	for (;;) {
		struct x64_cached_code *cached = cached_at(code, pc);
		const u64 is_over = ((left - 1) | (cpu->window.quick_end - 1 - pc)) >> 63;
		const u64 faults = !x64_read(cpu, pc, 8, &word);
		u64 differs =
			(word ^ cached->code[0]) | (cached->tag ^ salt ^ pc) | is_over | faults;
		enum x64_outcome outcome;

		asm("" : "+r"(differs));
		if (ISA_UNLIKELY(differs)) {
			u64 second;

			if (ISA_RARELY(is_over | faults)) {
				looping->is_near_end = is_over && is_in_window(cpu, pc);
				needs_hardware = !is_over;
				break;
			}
			if (ISA_RARELY(differs != LONG_TAG || word != cached->code[0] ||
				       !x64_read(cpu, pc + 8, 8, &second) ||
				       second != cached->code[1])) {
				note_last(cpu, looping->run, last);
				last = NULL;
				cpu->index = looping->limit - left;
				cached = miss_code(cpu, looping, pc, word);
				if (!cached)
					break;
			}
		}
		outcome = x64_run_quickly(&quick, &cached->op, pc);
		if (ISA_UNLIKELY(outcome == X64_FAILED)) {
			cpu->regs[X64_IP] = pc;
			cpu->flags = quick.flags;
			cpu->index = looping->limit - left;
			outcome = call_handler(cpu, looping, cached);
			if (ISA_RARELY(outcome == X64_FAILED))
				break;
			quick.flags = cpu->flags;
			quick.next_pc = cpu->next_pc;
			left -= cpu->iterations - 1;
		}
		last = cached;
		left--;
		pc = quick.next_pc;
		if (ISA_RARELY((outcome >= X64_BRANCHED && !may_go_on(cpu, looping, pc, outcome)) ||
			       (LOOP_MODE == X64_FOLLOWS && outcome >= X64_WROTE &&
				(void *)cpu->cursor > looping->run->full))) {
			needs_hardware = false;
			break;
		}
	}
	cpu->regs[X64_IP] = pc;
	cpu->flags = quick.flags;
	looping->run->left = left;
	looping->run->needs_hardware = needs_hardware;
	note_last(cpu, looping->run, last);
}

/* The loop reads ahead, so the end of a mapping is run here, where a JIT often has its code. */
static bool run_near_end(struct x64_cpu *cpu, struct looping *looping)
{
	const u64 pc = cpu->regs[X64_IP], rest = cpu->window.code_end - pc;
	const u32 size = rest < 16 ? rest : 16;
	struct x64_cached_code *cached = cached_at(code_of(cpu), pc);
	struct isa_run *run = looping->run;
	enum x64_outcome outcome;
	u64 words[4] = {}, code[2], again;

	run->needs_hardware = true;
	cpu->index = looping->limit - run->left;
	if (!x64_read(cpu, pc + size - 16, 8, words) ||
	    !x64_read(cpu, pc + size - 8, 8, words + 1) ||
	    !x64_read(cpu, pc + size - 16, 8, &again) || again != words[0])
		return false;
	memcpy(code, (const u8 *)words + 16 - size, sizeof(code));
	if ((code[0] ^ cached->code[0]) | (code[1] ^ cached->code[1]) |
		    ((cached->tag ^ salt_of(cpu) ^ pc) & ~LONG_TAG) ||
	    cached->op.length > size)
		cached = cache_code(cpu, looping, pc, code, size);
	if (!cached)
		return false;
	outcome = call_handler(cpu, looping, cached);
	if (outcome == X64_FAILED)
		return false;
	run->needs_hardware = false;
	run->left -= cpu->iterations;
	cpu->regs[X64_IP] = cpu->next_pc;
	note_last(cpu, run, cached);
	return (LOOP_MODE == X64_LOGS || (void *)cpu->cursor <= run->full) &&
	       (outcome >= X64_BRANCHED || is_in_window(cpu, cpu->next_pc)) &&
	       may_go_on(cpu, looping, cpu->next_pc, outcome);
}

ISA_INLINE void run_loop(struct x64_cpu *cpu, struct isa_run *run)
{
	struct looping looping = { .run = run, .limit = run->left };
	bool is_far =
		is_in_window(cpu, cpu->regs[X64_IP]) && reach(cpu, &looping, cpu->regs[X64_IP]);

	cpu->cursor = run->cursor;
	while (run->left && (is_far || looping.is_near_end)) {
		looping.is_near_end = false;
		if (is_far)
			loop(cpu, &looping);
		is_far = !is_far && run_near_end(cpu, &looping);
	}
	run->cursor = cpu->cursor;
}

#endif
