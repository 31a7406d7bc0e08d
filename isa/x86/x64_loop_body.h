/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The loop over quick forms. A file that includes it defines LOOP_MODE first. */
#ifndef TIPTOE_X64_LOOP_BODY_H
#define TIPTOE_X64_LOOP_BODY_H

#include "isa/sp_use.h"
#include "x64_loops.h"
#include "x64_quick.h"

/* Otherwise the assembler pads with a jump, which objtool takes for unreachable code. */
#define OWN_SECTION __attribute__((__section__(".text.x64_loop")))

ISA_INLINE u64 salt_of(const struct x64_cpu *cpu)
{
	return LOOP_MODE == X64_LOGS ? cpu->cache->salt : 0;
}

ISA_INLINE struct x64_code_cache *code_of(const struct x64_cpu *cpu)
{
	return LOOP_MODE == X64_LOGS ? &cpu->cache->code : cpu->followed_code;
}

ISA_INLINE void note_last(struct x64_looping *looping)
{
	if (!looping->past_last)
		return;
	looping->run->last_pc = x64_cached_pc(looping->past_last - 1);
	looping->run->last_code = looping->past_last[-1].op.kind;
	looping->past_last = NULL;
}

ISA_INLINE void log_code(struct x64_cpu *cpu, const struct x64_cached_code *cached, u64 pc)
{
	const u32 length = cached->op.length;
	const u64 miss[] = { pc,
			     length < 8 ? cached->code[0] & isa_ones(8 * length) : cached->code[0],
			     (length > 8 ? cached->code[1] & isa_ones(8 * length - 64) : 0) |
				     (u64)length << 56 };

	cpu->cursor = isa_log_bytes(cpu->cursor, cpu->index, ISA_LONG_CODE, sizeof(miss), miss);
}

/* @code has @size bytes, and then zeros. NULL ends the run. */
ISA_INLINE struct x64_cached_code *cache_code(struct x64_cpu *cpu, const u64 code[2], u32 size)
{
	const u64 pc = cpu->regs[X64_IP];
	struct x64_cached_code *cached;

	if (LOOP_MODE == X64_LOGS && (void *)cpu->cursor > cpu->looping.run->full)
		return NULL;
	note_last(&cpu->looping);
	cached = x64_cache_code(cpu, code_of(cpu), pc ^ salt_of(cpu), code, size);
	if (LOOP_MODE == X64_LOGS && cached && cached->op.kind)
		log_code(cpu, cached, pc);
	return cached;
}

/* Another thread may change the instruction between its two words, so the first is read again. */
ISA_INLINE bool fetch(const struct x64_cpu *cpu, u64 addr, u64 code[2])
{
	u64 again;

	return x64_read(cpu, addr, 8, code) && x64_read(cpu, addr + 8, 8, code + 1) &&
	       x64_read(cpu, addr, 8, &again) && again == code[0];
}

static __attribute__((__noinline__)) struct x64_cached_code *miss_code(struct x64_cpu *cpu)
{
	u64 code[2];

	cpu->looping.is_near_end = !fetch(cpu, cpu->regs[X64_IP], code);
	return cpu->looping.is_near_end ? NULL : cache_code(cpu, code, sizeof(code));
}

static __attribute__((__noinline__)) enum x64_outcome
call_handler(struct x64_cpu *cpu, const struct x64_cached_code *cached)
{
	const struct x64_op *op = &cached->op;
	const u64 sp = cpu->regs[X64_SP], *end;

	if (ISA_RARELY((LOOP_MODE == X64_LOGS && (void *)cpu->cursor > cpu->looping.run->full) ||
		       !x64_execute(cpu, op, cpu->looping.limit - cpu->index)))
		return X64_FAILED;
	end = cpu->accesses + cpu->access_words;
	if (LOOP_MODE == X64_LOGS)
		cpu->cursor = isa_log_accesses(&cpu->cache->values, cpu->cursor, cpu->index,
					       cpu->accesses, end);
	else
		cpu->cursor = isa_copy_writes(cpu->cursor, cpu->accesses, end);
	if (ISA_RARELY(op->form == X64_USES_SP && cpu->tracks_sp))
		cpu->machine->used_sp(cpu, tiptoe_x86_sp_use((const u8 *)cached->code), sp);
	cpu->regs[X64_IP] = cpu->next_pc;
	cpu->index += cpu->iterations;
	cpu->looping.past_last = cached + 1;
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

ISA_INLINE bool is_full_of_writes(const struct x64_cpu *cpu)
{
	return LOOP_MODE == X64_FOLLOWS && ISA_RARELY((void *)cpu->cursor > cpu->looping.run->full);
}

ISA_INLINE bool has_unusual_sp(const struct x64_cpu *cpu, enum x64_outcome outcome)
{
	return outcome == X64_LEFT && cpu->regs[X64_SP] - cpu->usual_sp >= cpu->usual_sp_size;
}

/* Reading code needs no right to execute it, which another thread may be taking away. */
ISA_INLINE bool has_new_mappings(const struct x64_cpu *cpu)
{
	return (u32)ISA_ONCE(*cpu->code_changes) != cpu->code_generation;
}

/* After a branch. Under emulation each test is dear, so these are merged. */
ISA_INLINE bool needs_care(const struct x64_cpu *cpu, u64 pc, enum x64_outcome outcome)
{
	u64 cares = !is_far_from_end(cpu, pc);

	cares |= has_unusual_sp(cpu, outcome) | has_new_mappings(cpu);
	ISA_HIDE(cares);
	return cares;
}

/* Windows stay true throughout a run, as it ends at the first taken branch after a mapping has changed. */
ISA_INLINE bool reach(struct x64_cpu *cpu)
{
	const struct x64_window left = cpu->window;
	const u64 pc = cpu->regs[X64_IP];

	if (!is_in_window(cpu, pc)) {
		cpu->window = cpu->looping.previous;
		cpu->looping.previous = left;
		if (!is_in_window(cpu, pc) && !cpu->machine->move_window(cpu))
			return false;
	}
	cpu->looping.is_near_end = is_in_window(cpu, pc) && !is_far_from_end(cpu, pc);
	return is_far_from_end(cpu, pc);
}

static __attribute__((__noinline__)) bool may_go_on(struct x64_cpu *cpu, enum x64_outcome outcome)
{
	return !(has_unusual_sp(cpu, outcome) && cpu->machine->ends_run(cpu)) &&
	       !is_full_of_writes(cpu) && !has_new_mappings(cpu) && reach(cpu);
}

/* Nothing that the loop keeps in registers lives across a call, so none of it is spilled. */
ISA_INLINE void save(const struct x64_quick *quick)
{
	struct x64_cpu *cpu = quick->cpu;

	cpu->regs[X64_IP] = quick->pc;
	cpu->flags = quick->flags;
	cpu->index = cpu->looping.limit + quick->minus_left;
}

ISA_INLINE struct x64_quick restore(struct x64_cpu *cpu)
{
	return (struct x64_quick){
		cpu,	    LOOP_MODE,	       LOOP_MODE == X64_LOGS ? &cpu->cache->values : NULL,
		cpu->flags, cpu->regs[X64_IP], (s64)cpu->index - cpu->looping.limit
	};
}

/* Returns NULL after a miss, and at the end of the window or of the run. */
ISA_INLINE const struct x64_cached_code *find_chain(const struct x64_quick *quick)
{
	const struct x64_cpu *cpu = quick->cpu;
	const struct x64_cache *cache = (const void *)quick->values;
	const u64 pc = quick->pc;
	const struct x64_cached_code *cached = x64_cached_at(
		LOOP_MODE == X64_LOGS ? (void *)&cache->code : cpu->followed_code, pc);
	u64 differs = (~quick->minus_left | (cpu->window.quick_end - 1 - pc)) >> 63;

	ISA_HIDE(cached);
	differs |= cached->tag ^ pc ^ (LOOP_MODE == X64_LOGS ? cache->salt : 0);
	differs |= x64_compare(cpu, pc, 8, cached->code[0]);
	differs |= x64_compare(cpu, pc + 8, 8, cached->code[1]);
	ISA_HIDE(differs);
	if (ISA_UNLIKELY(differs))
		return NULL;
	if (!cached)
		__builtin_unreachable();
	return cached;
}

/* Returns how the last of them went, and leaves @next after that one. */
ISA_INLINE enum x64_outcome run_chain(struct x64_quick *quick, const struct x64_cached_code **next)
{
	struct x64_looping *looping = &quick->cpu->looping;
	u64 head = ISA_ONCE((*next)->op.head) & (~0ULL >> 1);
	enum x64_outcome outcome;

	do {
		outcome = x64_run_quickly(quick, &(*next)->op, head);
		if (ISA_UNLIKELY(outcome == X64_FAILED)) {
			ISA_HIDE(head);
			if ((s64)head < 0)
				looping->past_last = *next;
			quick->pc = x64_cached_pc(*next);
			return outcome;
		}
		++*next;
		quick->minus_left++;
		ISA_HIDE(*next);
		ISA_HIDE(quick->minus_left);
		if (outcome >= X64_STAYED ||
		    (outcome == X64_WROTE && is_full_of_writes(quick->cpu)))
			break;
		head = ISA_ONCE((*next)->op.head);
	} while ((s64)(head & quick->minus_left) < 0);
	looping->past_last = *next;
	return outcome;
}

/* Returns whether the instruction at pc needs the hardware. All that is common must fit in its first page. */
static ISA_LOOP OWN_SECTION bool loop(struct x64_cpu *cpu)
{
	for (struct x64_quick quick = restore(cpu);;) {
		const struct x64_cached_code *cached = find_chain(&quick);
		enum x64_outcome outcome;

		if (ISA_UNLIKELY(!cached)) {
			save(&quick);
			if (ISA_RARELY(!quick.minus_left || !is_far_from_end(cpu, quick.pc))) {
				cpu->looping.is_near_end = is_in_window(cpu, quick.pc);
				return false;
			}
			cached = miss_code(cpu);
			if (ISA_RARELY(!cached))
				return true;
			quick = restore(cpu);
		}
		outcome = run_chain(&quick, &cached);
		if (ISA_UNLIKELY(outcome == X64_FAILED)) {
			save(&quick);
			outcome = call_handler(cpu, cached);
			if (ISA_RARELY(outcome == X64_FAILED))
				return true;
			quick = restore(cpu);
		}
		if (ISA_UNLIKELY((outcome >= X64_BRANCHED && needs_care(cpu, quick.pc, outcome)) ||
				 (outcome >= X64_WROTE && is_full_of_writes(cpu)))) {
			save(&quick);
			if (ISA_RARELY(!may_go_on(cpu, outcome)))
				return false;
			quick = restore(cpu);
		}
	}
}

/* The loop reads ahead, so the end of a window is run here. A JIT often has its code there. */
static bool run_near_end(struct x64_cpu *cpu)
{
	const u64 pc = cpu->regs[X64_IP], in_page = X64_PAGE - pc % X64_PAGE;
	u64 size = cpu->window.code_end - pc < 16 ? cpu->window.code_end - pc : 16;
	struct x64_cached_code *cached = x64_cached_at(code_of(cpu), pc);
	enum x64_outcome outcome;
	u64 words[4] = {}, code[2];

	cpu->looping.run->needs_hardware = true;
	while (!fetch(cpu, pc + size - 16, words)) {
		/* The next page may not be present. */
		if (size <= in_page)
			return false;
		size = in_page;
	}
	memcpy(code, (const u8 *)words + 16 - size, sizeof(code));
	if ((code[0] ^ cached->code[0]) | (code[1] ^ cached->code[1]) |
		    (cached->tag ^ salt_of(cpu) ^ pc) ||
	    cached->op.length > size)
		cached = cache_code(cpu, code, size);
	if (!cached)
		return false;
	outcome = call_handler(cpu, cached);
	if (outcome == X64_FAILED)
		return false;
	cpu->looping.run->needs_hardware = false;
	return (outcome >= X64_BRANCHED || is_in_window(cpu, cpu->next_pc)) &&
	       may_go_on(cpu, outcome);
}

ISA_INLINE void run_loop(struct x64_cpu *cpu, struct isa_run *run)
{
	struct x64_looping *looping = &cpu->looping;
	bool is_far;

	*looping = (struct x64_looping){ .run = run, .limit = run->left };
	is_far = is_in_window(cpu, cpu->regs[X64_IP]) && reach(cpu);
	cpu->cursor = run->cursor;
	for (cpu->index = 0; cpu->index < looping->limit && (is_far || looping->is_near_end);) {
		looping->is_near_end = false;
		if (is_far)
			run->needs_hardware = loop(cpu);
		is_far = !is_far && run_near_end(cpu);
	}
	note_last(looping);
	run->left -= cpu->index;
	run->cursor = cpu->cursor;
}

#endif
