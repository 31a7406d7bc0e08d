// SPDX-License-Identifier: GPL-2.0-only
/* Prepares one instruction, and records it from the registers before and after. */
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <asm/pointer_auth.h>

#include "architecture.h"
#include "atomics.h"
#include "copies.h"
#include "fast/run_ahead.h"
#include "memory/regions.h"
#include "vectors.h"

#define SVC_CODE 0xd4000001
#define MAX_HOPELESS_STORES 1000
#define MAX_RECORD                                                                            \
	(sizeof(struct tiptoe_instruction) + TIPTOE_GPRS * sizeof(u64) +                      \
	 sizeof(struct a64_vectors) + A64_MAX_ACCESSES * (sizeof(struct tiptoe_access) + 8) + \
	 A64_MAX_ACCESS_BYTES)

static_assert(sizeof(struct a64_regs) == sizeof(struct user_pt_regs));
static_assert(MAX_RECORD + sizeof(struct tiptoe_syscall) + 2 * sizeof(struct tiptoe_state) +
		      SZ_512 <=
	      TIPTOE_INSTRUCTION_ROOM);

struct sve_pair {
	struct a64_sve before;
	struct a64_sve after;
	bool has_before;
};

struct tiptoe_workspace {
	struct a64_vectors vectors[2]; /* the current ones, and room to read the next */
	struct a64_sink sink;
	struct tiptoe_instruction *instruction; /* being written, up to @cursor */
	void *cursor;
	struct sve_pair *sve; /* allocated on first use */
	struct tiptoe_span stores;
};

static struct a64_regs *a64_regs_of(struct pt_regs *regs)
{
	return (struct a64_regs *)&regs->user_regs;
}

static u8 nzcv_of(const struct a64_regs *regs)
{
	return regs->pstate >> 28 & TIPTOE_INSTRUCTION_NZCV;
}

static struct a64_vectors *read_next_vectors(struct tiptoe_arch_thread *arch)
{
	struct a64_vectors *both = arch->workspace->vectors;
	struct a64_vectors *next = arch->vectors == both ? both + 1 : both;

	tiptoe_read_vectors(next);
	return next;
}

static void add_access(struct a64_sink *sink, bool write, u64 addr, u32 size, const void *value)
{
	struct tiptoe_workspace *workspace = container_of(sink, struct tiptoe_workspace, sink);
	struct tiptoe_access *access = workspace->cursor;
	size_t words = value ? DIV_ROUND_UP((size_t)size, 8) : 0;
	void *end = access->value + words;

	if (unlikely(end > (void *)workspace->instruction + MAX_RECORD)) {
		workspace->instruction->record.flags |= TIPTOE_INSTRUCTION_UNDECODED;
		return;
	}
	access->addr = addr;
	access->size = size;
	access->flags = (write ? TIPTOE_ACCESS_WRITE : 0) | (value ? 0 : TIPTOE_ACCESS_NO_VALUE);
	if (words) {
		access->value[words - 1] = 0;
		memcpy(access->value, value, size);
	}
	workspace->cursor = end;
}

int tiptoe_arch_init(struct tiptoe_arch_thread *arch)
{
	struct tiptoe_thread *thread = container_of(arch, struct tiptoe_thread, arch);

	if (thread->recording->config.flags & TIPTOE_RUN_AHEAD) {
		arch->interpreter = tiptoe_interpreter_create(thread);
		if (!arch->interpreter)
			return -ENOMEM;
	}
	arch->workspace = kzalloc(sizeof(*arch->workspace), GFP_KERNEL | __GFP_NOWARN);
	if (!arch->workspace)
		return -ENOMEM;
	arch->vectors = arch->workspace->vectors;
	arch->workspace->sink.access = add_access;
	arch->workspace->sink.zva_size = 4 << (read_sysreg(dczid_el0) & 15);
	arch->pac_mask = arch->workspace->sink.pac_mask = ptrauth_user_pac_mask();
	return 0;
}

void tiptoe_arch_destroy(struct tiptoe_arch_thread *arch)
{
	if (arch->workspace)
		kvfree(arch->workspace->sve);
	kfree(arch->workspace);
	tiptoe_interpreter_destroy(arch->interpreter);
}

/* Writes the record up to its accesses. Returns NULL only if the thread was killed while it waited. */
static struct tiptoe_instruction *begin_record(struct tiptoe_thread *thread,
					       const struct a64_state *after)
{
	struct tiptoe_instruction *instruction = tiptoe_stream_cursor(thread->stream);
	struct tiptoe_arch_thread *arch = &thread->arch;
	u32 changed_gprs = 0, changed_vectors = 0;
	u64 *value = instruction->values;

	if (unlikely(tiptoe_stream_room(thread->stream) < MAX_RECORD))
		return NULL;
	for (int i = 0; i < TIPTOE_GPRS; i++) {
		if (unlikely(after->regs->x[i] != arch->regs.x[i])) {
			changed_gprs |= 1U << i;
			*value++ = after->regs->x[i];
		}
	}
	for (int i = 0; after->vectors != arch->vectors && i < TIPTOE_VECTORS; i++) {
		const u64 *old = arch->vectors->v[i], *new = after->vectors->v[i];

		if (unlikely((old[0] ^ new[0]) | (old[1] ^ new[1]))) {
			changed_vectors |= 1U << i;
			*value++ = new[0];
			*value++ = new[1];
		}
	}
	instruction->record.type = TIPTOE_RECORD_INSTRUCTION;
	instruction->record.flags = nzcv_of(after->regs);
	instruction->code = arch->code;
	instruction->changed_gprs = changed_gprs;
	instruction->changed_vectors = changed_vectors;
	instruction->pc = arch->regs.pc;
	arch->workspace->instruction = instruction;
	arch->workspace->cursor = value;
	return instruction;
}

/* Of an instruction that is only followed, keeps at most what it wrote. Returns the record's end. */
static void *reduce_to_writes(struct tiptoe_thread *thread, struct tiptoe_instruction *instruction)
{
	void *from = instruction->values + hweight32(instruction->changed_gprs) +
		     2 * hweight32(instruction->changed_vectors);
	struct tiptoe_writes *writes = (void *)instruction;
	void *end;

	tiptoe_filter_accessed(thread, from, thread->arch.workspace->cursor);
	if (!tiptoe_thread_keeps_memory(thread))
		return writes;
	end = tiptoe_copy_writes(writes->accesses, from, thread->arch.workspace->cursor);
	return tiptoe_close_writes(writes, end);
}

static enum tiptoe_flow flow_of(const struct tiptoe_arch_thread *arch)
{
	u32 status = a64_bits(arch->code, 20, 16);

	if (arch->class & A64_STORE_EXCLUSIVE && (status == A64_ZR || !arch->regs.x[status]))
		return TIPTOE_FLOW_EXCLUSIVE_DONE;
	if (arch->class & A64_STORE_EXCLUSIVE)
		return TIPTOE_FLOW_EXCLUSIVE_FAILED;
	if (arch->class & A64_LOAD_EXCLUSIVE)
		return TIPTOE_FLOW_EXCLUSIVE_OPEN;
	return tiptoe_branch_flow(arch->code);
}

static void end_record(struct tiptoe_thread *thread, const struct a64_state *after)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct tiptoe_instruction *instruction = arch->workspace->instruction;
	bool undecoded = instruction->record.flags & TIPTOE_INSTRUCTION_UNDECODED;
	u32 changed = instruction->changed_gprs;
	u64 pc = arch->regs.pc;

	if (likely(tiptoe_thread_is_recording(thread))) {
		instruction->record.size = arch->workspace->cursor - (void *)instruction;
		thread->stream->used += instruction->record.size;
		thread->stream->instructions++;
	} else {
		thread->stream->used += reduce_to_writes(thread, instruction) - (void *)instruction;
		if (undecoded)
			tiptoe_regions_lose_track(thread);
	}
	if (thread->filter.stacks.is_tracking && tiptoe_a64_sp_use(arch->code))
		tiptoe_stacks_note_sp(&thread->filter.stacks, tiptoe_a64_sp_use(arch->code),
				      tiptoe_arch_sp(arch));
	for (; changed; changed &= changed - 1)
		arch->regs.x[__ffs(changed)] = after->regs->x[__ffs(changed)];
	arch->regs.pc = after->regs->pc;
	arch->regs.pstate = after->regs->pstate;
	arch->vectors = (struct a64_vectors *)after->vectors;
	if (tiptoe_thread_is_filtered(thread))
		tiptoe_filter_ran(thread, pc, flow_of(arch));
}

static bool add_decoded_accesses(struct tiptoe_arch_thread *arch, struct a64_state *after)
{
	struct a64_state before = { &arch->regs, arch->vectors };
	struct sve_pair *sve = arch->workspace->sve;

	if (arch->class & A64_SVE_MEMORY) {
		if (!sve || !sve->has_before || !tiptoe_read_sve(&sve->after, after->vectors))
			return false;
		sve->has_before = false;
		before.sve = &sve->before;
		after->sve = &sve->after;
	}
	if (arch->class & A64_LOAD_EXCLUSIVE)
		a64_load_exclusive(arch->code, before.regs, after->regs, &arch->monitor);
	return a64_accesses(arch->code, &before, after, &arch->workspace->sink);
}

/* Gives the accesses from @first on their values. */
static void add_copied_bytes(struct tiptoe_thread *thread, struct tiptoe_access *first)
{
	struct tiptoe_workspace *workspace = thread->arch.workspace;
	struct a64_sink *sink = &workspace->sink;
	u64 to;

	if (!tiptoe_copy_read_back(thread, first, workspace->cursor, sink->scratch))
		return;
	to = first[1].addr;
	workspace->cursor = first;
	add_access(sink, false, first->addr, first->size, sink->scratch);
	add_access(sink, true, to, first->size, sink->scratch);
}

static void widen_stores(struct a64_sink *sink, bool write, u64 addr, u32 size, const void *value)
{
	struct tiptoe_span *span = &container_of(sink, struct tiptoe_workspace, sink)->stores;

	if (!write)
		return;
	span->start = min_t(u64, span->start, untagged_addr(addr));
	span->end = max_t(u64, span->end, untagged_addr(addr) + size);
}

struct tiptoe_span tiptoe_arch_store_span(struct tiptoe_thread *thread)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct tiptoe_workspace *workspace = arch->workspace;
	struct a64_state before = { &arch->regs, arch->vectors };
	struct a64_state after = { a64_regs_of(current_pt_regs()), arch->vectors };

	if (!arch->has_code || !(arch->class & A64_MEMORY) ||
	    (arch->class & A64_SVE_MEMORY && !(workspace->sve && workspace->sve->has_before)))
		return (struct tiptoe_span){};
	if (arch->class & A64_SVE_MEMORY)
		before.sve = after.sve = &workspace->sve->before;
	workspace->stores = (struct tiptoe_span){ U64_MAX, 0 };
	workspace->sink.access = widen_stores;
	a64_accesses(arch->code, &before, &after, &workspace->sink);
	workspace->sink.access = add_access;
	return workspace->stores.end ? workspace->stores : (struct tiptoe_span){};
}

/* The hardware found code where we could not, such as in a page that userfaultfd supplies. */
static void fetch_late(struct tiptoe_arch_thread *arch)
{
	arch->has_code = pagefault_disabled() && !get_user(arch->code, (u32 __user *)arch->regs.pc);
	arch->class = arch->has_code ? a64_classify(arch->code) : A64_VECTORS;
}

void tiptoe_arch_record(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct a64_state after = { a64_regs_of(regs), arch->vectors };
	struct tiptoe_instruction *instruction;
	void *accesses;

	arch->steps_an_access = false;
	if (unlikely(!arch->has_code))
		fetch_late(arch);
	if (arch->class & A64_VECTORS)
		after.vectors = read_next_vectors(arch);
	instruction = begin_record(thread, &after);
	if (!instruction)
		return;
	accesses = arch->workspace->cursor;
	if (!arch->has_code || (arch->class & A64_MEMORY && !add_decoded_accesses(arch, &after)))
		instruction->record.flags |= TIPTOE_INSTRUCTION_UNDECODED;
	else if (unlikely(a64_is_copy_or_set(arch->code)))
		add_copied_bytes(thread, accesses);
	if (unlikely(tiptoe_arch_is_partly_done(arch, regs)))
		thread->causes |= TIPTOE_CAUSE_RESTART;
	if (arch->class & (A64_STORE_EXCLUSIVE | A64_CLEAR_EXCLUSIVE))
		arch->monitor.size = 0;
	end_record(thread, &after);
}

struct tiptoe_instruction *tiptoe_arch_record_syscall(struct tiptoe_thread *thread,
						      struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct a64_state after = { &arch->regs, arch->vectors };
	struct tiptoe_instruction *instruction;

	if (!arch->workspace)
		return NULL;
	if (regs)
		after = (struct a64_state){ a64_regs_of(regs), read_next_vectors(arch) };
	instruction = begin_record(thread, &after);
	if (instruction)
		end_record(thread, &after);
	return instruction;
}

static void sync_at(struct tiptoe_thread *thread, struct pt_regs *regs, unsigned long pc)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct a64_vectors *vectors = read_next_vectors(arch);
	const struct a64_regs *now = a64_regs_of(regs);
	bool was_interrupted = arch->steps_an_access;
	struct tiptoe_state *state;

	arch->steps_an_access = false;
	/* Crossing into the scope disturbs nothing, and may happen within an exclusive pair. */
	if (thread->causes & ~(TIPTOE_CAUSE_SCOPE | TIPTOE_CAUSE_TRIGGER) || pc != arch->regs.pc ||
	    nzcv_of(now) != nzcv_of(&arch->regs) || memcmp(now->x, arch->regs.x, sizeof(now->x)) ||
	    memcmp(vectors, arch->vectors, sizeof(*vectors))) {
		if (!thread->causes && was_interrupted && pc == arch->regs.pc)
			thread->causes = TIPTOE_CAUSE_RESTART;
		if (thread->causes != TIPTOE_CAUSE_RESTART)
			arch->unread.size = 0;
		arch->monitor.size = 0;
		thread->syscall.prepared = false;
	} else if (!thread->causes && !tiptoe_stream_state_due(thread->stream)) {
		return;
	}
	arch->regs = *now;
	arch->regs.pc = pc;
	arch->vectors = vectors;

	if (!tiptoe_thread_is_recording(thread)) {
		if (thread->causes & (TIPTOE_CAUSE_DEBUGGER | TIPTOE_CAUSE_DEBUGGER_STEPS))
			tiptoe_regions_lose_track(thread);
		thread->causes = 0;
		return;
	}
	state = tiptoe_stream_add(thread->stream, TIPTOE_RECORD_STATE, sizeof(*state));
	if (!state)
		return;
	state->record.flags = nzcv_of(now);
	state->causes = thread->causes;
	state->pc = pc;
	memcpy(state->gprs, now->x, sizeof(state->gprs));
	memcpy(state->vectors, vectors, sizeof(state->vectors));
	thread->causes = 0;
	thread->stream->chunks_since_state = 0;
}

void tiptoe_arch_sync(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	sync_at(thread, regs, regs->pc);
}

void tiptoe_arch_follow_jump(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	tiptoe_arch_arm(&thread->arch, regs);
}

unsigned long tiptoe_arch_enter_syscall(struct tiptoe_thread *thread, struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	unsigned long pc = tiptoe_arch_syscall_pc(regs);
	bool prepared = arch->class & A64_SYSCALL && arch->has_code;

	/* An unstepped call was replaced before it ran, and the thread went on unseen. */
	if (pc != arch->regs.pc && !thread->causes && current->ptrace)
		thread->causes = TIPTOE_CAUSE_DEBUGGER_STEPS;
	if (pc != arch->regs.pc && arch->workspace)
		sync_at(thread, regs, pc);
	if (!prepared)
		arch->code = SVC_CODE;
	arch->monitor.size = arch->hopeless_stores = 0;
	return pc;
}

/* A PLT stub leaves its slot's address in x16. For lazy binding, the first stub then pushes that. */
void tiptoe_arch_describe_call(const struct tiptoe_arch_thread *arch, struct tiptoe_leave *leave)
{
	struct tiptoe_frame frame = tiptoe_arch_frame(arch);

	memcpy(leave->args, arch->regs.x, sizeof(leave->args));
	leave->return_addr = frame.return_addr;
	leave->sp = frame.sp;
	leave->slots[0] = arch->regs.x[16];
	pagefault_disable();
	if (get_user(leave->slots[1], (u64 __user *)u64_to_user_ptr(frame.sp)))
		leave->slots[1] = 0;
	pagefault_enable();
}

/* The trap after its load has cleared the monitor, so the target would try for ever. */
static void count_hopeless_store(struct tiptoe_thread *thread, unsigned int *pending)
{
	if (++thread->arch.hopeless_stores < MAX_HOPELESS_STORES)
		return;
	tiptoe_recording_stop(thread->recording, TIPTOE_STOP_EXCLUSIVE);
	*pending = TIPTOE_WORK_RETURN;
}

static enum tiptoe_prepared emulate(struct tiptoe_thread *thread, struct pt_regs *regs,
				    unsigned int *pending)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct a64_state after = { a64_regs_of(regs), arch->vectors };
	struct a64_sink *sink = &arch->workspace->sink;
	struct tiptoe_atomic_store store;
	enum tiptoe_atomic_outcome outcome;
	unsigned long flags;

	/* After an indirect branch, whether the instruction may run at all is for BTI to say. */
	if (regs->pstate & PSR_BTYPE_MASK &&
	    tiptoe_maps_fetched_from(&thread->maps)->vm_flags & VM_ARM64_BTI)
		return TIPTOE_PREPARED;
	/* An rseq abort may be due, and this store may be the commit. An IPI can make one due. */
	local_irq_save(flags);
	if (test_thread_flag(TIF_NOTIFY_RESUME)) {
		*pending = TIPTOE_WORK_RETURN;
		outcome = TIPTOE_ATOMIC_FOR_HARDWARE;
	} else {
		outcome = tiptoe_atomic_emulate(thread, a64_regs_of(regs), &store);
	}
	local_irq_restore(flags);
	if (outcome == TIPTOE_ATOMIC_FAULTED)
		*pending = TIPTOE_WORK_ARCH;
	else if (outcome != TIPTOE_ATOMIC_FOR_HARDWARE)
		arch->hopeless_stores = 0;
	else if (!*pending && arch->class & A64_STORE_EXCLUSIVE && arch->monitor.size)
		count_hopeless_store(thread, pending);
	if (outcome == TIPTOE_ATOMIC_FAULTED || outcome == TIPTOE_ATOMIC_FOR_HARDWARE)
		return TIPTOE_PREPARED;

	regs->pc += 4;
	regs->pstate &= ~PSR_BTYPE_MASK;
	begin_record(thread, &after);
	if (arch->interpreter)
		arch->workspace->instruction->record.flags |= TIPTOE_INSTRUCTION_INTERPRETED;
	if (arch->class & A64_BLIND_ATOMIC)
		add_access(sink, false, store.operands.addr, store.operands.size, store.old);
	if (outcome == TIPTOE_ATOMIC_STORED)
		add_access(sink, true, store.operands.addr, store.operands.size, store.new);
	end_record(thread, &after);
	return TIPTOE_EMULATED;
}

/*
 * A stepped call that seccomp refuses would end in a stop that its debugger never asked for: the
 * kernel decides on that before any tracepoint. The call's probes catch the thread without a trap.
 */
static void leave_unstepped(struct tiptoe_arch_thread *arch, struct pt_regs *regs)
{
	tiptoe_arch_disarm(arch, regs);
}

/* With pseudo-NMIs, a debug exception keeps PSTATE.I set, whatever local_irq_enable() does. */
static bool has_interrupts_masked(void)
{
	return IS_ENABLED(CONFIG_ARM64_PSEUDO_NMI) && read_sysreg(daif) & PSR_I_BIT;
}

enum tiptoe_prepared tiptoe_arch_prepare(struct tiptoe_thread *thread, struct pt_regs *regs,
					 unsigned int *pending)
{
	struct tiptoe_arch_thread *arch = &thread->arch;
	enum tiptoe_fetch fetch = tiptoe_maps_fetch(&thread->maps, regs->pc, &arch->code);
	struct sve_pair *sve = arch->workspace->sve;

	if (unlikely(arch->unread.size)) {
		tiptoe_copy_add_piece(thread);
		return TIPTOE_EMULATED;
	}
	if (arch->interpreter && fetch == TIPTOE_FETCHED) {
		enum tiptoe_ran run = tiptoe_run_ahead(thread, regs);

		if (run != TIPTOE_RAN_NOTHING) {
			arch->class = 0;
			arch->fault_is_final = false;
		}
		if (run == TIPTOE_RAN_SOME && has_interrupts_masked()) {
			*pending = TIPTOE_WORK_RETURN;
			return TIPTOE_PREPARED;
		}
		if (run == TIPTOE_RAN_SOME)
			return TIPTOE_EMULATED;
		if (run == TIPTOE_RAN_UP_TO_HARDWARE)
			fetch = tiptoe_maps_fetch(&thread->maps, regs->pc, &arch->code);
	}
	arch->has_code = fetch == TIPTOE_FETCHED;
	arch->class = arch->has_code ? a64_classify(arch->code) : 0;
	*pending = fetch == TIPTOE_FETCH_NEEDS_WORK ? TIPTOE_WORK_CODE : 0;

	if (unlikely(tiptoe_arch_met_uprobe(arch)))
		*pending = TIPTOE_WORK_RETURN;
	else if (unlikely(arch->class & A64_SYSCALL) && !thread->syscall.prepared)
		*pending = TIPTOE_WORK_SYSCALL;
	else if (unlikely(arch->class & A64_SYSCALL) && current->ptrace)
		leave_unstepped(arch, regs);
	else if (unlikely(arch->class & A64_LOAD_EXCLUSIVE))
		tiptoe_atomic_before_load(thread, a64_regs_of(regs)->x[a64_rn(arch->code)]);
	else if (unlikely(arch->class & (A64_STORE_EXCLUSIVE | A64_BLIND_ATOMIC)))
		return emulate(thread, regs, pending);
	else if (unlikely(arch->class & A64_SVE_MEMORY) && sve)
		sve->has_before = tiptoe_read_sve(&sve->before, arch->vectors);
	else if (unlikely(arch->class & A64_SVE_MEMORY))
		*pending = TIPTOE_WORK_ARCH;
	arch->steps_an_access = !*pending && arch->class & A64_MEMORY;
	return TIPTOE_PREPARED;
}

int tiptoe_arch_work(struct tiptoe_thread *thread)
{
	struct tiptoe_workspace *workspace = thread->arch.workspace;

	if (!(thread->arch.class & A64_SVE_MEMORY)) {
		tiptoe_atomic_fault_in(&thread->arch);
		return 0;
	}
	workspace->sve = kvzalloc(sizeof(*workspace->sve), GFP_KERNEL | __GFP_NOWARN);
	return workspace->sve ? 0 : -ENOMEM;
}
