// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched.h>
#include <asm/debugreg.h>
#include <asm/prctl.h>
#include <asm/special_insns.h>

#include "fast/interpreter.h"
#include "prepared.h"
#include "processor.h"
#include "trap_flag.h"
#include "x86_peek.h"
#include "xstate.h"

#define INSTRUCTIONS_PER_FLUSH (64 * X64_LONGEST_RUN)
#define SCRATCH_VECTOR 15 /* see x86_user_access.h */

static_assert((int)X64_FLAGS == TIPTOE_X86_FLAGS && (int)X64_ZERO == TIPTOE_X86_NONE);
static_assert(sizeof(struct tiptoe_run) + sizeof(struct x86_registers) + 2 * X64_MISS_ROOM <=
	      TIPTOE_FULL_ROOM - TIPTOE_INSTRUCTION_ROOM);
static_assert(sizeof(struct x64_model) == sizeof_field(struct tiptoe_run_context, x64.model));

static struct tiptoe_interpreter *interpreter_of(struct x64_cpu *cpu)
{
	return container_of(cpu, struct tiptoe_interpreter, arch.cpu);
}

static bool is_ordinary(struct x64_cpu *cpu, u64 addr)
{
	return tiptoe_is_ordinary(addr);
}

static void fetch_uppers(struct x64_cpu *cpu)
{
	u64(*uppers)[2] = interpreter_of(cpu)->arch.uppers;

	tiptoe_read_uppers(uppers);
	if (cpu->cache)
		x64_log_uppers(cpu, uppers);
	else
		cpu->uppers = uppers;
}

static void set_window(struct x64_cpu *cpu, struct tiptoe_thread *thread)
{
	const struct tiptoe_code_range *range = tiptoe_maps_fetched_from(&thread->maps);
	const struct tiptoe_span window = tiptoe_window_of(thread);

	x64_set_window(cpu, window.start, window.end,
		       min_t(u64, range->start + range->size, BIT_ULL(X64_ADDRESS_BITS)));
}

static bool move_window(struct x64_cpu *cpu)
{
	struct tiptoe_thread *thread = interpreter_of(cpu)->thread;

	if (!tiptoe_move_window(thread, cpu->regs[X64_IP]))
		return false;
	set_window(cpu, thread);
	return true;
}

static void used_sp(struct x64_cpu *cpu, unsigned int use, u64 sp)
{
	struct tiptoe_stacks *stacks = &interpreter_of(cpu)->thread->filter.stacks;

	tiptoe_stacks_note_sp(stacks, use, sp);
	cpu->usual_sp_size = stacks->quick_size;
}

static bool ends_run(struct x64_cpu *cpu)
{
	struct tiptoe_stacks *stacks = &interpreter_of(cpu)->thread->filter.stacks;
	const bool cares = tiptoe_stacks_care(stacks, cpu->regs[X64_SP]);

	cpu->usual_sp_size = stacks->quick_size;
	return cares;
}

void tiptoe_interpreter_init(struct tiptoe_interpreter *interpreter)
{
	static const struct x64_machine machine = { is_ordinary, fetch_uppers, move_window, used_sp,
						    ends_run };
	struct x64_cpu *cpu = &interpreter->arch.cpu;

	cpu->machine = &machine;
	cpu->features = tiptoe_x86_features;
	cpu->model = tiptoe_x86_model;
	cpu->xmm = interpreter->arch.xmm;
	interpreter->arch.next_flush = INSTRUCTIONS_PER_FLUSH;
	/* Threads that are only followed take no turns, so each has its own decoded code. */
	if (tiptoe_thread_is_filtered(interpreter->thread))
		interpreter->extra = cpu->followed_code =
			tiptoe_space_allocate_cache(sizeof(*cpu->followed_code), false);
}

bool tiptoe_interpreter_takes(const struct tiptoe_interpreter *interpreter)
{
	return interpreter->thread->arch.workspace->next.op.kind &&
	       (interpreter->extra || tiptoe_thread_is_recording(interpreter->thread));
}

static bool has_unmodelled_state(const struct tiptoe_thread *thread, struct pt_regs *regs)
{
	const struct tiptoe_arch_thread *arch = &thread->arch;

#ifdef CONFIG_X86_USER_SHADOW_STACK
	if (current->thread.features & ARCH_SHSTK_SHSTK)
		return true;
#endif
	return tiptoe_visible_flags(arch, regs) & (X86_EFLAGS_TF | X86_EFLAGS_AC) ||
	       !user_64bit_mode(regs) || hw_breakpoint_active() || arch->pushed_flags ||
	       arch->owes_state || arch->may_restart;
}

/*
 * For a whole run, as stac and clac around each access would cost more than its instruction. Nothing
 * can schedule meanwhile, and exceptions clear the flag, which is what objtool's rule for stac is for.
 * The callbacks above must not use the kernel's own user accesses, which end with clac.
 */
static void allow_user_access(bool allows)
{
	if (cpu_feature_enabled(X86_FEATURE_SMAP))
		asm volatile("push %[flags]; popf"
			     : ASM_CALL_CONSTRAINT
			     : [flags] "r"((native_save_fl() & ~X86_EFLAGS_AC) |
					   (allows ? X86_EFLAGS_AC : 0))
			     : "cc", "memory");
}

bool tiptoe_interpreter_enter(struct tiptoe_interpreter *interpreter, struct pt_regs *regs)
{
	struct tiptoe_thread *thread = interpreter->thread;
	struct tiptoe_arch_thread *arch = &thread->arch;
	struct tiptoe_stacks *stacks = &thread->filter.stacks;
	struct x64_cpu *cpu = &interpreter->arch.cpu;

	/* The loop looks for changed mappings only at branches. */
	if (has_unmodelled_state(thread, regs) ||
	    atomic_read(thread->maps.changes) != thread->maps.generation)
		return false;
	if (unlikely(cpu->code_generation != thread->maps.generation)) {
		cpu->code_generation = thread->maps.generation;
		memset64(cpu->known_pages, 0, X64_KNOWN_PAGES);
	}
	/* The emulator's TLB grows only when it is flushed, and a run needs far more than a system call. */
	if (unlikely(tiptoe_is_under_qemu) &&
	    interpreter->instructions >= interpreter->arch.next_flush) {
		interpreter->arch.next_flush = interpreter->instructions + INSTRUCTIONS_PER_FLUSH;
		write_cr3(__read_cr3());
	}
	/* From the hardware: what has been recorded depends on the daemon's descriptors. */
	tiptoe_read_slots(arch, regs, cpu->regs);
	tiptoe_read_xmm(cpu->xmm);
	x64_set_rflags(cpu, cpu->regs[X64_FLAGS]);
	cpu->regs[X64_FS_BASE] = tiptoe_arch_thread_pointer();
	cpu->mxcsr = interpreter->arch.mxcsr = tiptoe_read_mxcsr();
	cpu->uppers = NULL;
	cpu->written_xmm = cpu->written_ymm = 0;
	cpu->has_zeroed_uppers = cpu->has_moved_pair = false;
	cpu->code_changes = &thread->maps.changes->counter;
	set_window(cpu, thread);
	cpu->tracks_sp = stacks->is_tracking;
	cpu->usual_sp = stacks->low;
	cpu->usual_sp_size = tiptoe_thread_is_filtered(thread) ? stacks->quick_size : U64_MAX;
	memcpy(cpu->branch_slots, arch->branch_slots, sizeof(cpu->branch_slots));
	cpu->pushed_from = arch->copied_from;
	cpu->pushed_before = regs->ip;
	allow_user_access(true);
	return true;
}

static void *add_registers(struct tiptoe_run *record, const struct x64_cpu *cpu, const u64 *before,
			   u64 *value)
{
	u32 gprs = 0;

	/* Without a branch: each is stored, and kept if it has changed. */
	for (int i = 0; i < TIPTOE_X86_SLOTS; i++) {
		const u32 has_changed = i != X64_IP && cpu->regs[i] != before[i];

		*value = cpu->regs[i];
		value += has_changed;
		gprs |= has_changed << i;
	}
	record->changed_gprs = gprs;
	record->changed_vectors = cpu->written_xmm;
	for (u32 vectors = cpu->written_xmm; vectors; vectors &= vectors - 1) {
		*value++ = cpu->xmm[__ffs(vectors)][0];
		*value++ = cpu->xmm[__ffs(vectors)][1];
	}
	return value;
}

bool tiptoe_interpreter_log(struct tiptoe_interpreter *interpreter, struct x64_cache *cache,
			    struct isa_run *run, struct tiptoe_run *record)
{
	struct x64_cpu *cpu = &interpreter->arch.cpu;
	const u32 limit = run->left;

	record->pc = cpu->regs[X64_IP];
	record->context.features = cpu->features;
	memcpy(record->context.x64.model, &cpu->model, sizeof(cpu->model));
	record->context.x64.fs_base = cpu->regs[X64_FS_BASE];
	record->context.x64.mxcsr = cpu->mxcsr;
	cpu->cache = cache;
	x64_run_logging(cpu, run);
	if (run->left == limit) {
		x64_log_take_back(cpu);
		return false;
	}
	cpu->regs[X64_FLAGS] = x64_rflags(cpu);
	record->end_pc = cpu->regs[X64_IP];
	record->record.flags = x64_nzcv_of(cpu->regs[X64_FLAGS]);
	record->record.size =
		add_registers(record, cpu, interpreter->thread->arch.regs.slots, run->cursor) -
		(void *)record;
	return true;
}

void tiptoe_interpreter_follow(struct tiptoe_interpreter *interpreter, struct isa_run *run)
{
	interpreter->arch.cpu.cache = NULL;
	x64_run_following(&interpreter->arch.cpu, run);
}

static void write_registers(struct pt_regs *regs, const u64 *slots)
{
	const u64 *numbered = slots + X64_R8 - 8;

	regs->ax = slots[X64_AX];
	regs->bx = slots[X64_BX];
	regs->cx = slots[X64_CX];
	regs->dx = slots[X64_DX];
	regs->si = slots[X64_SI];
	regs->di = slots[X64_DI];
	regs->r8 = numbered[8];
	regs->r9 = numbered[9];
	regs->r10 = numbered[10];
	regs->r11 = numbered[11];
	regs->r12 = numbered[12];
	regs->r13 = numbered[13];
	regs->r14 = numbered[14];
	regs->r15 = numbered[15];
	regs->bp = slots[X64_BP];
	regs->sp = slots[X64_SP];
	/* The resume flag was for the instruction that was at pc. */
	if (regs->ip != slots[X64_IP])
		regs->flags &= ~X86_EFLAGS_RF;
	regs->ip = slots[X64_IP];
	regs->flags ^= (regs->flags ^ slots[X64_FLAGS]) & (X64_STATUS | X64_DF);
}

void tiptoe_interpreter_leave(struct tiptoe_interpreter *interpreter, struct pt_regs *regs)
{
	struct x86_registers *recorded = &interpreter->thread->arch.regs;
	struct x64_cpu *cpu = &interpreter->arch.cpu;
	const u32 changed = cpu->written_xmm | cpu->has_moved_pair << SCRATCH_VECTOR;

	allow_user_access(false);
	cpu->regs[X64_FLAGS] = x64_rflags(cpu);
	write_registers(regs, cpu->regs);
	tiptoe_read_slots(&interpreter->thread->arch, regs, recorded->slots);
	if (cpu->mxcsr != interpreter->arch.mxcsr)
		tiptoe_write_mxcsr(cpu->mxcsr);
	if (cpu->has_zeroed_uppers)
		tiptoe_zero_uppers();
	if (changed)
		tiptoe_write_vectors(cpu->xmm, changed & ~cpu->written_ymm, cpu->uppers,
				     cpu->written_ymm);
	for (u32 left = cpu->written_xmm; left; left &= left - 1)
		memcpy(recorded->vectors[__ffs(left)], cpu->xmm[__ffs(left)], sizeof(*cpu->xmm));
}

/* As tell_filter() in x86_record.c, after a step. */
void tiptoe_interpreter_tell_filter(struct tiptoe_interpreter *interpreter,
				    const struct isa_run *run)
{
	static const u8 flows[X64_KINDS] = {
		[X64_JUMP] = TIPTOE_FLOW_JUMP,	   [X64_JUMP_INDIRECT] = TIPTOE_FLOW_INDIRECT_JUMP,
		[X64_CALL] = TIPTOE_FLOW_CALL,	   [X64_CALL_INDIRECT] = TIPTOE_FLOW_CALL,
		[X64_RETURN] = TIPTOE_FLOW_RETURN,
	};
	struct tiptoe_arch_thread *arch = &interpreter->thread->arch;
	const struct x64_cpu *cpu = &interpreter->arch.cpu;

	memcpy(arch->branch_slots, cpu->branch_slots, sizeof(arch->branch_slots));
	arch->is_binding = run->last_code == X64_JUMP_INDIRECT && cpu->pushed_from &&
			   cpu->pushed_before == run->last_pc &&
			   cpu->branch_slots[0] == cpu->pushed_from + sizeof(u64);
	arch->copied_from = cpu->pushed_before == cpu->regs[X64_IP] ? cpu->pushed_from : 0;
	if (run->last_code != X64_STRING || cpu->regs[X64_IP] != run->last_pc)
		tiptoe_filter_ran(interpreter->thread, run->last_pc, flows[run->last_code]);
}
