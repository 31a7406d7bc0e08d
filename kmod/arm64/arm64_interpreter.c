// SPDX-License-Identifier: GPL-2.0-only
#include <asm/fpsimd.h>
#include <asm/pointer_auth.h>
#include <linux/uaccess.h>

#include "atomics.h"
#include "copies.h"
#include "fast/interpreter.h"
#include "isa/a64/a64_loop.h"
#include "unexported.h"
#include "vectors.h"

#define FPCR sys_reg(3, 3, 4, 4, 0)
#define FPSR sys_reg(3, 3, 4, 4, 1)
#define SYNCHRONOUS_TAG_CHECKS BIT_ULL(SCTLR_EL1_TCF0_SHIFT)
#define TOP_OF_STACK SZ_128K /* exec maps this much of it, privately */
#define NZCV_SHIFT 28
#define NZCV_MASK (PSR_N_BIT | PSR_Z_BIT | PSR_C_BIT | PSR_V_BIT)

static_assert(sizeof(struct tiptoe_run) + sizeof(struct a64_regs) + sizeof(struct a64_vectors) +
		      A64_MISS_ROOM <=
	      TIPTOE_FULL_ROOM - TIPTOE_INSTRUCTION_ROOM);
static_assert(A64_ACCESS_WORDS * sizeof(u64) <= TIPTOE_INSTRUCTION_ROOM);

static struct tiptoe_interpreter *interpreter_of(struct a64_cpu *cpu)
{
	return container_of(cpu, struct tiptoe_interpreter, arch.cpu);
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
	struct a64_sve *sve = interpreter_of(cpu)->arch.sve;

	if (!sve || !test_thread_flag(TIF_SVE) || !tiptoe_read_sve(sve, cpu->vectors))
		return NULL;
	return !cpu->cache || a64_log_sve(cpu, sve) ? sve : NULL;
}

static void set_window(struct a64_cpu *cpu, struct tiptoe_thread *thread)
{
	const struct tiptoe_span window = tiptoe_window_of(thread);

	cpu->guarded = tiptoe_maps_fetched_from(&thread->maps)->vm_flags & VM_ARM64_BTI;
	cpu->window_start = window.start;
	cpu->window_end = window.end;
}

static bool move_window(struct a64_cpu *cpu)
{
	struct tiptoe_thread *thread = interpreter_of(cpu)->thread;

	if (!tiptoe_move_window(thread, cpu->regs.pc))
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

void tiptoe_interpreter_init(struct tiptoe_interpreter *interpreter)
{
	static const struct a64_machine machine = { is_ordinary, compare_and_swap, before_exclusive,
						    sign,	 move_window,	   before_sp_use,
						    ends_run };
	struct a64_cpu *cpu = &interpreter->arch.cpu;

	interpreter->arch.sve = system_supports_sve() ? (void *)(interpreter + 1) : NULL;
	cpu->machine = &machine;
	cpu->fetch_sve = fetch_sve;
	cpu->monitor = &interpreter->thread->arch.monitor;
	cpu->features = read_features();
	cpu->dczid = read_sysreg(dczid_el0);
	cpu->pac_mask = ptrauth_user_pac_mask();
}

bool tiptoe_interpreter_takes(const struct tiptoe_interpreter *interpreter)
{
	return a64_handler_in(a64_entry_of(interpreter->thread->arch.code,
					   interpreter->arch.cpu.features)) != a64_refuse;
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

bool tiptoe_interpreter_enter(struct tiptoe_interpreter *interpreter, struct pt_regs *regs)
{
	struct tiptoe_thread *thread = interpreter->thread;
	struct a64_cpu *cpu = &interpreter->arch.cpu;

	if (has_unmodelled_state())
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
	cpu->vl = interpreter->arch.sve ? thread_get_sve_vl(&current->thread) : 0;
	cpu->sve = NULL;
	cpu->store_span = tag_check_mode() ? MTE_GRANULE_SIZE : A64_PAGE;
	/* Only a process that has no other thread can make one, and not during a run. */
	cpu->unshared_size = atomic_read(&current->mm->mm_users) == 1 ? TOP_OF_STACK : 0;
	cpu->unshared_start = current->mm->start_stack - TOP_OF_STACK;
	uaccess_ttbr0_enable();
	return true;
}

static void *add_registers(struct tiptoe_run *record, const struct a64_cpu *cpu,
			   const struct a64_regs *before, u64 *value)
{
	u32 gprs = 0, vectors = cpu->written_v | cpu->written_z;

	/* Without a branch: each is stored, and kept if it has changed. */
	for (int i = 0; i < TIPTOE_GPRS; i++) {
		const u32 has_changed = cpu->regs.x[i] != before->x[i];

		*value = cpu->regs.x[i];
		value += has_changed;
		gprs |= has_changed << i;
	}
	record->changed_gprs = gprs;
	record->changed_vectors = vectors;
	for (; vectors; vectors &= vectors - 1) {
		const u64 *vector = a64_get_v(cpu, __fls(vectors & -vectors));

		*value++ = vector[0];
		*value++ = vector[1];
	}
	return value;
}

bool tiptoe_interpreter_log(struct tiptoe_interpreter *interpreter, struct a64_cache *cache,
			    struct isa_run *run, struct tiptoe_run *record)
{
	struct a64_cpu *cpu = &interpreter->arch.cpu;
	const u32 limit = run->left;

	record->pc = cpu->regs.pc;
	record->context =
		(struct tiptoe_run_context){ cpu->features,
					     .a64 = { cpu->pac_mask, cpu->dczid, cpu->vl,
						      cpu->tpidr, cpu->fpcr, cpu->fpsr } };
	cpu->cache = cache;
	a64_run_logging(cpu, run);
	if (run->left == limit) {
		a64_log_take_back(cpu);
		return false;
	}
	record->end_pc = cpu->regs.pc;
	record->record.flags =
		cpu->nzcv | (a64_branch_class(run->last_code) ? TIPTOE_RUN_ENDS_IN_BRANCH : 0);
	record->record.size =
		add_registers(record, cpu, &interpreter->thread->arch.regs, run->cursor) -
		(void *)record;
	return true;
}

void tiptoe_interpreter_follow(struct tiptoe_interpreter *interpreter, struct isa_run *run)
{
	interpreter->arch.cpu.cache = NULL;
	a64_run_following(&interpreter->arch.cpu, run);
}

void tiptoe_interpreter_tell_filter(struct tiptoe_interpreter *interpreter,
				    const struct isa_run *run)
{
	tiptoe_filter_ran(interpreter->thread, run->last_pc, tiptoe_branch_flow(run->last_code));
}

void tiptoe_interpreter_leave(struct tiptoe_interpreter *interpreter, struct pt_regs *regs)
{
	struct tiptoe_arch_thread *arch = &interpreter->thread->arch;
	struct a64_cpu *cpu = &interpreter->arch.cpu;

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
