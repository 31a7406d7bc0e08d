// SPDX-License-Identifier: GPL-2.0-only
/* Records an instruction from the registers before and after it, and the state between them. */
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "isa/x86/x64_flags.h"
#include "memory/regions.h"
#include "operands.h"
#include "trap_flag.h"
#include "xstate.h"

#define MAX_RECORD (5 * SZ_1K)
#define SYSCALL_CODE 0x050f

/* The last term holds a load of ss, too. */
static_assert(MAX_RECORD + sizeof(struct tiptoe_syscall) + 2 * sizeof(struct tiptoe_state) +
		      SZ_1K <=
	      TIPTOE_INSTRUCTION_ROOM);

/* A call's registers, as they are once we have taken our flag back. */
static void read_registers(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs,
			   struct x86_registers *now)
{
	tiptoe_read_slots(arch, regs, now->slots);
	if (tiptoe_trap_flag_is_in_r11(arch, regs))
		now->slots[TIPTOE_X86_R11] &= ~X86_EFLAGS_TF;
	tiptoe_read_xmm(now->vectors);
}

static u8 nzcv_of(const struct x86_registers *regs)
{
	return x64_nzcv_of(regs->slots[TIPTOE_X86_FLAGS]);
}

static noinline void add_state(struct tiptoe_thread *thread)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct tiptoe_state *state =
		!tiptoe_thread_is_recording(thread) ?
			NULL :
			tiptoe_stream_add(thread->stream, TIPTOE_RECORD_STATE, sizeof(*state));

	if (state) {
		state->record.flags = nzcv_of(&arch->regs);
		state->causes = arch->owed_causes;
		state->pc = tiptoe_arch_pc(arch);
		memcpy(state->gprs, arch->regs.slots, TIPTOE_X86_SLOTS * sizeof(u64));
		memcpy(state->vectors, arch->regs.vectors, sizeof(arch->regs.vectors));
		thread->stream->chunks_since_state = 0;
	}
	arch->owes_state = false;
	arch->owed_causes = 0;
}

static void take_state(struct tiptoe_thread *thread, const struct x86_registers *now)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	bool has_changed = memcmp(now, &arch->regs, sizeof(*now));

	if (has_changed || thread->causes & ~(TIPTOE_CAUSE_SCOPE | TIPTOE_CAUSE_TRIGGER))
		thread->syscall.prepared = false;
	if (thread->causes & TIPTOE_CAUSE_UNSTEPPED && tiptoe_thread_is_recording(thread))
		tiptoe_region_add(thread->stream, TIPTOE_REGION_UNRECORDED, 0, TIPTOE_ALL_MEMORY);
	else if (!tiptoe_thread_is_recording(thread) &&
		 thread->causes & (TIPTOE_CAUSE_UNSTEPPED | TIPTOE_CAUSE_DEBUGGER |
				   TIPTOE_CAUSE_DEBUGGER_STEPS))
		tiptoe_regions_lose_track(thread);
	if (thread->causes & (TIPTOE_CAUSE_SCOPE | TIPTOE_CAUSE_TRIGGER))
		arch->owed_causes = 0;
	arch->owes_state |=
		has_changed || thread->causes || tiptoe_stream_state_due(thread->stream);
	arch->owed_causes |= thread->causes;
	thread->causes = 0;
	arch->regs = *now;
}

/* Task work also runs before a signal is taken, before a call is restarted, and within some calls. */
static bool may_yet_move(const struct tiptoe_arch_thread *arch, const struct pt_regs *regs)
{
	return task_sigpending(current) || arch->may_restart ||
	       (regs->orig_ax != -1UL && regs->ax == -ENOSYS);
}

void tiptoe_arch_sync(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	bool enters_scope = thread->causes & (TIPTOE_CAUSE_SCOPE | TIPTOE_CAUSE_TRIGGER);

	read_registers(arch, regs, &arch->workspace->after);
	take_state(thread, &arch->workspace->after);
	arch->may_restart = regs->orig_ax != -1UL && tiptoe_syscall_will_restart(regs->ax);
	if (arch->owes_state && (enters_scope || !may_yet_move(arch, regs)))
		add_state(thread);
}

static unsigned int length_of(const struct x86_prepared *prepared, u64 next_pc)
{
	u64 distance = next_pc - prepared->pc;

	return prepared->length				  ?:
		       distance - 1 < TIPTOE_X86_MAX_CODE ? distance :
							    TIPTOE_X86_MAX_CODE;
}

static __always_inline u64 *put_changes(struct tiptoe_instruction *instruction,
					const struct x86_registers *before,
					const struct x86_registers *after,
					const struct x86_prepared *prepared)
{
	const u64 *code = (const u64 *)prepared->code;
	u32 changed = BIT(TIPTOE_CODE_SLOT), changed_vectors = 0;
	u64 *value = instruction->values;

#pragma GCC unroll 18
	for (int i = 0; i < TIPTOE_X86_SLOTS; i++) {
		bool differs = i != TIPTOE_X86_IP && after->slots[i] != before->slots[i];

		*value = after->slots[i];
		value += differs;
		changed |= differs << i;
	}
	*value++ = code[0];
	if (instruction->code > sizeof(*code)) {
		*value++ = code[1];
		changed |= BIT(TIPTOE_CODE_SLOT + 1);
	}
	for (int i = 0;
	     prepared->descriptor.flags & TIPTOE_X86_CHANGES_VECTORS && i < TIPTOE_X86_VECTORS;
	     i++) {
		const u64 *old = before->vectors[i], *new = after->vectors[i];

		if (unlikely((old[0] ^ new[0]) | (old[1] ^ new[1]))) {
			changed_vectors |= BIT(i);
			*value++ = new[0];
			*value++ = new[1];
		}
	}
	instruction->changed_gprs = changed;
	instruction->changed_vectors = changed_vectors;
	return value;
}

static void tell_filter(struct tiptoe_thread *thread, const struct x86_prepared *prepared)
{
	static const u8 flows[TIPTOE_X86_FLOWS] = {
		[TIPTOE_X86_CALLS] = TIPTOE_FLOW_CALL,
		[TIPTOE_X86_RETURNS] = TIPTOE_FLOW_RETURN,
		[TIPTOE_X86_JUMPS_INDIRECTLY] = TIPTOE_FLOW_INDIRECT_JUMP,
		[TIPTOE_X86_JUMPS] = TIPTOE_FLOW_JUMP,
	};
	struct tiptoe_arch_thread *arch = &thread->arch;
	enum tiptoe_flow flow = flows[prepared->descriptor.flow];

	if (flow == TIPTOE_FLOW_CALL || flow == TIPTOE_FLOW_INDIRECT_JUMP) {
		bool loads = prepared->span_count &&
			     !(prepared->descriptor.operands->flags & TIPTOE_X86_WRITE);

		arch->branch_slots[1] = arch->branch_slots[0];
		arch->branch_slots[0] = loads ? prepared->spans->addr : 0;
	}
	arch->is_binding = flow == TIPTOE_FLOW_INDIRECT_JUMP && arch->copied_from &&
			   arch->branch_slots[0] == arch->copied_from + sizeof(u64);
	arch->copied_from =
		flow == TIPTOE_FLOW_OTHER && prepared->span_count == 2 ? prepared->spans->addr : 0;
	/* A trigger on a repeated instruction is hit once. */
	if (prepared->descriptor.flow != TIPTOE_X86_REPEATS || tiptoe_arch_pc(arch) != prepared->pc)
		tiptoe_filter_ran(thread, prepared->pc, flow);
}

/* Of an instruction that is only followed, keeps at most what it wrote. */
static void keep_writes(struct tiptoe_thread *thread, void *accesses, const struct x86_sink *sink)
{
	struct tiptoe_writes *writes = tiptoe_stream_cursor(thread->stream);
	void *end = tiptoe_copy_writes(writes->accesses, accesses, sink->cursor);

	if (tiptoe_thread_keeps_memory(thread))
		thread->stream->used += tiptoe_close_writes(writes, end) - (void *)writes;
	if (sink->is_incomplete)
		tiptoe_regions_lose_track(thread);
}

/*
 * @after has the vectors if the descriptor says that they change. Returns NULL for a thread that is only
 * followed, or was killed while it waited for room.
 */
static struct tiptoe_instruction *record(struct tiptoe_thread *thread,
					 const struct x86_prepared *prepared,
					 const struct x86_registers *after)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_instruction *instruction;
	struct x86_sink sink = { .is_incomplete =
					 prepared->descriptor.flags & TIPTOE_X86_UNDECODED };
	void *accesses;

	if (unlikely(arch->owes_state))
		add_state(thread);
	arch->may_restart = false;
	if (unlikely(tiptoe_stream_room(stream) < MAX_RECORD))
		return NULL;
	instruction = tiptoe_stream_cursor(stream);
	instruction->pc = prepared->pc;
	instruction->code = length_of(prepared, after->slots[TIPTOE_X86_IP]);
	sink.cursor = accesses = put_changes(instruction, &arch->regs, after, prepared);
	sink.end = (void *)instruction + MAX_RECORD;
	if (prepared->span_count) {
		pagefault_disable();
		tiptoe_operands_record(arch, prepared, after, &sink);
		pagefault_enable();
	}
	if (likely(tiptoe_thread_is_recording(thread))) {
		instruction->record = (struct tiptoe_record){
			.type = TIPTOE_RECORD_INSTRUCTION,
			.flags = nzcv_of(after) |
				 (sink.is_incomplete ? TIPTOE_INSTRUCTION_UNDECODED : 0),
			.size = sink.cursor - (void *)instruction,
		};
		stream->used += instruction->record.size;
		stream->instructions++;
	} else {
		tiptoe_filter_accessed(thread, accesses, sink.cursor);
		keep_writes(thread, accesses, &sink);
		instruction = NULL;
	}
	if (thread->filter.stacks.is_tracking && tiptoe_x86_sp_use(prepared->code))
		tiptoe_stacks_note_sp(&thread->filter.stacks, tiptoe_x86_sp_use(prepared->code),
				      arch->regs.slots[TIPTOE_X86_SP]);
#pragma GCC unroll 18
	for (int i = 0; i < TIPTOE_X86_SLOTS; i++)
		WRITE_ONCE(arch->regs.slots[i], after->slots[i]);
	if (prepared->descriptor.flags & TIPTOE_X86_CHANGES_VECTORS)
		memcpy(arch->regs.vectors, after->vectors, sizeof(after->vectors));
	if (tiptoe_thread_is_filtered(thread))
		tell_filter(thread, prepared);
	return instruction;
}

/* It changes no register that we record. */
static noinline void record_ss_load(struct tiptoe_thread *thread)
{
	struct tiptoe_workspace *workspace = thread->arch.workspace;

	workspace->after = thread->arch.regs;
	workspace->after.slots[TIPTOE_X86_IP] = workspace->next.pc;
	record(thread, &workspace->ss_load, &workspace->after);
	workspace->ss_loads = 0;
}

void tiptoe_arch_record(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct tiptoe_workspace *workspace = arch->workspace;
	const struct x86_prepared *next = &workspace->next;

	if (unlikely(workspace->ss_loads)) {
		record_ss_load(thread);
		if (regs->ip == next->pc && regs->cx == arch->regs.slots[TIPTOE_X86_CX])
			return;
	}
	tiptoe_read_slots(arch, regs, workspace->after.slots);
	if (next->descriptor.flags & TIPTOE_X86_CHANGES_VECTORS)
		tiptoe_read_xmm(workspace->after.vectors);
	record(thread, next, &workspace->after);
}

unsigned long tiptoe_arch_enter_syscall(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct x86_registers *before = &arch->workspace->after;
	struct x86_prepared *call = &arch->workspace->next;

	if (x86_is_syscall(call) && regs->ip == call->pc + call->length) {
		if (arch->workspace->ss_loads)
			record_ss_load(thread);
	} else {
		*(u64 *)call->code = in_ia32_syscall() ? 0x80cd : SYSCALL_CODE;
		call->pc = tiptoe_arch_syscall_pc(regs);
		tiptoe_classify(call);
	}
	/* A restart. The first try has left rcx and r11 as they are now. */
	if (call->pc != tiptoe_arch_pc(arch)) {
		thread->causes |= arch->may_restart ? TIPTOE_CAUSE_RESTART : 0;
		read_registers(arch, regs, before);
		before->slots[TIPTOE_X86_AX] = regs->orig_ax;
		before->slots[TIPTOE_X86_IP] = call->pc;
		take_state(thread, before);
	}
	/* It comes before the call's own record. */
	if (arch->owes_state)
		add_state(thread);
	call->descriptor = (struct tiptoe_x86_descriptor){ .flags = TIPTOE_X86_CHANGES_VECTORS };
	call->span_count = 0;
	return call->pc;
}

struct tiptoe_instruction *tiptoe_arch_record_syscall(struct tiptoe_thread *thread,
						      struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct tiptoe_workspace *workspace = arch->workspace;

	if (regs)
		read_registers(arch, regs, &workspace->after);
	else
		workspace->after = arch->regs;
	return record(thread, &workspace->next, &workspace->after);
}
