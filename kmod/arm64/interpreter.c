// SPDX-License-Identifier: GPL-2.0-only
#include "thread.h"

#include <asm/fpsimd.h>
#include <asm/pointer_auth.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "atomics.h"
#include "copies.h"
#include "interpreter.h"
#include "isa/a64/a64_log.h"
#include "unexported.h"
#include "value_cache.h"
#include "vectors.h"

#define FPCR sys_reg(3, 3, 4, 4, 0)
#define FPSR sys_reg(3, 3, 4, 4, 1)
#define SYNCHRONOUS_TAG_CHECKS BIT_ULL(SCTLR_EL1_TCF0_SHIFT)
#define TOP_OF_STACK SZ_128K /* exec maps this much of it, privately */
#define NZCV_SHIFT 28
#define NZCV_MASK (PSR_N_BIT | PSR_Z_BIT | PSR_C_BIT | PSR_V_BIT)

static struct tiptoe_interpreter *interpreter_of(struct a64_cpu *cpu)
{
	return container_of(cpu, struct tiptoe_interpreter, cpu);
}

static bool is_ordinary(struct a64_cpu *cpu, u64 addr)
{
	if (addr >= TASK_SIZE_MAX)
		return false;
	asm volatile("at s1e0r, %0" : : "r"(addr));
	isb();
	return tiptoe_is_ordinary_memory(read_sysreg_par());
}

static int compare_and_swap(struct a64_cpu *cpu, u64 addr, u32 size, u64 old[2], const u64 new[2])
{
	int stored = tiptoe_user_cmpxchg(addr, size, old, new);

	uaccess_ttbr0_enable();
	return stored;
}

static void before_exclusive(struct a64_cpu *cpu, u64 addr)
{
	tiptoe_atomic_before_load(interpreter_of(cpu)->thread, addr);
}

/* The target's key B is in the CPU. Its key A is not, if the kernel signs with one of its own. */
static bool sign(struct a64_cpu *cpu, bool key_b, u64 *pointer, u64 modifier)
{
#ifdef CONFIG_ARM64_PTR_AUTH
	const struct ptrauth_key *key = &current->thread.keys_user.apia;
	const u64 address = a64_signature_address(key_b, *pointer, modifier);
	u64 low, high;

	if (!(tiptoe_user_sctlr() & (key_b ? SCTLR_ELx_ENIB : SCTLR_ELx_ENIA)))
		return false;
	/*
	 * One block, so that no function can return while the wrong key is in. It fills x16 and x17
	 * itself: register variables would not survive the calls that KASAN adds.
	 */
	/* clang-format off */
	asm volatile("	mov x16, %[modifier]\n"
		     "	mov x17, %[pointer]\n"
		     "	cbz %w[key_b], 1f\n"
		     "	hint #10\n" /* pacib1716 */
		     "	b 2f\n"
		     "1:\n"
		     __mrs_s("%[low]", SYS_APIAKEYLO_EL1)
		     __mrs_s("%[high]", SYS_APIAKEYHI_EL1)
		     __msr_s(SYS_APIAKEYLO_EL1, "%[user_low]")
		     __msr_s(SYS_APIAKEYHI_EL1, "%[user_high]")
		     "	isb\n"
		     "	hint #8\n" /* pacia1716 */
		     __msr_s(SYS_APIAKEYLO_EL1, "%[low]")
		     __msr_s(SYS_APIAKEYHI_EL1, "%[high]")
		     "	isb\n"
		     "2:	mov %[pointer], x17\n"
		     : [pointer] "+r"(*pointer), [low] "=&r"(low), [high] "=&r"(high)
		     : [modifier] "r"(modifier), [key_b] "r"((u32)key_b), [user_low] "r"(key->lo),
		       [user_high] "r"(key->hi)
		     : "x16", "x17");
	/* clang-format on */
	*a64_add_access(cpu, false, address, sizeof(*pointer)) = *pointer;
	return true;
#else
	return false;
#endif
}

/* Without TIF_SVE the instruction must trap, so that the kernel gives the thread its registers. */
static struct a64_sve *fetch_sve(struct a64_cpu *cpu)
{
	struct a64_sve *sve = interpreter_of(cpu)->sve;

	if (!sve || !test_thread_flag(TIF_SVE) || !tiptoe_read_sve(sve, cpu->vectors))
		return NULL;
	return !cpu->cache || a64_log_sve(cpu, sve) ? sve : NULL;
}

static void set_window(struct a64_cpu *cpu, struct tiptoe_thread *thread)
{
	const struct tiptoe_code_range *range = tiptoe_maps_fetched_from(&thread->maps);
	const bool is_filtered = tiptoe_thread_is_filtered(thread);

	cpu->guarded = range->vm_flags & VM_ARM64_BTI;
	cpu->window_start = is_filtered ? thread->filter.window.start : range->start;
	cpu->window_end = is_filtered ? thread->filter.window.end : range->start + range->size;
}

static bool move_window(struct a64_cpu *cpu)
{
	struct tiptoe_thread *thread = interpreter_of(cpu)->thread;

	if (!tiptoe_maps_range_at(&thread->maps, cpu->regs.pc) ||
	    (tiptoe_thread_is_filtered(thread) && !tiptoe_filter_move_window(thread, cpu->regs.pc)))
		return false;
	set_window(cpu, thread);
	return true;
}

static void before_sp_use(struct a64_cpu *cpu, unsigned int use)
{
	struct tiptoe_stacks *stacks = &interpreter_of(cpu)->thread->filter.stacks;

	tiptoe_stacks_note_sp(stacks, use, cpu->regs.x[A64_ZR]);
	cpu->usual_sp_size = stacks->quick_size;
}

static bool ends_run(struct a64_cpu *cpu, u32 code)
{
	struct tiptoe_stacks *stacks = &interpreter_of(cpu)->thread->filter.stacks;
	const bool cares =
		a64_branch_class(code) >= A64_BL && tiptoe_stacks_care(stacks, cpu->regs.x[A64_ZR]);

	cpu->usual_sp_size = stacks->quick_size;
	return cares;
}

static u64 read_features(void)
{
#define FEATURE(name) (tiptoe_cpu_have_feature(KERNEL_HWCAP_##name) ? A64_HAS_##name : 0)
	return FEATURE(FP) | FEATURE(ASIMD) | FEATURE(AES) | FEATURE(PMULL) | FEATURE(SHA1) |
	       FEATURE(SHA2) | FEATURE(CRC32) | FEATURE(ATOMICS) | FEATURE(LRCPC) | FEATURE(SHA3) |
	       FEATURE(SHA512) | FEATURE(SVE) | FEATURE(USCAT) | FEATURE(ILRCPC) | FEATURE(PACA) |
	       FEATURE(BTI) | (tiptoe_has_short_mops() ? A64_HAS_SHORT_MOPS : 0);
#undef FEATURE
}

/* Threads that take turns share one, as their runs are then in one order. */
static void find_cache(struct tiptoe_interpreter *interpreter)
{
	struct tiptoe_address_space *space = interpreter->thread->stream->space;
	struct tiptoe_value_cache *cache;

	interpreter->owns_cache =
		tiptoe_recording_has(interpreter->thread->recording, TIPTOE_PARALLEL);
	/* Pairs with the cmpxchg() below. */
	interpreter->cache = smp_load_acquire(&space->cache);
	if (interpreter->cache)
		return;
	cache = tiptoe_space_allocate_cache(sizeof(*cache));
	interpreter->cache = interpreter->owns_cache		 ? cache :
			     cmpxchg(&space->cache, NULL, cache) ?:
								   cache;
	if (interpreter->cache != cache)
		tiptoe_space_free_cache(cache);
}

struct tiptoe_interpreter *tiptoe_interpreter_create(struct tiptoe_thread *thread)
{
	static const struct a64_machine machine = { is_ordinary, compare_and_swap, before_exclusive,
						    sign,	 move_window,	   before_sp_use,
						    ends_run };
	struct tiptoe_interpreter *interpreter = kvzalloc(
		sizeof(*interpreter) + (system_supports_sve() ? sizeof(struct a64_sve) : 0),
		GFP_KERNEL | __GFP_NOWARN);

	if (!interpreter)
		return NULL;
	interpreter->thread = thread;
	interpreter->sve = system_supports_sve() ? (void *)(interpreter + 1) : NULL;
	interpreter->cpu.machine = &machine;
	interpreter->cpu.fetch_sve = fetch_sve;
	interpreter->cpu.monitor = &thread->arch.monitor;
	interpreter->cpu.features = read_features();
	interpreter->cpu.dczid = read_sysreg(dczid_el0);
	interpreter->cpu.pac_mask = ptrauth_user_pac_mask();
	find_cache(interpreter);
	return interpreter;
}

void tiptoe_interpreter_destroy(struct tiptoe_interpreter *interpreter)
{
	if (interpreter && interpreter->owns_cache)
		tiptoe_space_free_cache(interpreter->cache);
	kvfree(interpreter);
}

static u64 tag_check_mode(void)
{
	return system_supports_mte() ? tiptoe_user_sctlr() & SCTLR_EL1_TCF0_MASK : 0;
}

static bool has_unmodelled_state(void)
{
#ifdef CONFIG_ARM64_GCS
	if (current->thread.gcs_el0_mode)
		return true;
#endif
#ifdef CONFIG_ARM64_POE
	/* A protection key can forbid running code that it lets us read. */
	if (system_supports_poe() && read_sysreg_s(SYS_POR_EL0) != POR_EL0_INIT)
		return true;
#endif
	/* Any breakpoint or watchpoint on this CPU sets MDE, whether from ptrace or from perf. */
	return read_sysreg(mdscr_el1) & MDSCR_EL1_MDE || !system_supports_fpsimd() ||
	       tag_check_mode() > SYNCHRONOUS_TAG_CHECKS || tiptoe_is_streaming(true);
}

bool tiptoe_interpreter_enter(struct tiptoe_interpreter *interpreter, const struct pt_regs *regs)
{
	struct tiptoe_thread *thread = interpreter->thread;
	struct a64_cpu *cpu = &interpreter->cpu;

	/* That covers signals, rescheduling, rseq aborts, and vector registers that are not live. */
	if (read_thread_flags() & EXIT_TO_USER_MODE_WORK || has_unmodelled_state())
		return false;
	if (unlikely(cpu->code_generation != thread->maps.generation)) {
		cpu->code_generation = thread->maps.generation;
		memset(cpu->known_pages, 0, sizeof(cpu->known_pages));
	}
	memcpy(&cpu->regs, &regs->user_regs, sizeof(cpu->regs));
	cpu->code_changes = &thread->maps.changes->counter;
	set_window(cpu, thread);
	cpu->tracks_sp = thread->filter.stacks.is_tracking;
	cpu->usual_sp = thread->filter.stacks.low;
	cpu->usual_sp_size =
		tiptoe_thread_is_filtered(thread) ? thread->filter.stacks.quick_size : U64_MAX;
	cpu->vectors = thread->arch.vectors;
	cpu->nzcv = (regs->pstate & NZCV_MASK) >> NZCV_SHIFT;
	cpu->btype = (regs->pstate & PSR_BTYPE_MASK) >> PSR_BTYPE_SHIFT;
	cpu->fpcr = read_sysreg_s(FPCR);
	cpu->fpsr = read_sysreg_s(FPSR);
	cpu->tpidr = read_sysreg(tpidr_el0);
	cpu->written_v = cpu->written_z = cpu->written_p = 0;
	cpu->vl = interpreter->sve ? thread_get_sve_vl(&current->thread) : 0;
	cpu->sve = NULL;
	cpu->store_span = tag_check_mode() ? MTE_GRANULE_SIZE : A64_PAGE;
	/* Only a process that has no other thread can make one, and not during a run. */
	cpu->unshared_size = atomic_read(&current->mm->mm_users) == 1 ? TOP_OF_STACK : 0;
	cpu->unshared_start = current->mm->start_stack - TOP_OF_STACK;
	uaccess_ttbr0_enable();
	return true;
}

void tiptoe_interpreter_leave(struct tiptoe_interpreter *interpreter, struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &interpreter->thread->arch;
	struct a64_cpu *cpu = &interpreter->cpu;

	uaccess_ttbr0_disable();
	cpu->regs.pstate = (regs->pstate & ~(NZCV_MASK | PSR_BTYPE_MASK)) |
			   (u64)cpu->nzcv << NZCV_SHIFT | cpu->btype << PSR_BTYPE_SHIFT;
	memcpy(&regs->user_regs, &cpu->regs, sizeof(cpu->regs));
	arch->regs = cpu->regs;
	if (cpu->fpsr != read_sysreg_s(FPSR))
		write_sysreg_s(cpu->fpsr, FPSR);
	if (cpu->tpidr != read_sysreg(tpidr_el0))
		write_sysreg(cpu->tpidr, tpidr_el0);
	if (cpu->written_z | cpu->written_p)
		tiptoe_write_sve(cpu->sve, cpu->written_z & ~cpu->written_v, cpu->written_p);
	if (cpu->written_v)
		tiptoe_write_vectors(cpu->vectors, cpu->written_v);
}
