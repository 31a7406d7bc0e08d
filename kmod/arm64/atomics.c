// SPDX-License-Identifier: GPL-2.0-only
#include "atomics.h"

#include <asm/esr.h>
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "isa/a64/a64_decode.h"
#include "unexported.h"

#define MAX_TRIES 128
#define GRANULE 16
#define LAST_LEVEL 3
#define FSC_TAG_CHECK 0x11

/* clang-format off */
/* Leaves 0 in @status if it stored or the comparison failed, 1 to try again, or -EFAULT. */
#define USER_CMPXCHG(load, compare, store)						\
	asm volatile("1:	" load "\n"						\
		     "	" compare "\n"							\
		     "	b.ne 3f\n"							\
		     "2:	" store "\n"						\
		     "3:\n"								\
		     _ASM_EXTABLE_UACCESS_ERR(1b, 3b, %w0)				\
		     _ASM_EXTABLE_UACCESS_ERR(2b, 3b, %w0)				\
		     : [status] "+&r"(status), [low] "+&r"(low), [high] "+&r"(high)	\
		     : [addr] "r"(pointer), [old_low] "r"(old[0]), [old_high] "r"(old[1]),	\
		       [new_low] "r"(new[0]), [new_high] "r"(new[1])			\
		     : "cc", "memory")
/* clang-format on */

#define USER_CMPXCHG_ONE(suffix, width)                                                     \
	USER_CMPXCHG("ldxr" suffix " %" width "[low], [%[addr]]", "cmp %[low], %[old_low]", \
		     "stxr" suffix " %w[status], %" width "[new_low], [%[addr]]")

/* Asks the MMU whether the target itself may write there. Returns PAR_EL1. */
static u64 translate_write(const void __user *pointer)
{
	unsigned long flags;
	u64 par;

	local_irq_save(flags);
	asm volatile("at s1e0w, %0" : : "r"(pointer));
	isb();
	par = read_sysreg_par();
	local_irq_restore(flags);
	return par;
}

/*
 * Exclusives have no unprivileged form, so the MMU must be asked first. On anything but ordinary
 * memory they can abort in a way that the kernel does not survive.
 */
static bool target_may_write(const void __user *pointer)
{
	return tiptoe_is_ordinary_memory(translate_write(pointer));
}

/* In asynchronous mode, the load-exclusive has already reported what its store would. */
static bool checks_tag(u32 code, const struct a64_regs *regs, bool exclusive)
{
	u64 modes = exclusive ? BIT(SCTLR_EL1_TCF0_SHIFT) : SCTLR_EL1_TCF0_MASK;

	return tiptoe_user_sctlr() & modes && !(regs->pstate & PSR_TCO_BIT) &&
	       a64_rn(code) != A64_ZR;
}

static bool checks_tags_at_once(void)
{
	return (tiptoe_user_sctlr() & SCTLR_EL1_TCF0_MASK) == BIT(SCTLR_EL1_TCF0_SHIFT);
}

/* Our own exclusives skip the tag check, and in asynchronous mode so does get_user(). */
static bool tag_mismatches(u64 addr)
{
	void __user *pointer = (void __user *)untagged_addr(addr);
	u64 with_memory_tag = addr;

	if (!access_ok(pointer, 1))
		return false;
	pointer = __uaccess_mask_ptr(pointer);
	uaccess_enable_privileged();
	if (tiptoe_memory_attributes(translate_write(pointer)) == MAIR_ATTR_NORMAL_TAGGED)
		asm volatile(__MTE_PREAMBLE "1: ldg %0, [%1]\n2:\n" _ASM_EXTABLE_UACCESS(1b, 2b)
			     : "+r"(with_memory_tag)
			     : "r"(pointer)
			     : "memory");
	uaccess_disable_privileged();
	return with_memory_tag != addr;
}

int tiptoe_user_cmpxchg(u64 addr, u32 size, u64 old[2], const u64 new[2])
{
	void __user *pointer = (void __user *)untagged_addr(addr);
	u64 low = 0, high = 0;
	int status = 0;
	bool matched;

	if (!access_ok(pointer, size))
		return -EFAULT;
	pointer = __uaccess_mask_ptr(pointer);
	smp_mb();
	uaccess_enable_privileged();
	switch (target_may_write(pointer) ? size : 0) {
	case 0:
		status = -EFAULT;
		break;
	case 1:
		USER_CMPXCHG_ONE("b", "w");
		break;
	case 2:
		USER_CMPXCHG_ONE("h", "w");
		break;
	case 4:
		USER_CMPXCHG_ONE("", "w");
		break;
	case 8:
		USER_CMPXCHG_ONE("", "x");
		break;
	default:
		USER_CMPXCHG("ldxp %[low], %[high], [%[addr]]",
			     "cmp %[low], %[old_low]\nccmp %[high], %[old_high], #0, eq",
			     "stxp %w[status], %[new_low], %[new_high], [%[addr]]");
	}
	uaccess_disable_privileged();
	smp_mb();
	if (status < 0)
		return status;
	matched = low == old[0] && (size < 16 || high == old[1]);
	old[0] = low;
	old[1] = high;
	return matched && !status;
}

static bool matches_monitor(const struct a64_atomic *monitor, const u64 value[2])
{
	return !((value[0] ^ monitor->value[0]) & monitor->known[0]) &&
	       !((value[1] ^ monitor->value[1]) & monitor->known[1]);
}

static enum tiptoe_atomic_outcome store_if_unchanged(const struct a64_atomic *monitor,
						     struct tiptoe_atomic_store *store)
{
	const struct a64_atomic *operands = &store->operands;

	memcpy(store->old, monitor->value, sizeof(store->old));
	memcpy(store->new, operands->value, sizeof(store->new));
	for (int i = 0; i < MAX_TRIES && matches_monitor(monitor, store->old); i++) {
		int stored =
			tiptoe_user_cmpxchg(operands->addr, operands->size, store->old, store->new);

		if (stored)
			return stored > 0 ? TIPTOE_ATOMIC_STORED : TIPTOE_ATOMIC_FAULTED;
	}
	return TIPTOE_ATOMIC_FAILED;
}

/* By the offset in the page alone, which is the same in every process that shares it. */
static atomic_t *store_count(struct tiptoe_thread *thread, u64 addr)
{
	struct tiptoe_arch_recording *shared = &thread->recording->arch;

	return &shared->stores[addr / GRANULE % ARRAY_SIZE(shared->stores)];
}

void tiptoe_atomic_before_load(struct tiptoe_thread *thread, u64 addr)
{
	thread->arch.stores_seen = atomic_read_acquire(store_count(thread, addr));
}

/*
 * An unchanged value is not enough: a lock-free stack relies on the store failing when others have
 * changed the value and changed it back.
 */
static enum tiptoe_atomic_outcome store_exclusive(struct tiptoe_thread *thread,
						  struct tiptoe_atomic_store *store)
{
	atomic_t *count = store_count(thread, store->operands.addr);
	unsigned int seen = thread->arch.stores_seen;
	enum tiptoe_atomic_outcome outcome;

	if (seen & 1 || atomic_cmpxchg(count, seen, seen + 1) != seen)
		return TIPTOE_ATOMIC_FAILED;
	outcome = store_if_unchanged(&thread->arch.monitor, store);
	atomic_set_release(count, outcome == TIPTOE_ATOMIC_STORED ? seen + 2 : seen);
	return outcome;
}

static enum tiptoe_atomic_outcome blind_atomic(u32 code, struct tiptoe_atomic_store *store)
{
	const struct a64_atomic *operands = &store->operands;

	store->old[0] = store->old[1] = store->new[1] = 0;
	for (int i = 0; i < MAX_TRIES; i++) {
		int stored;

		store->new[0] = a64_atomic_result(code, store->old[0], operands->value[0]);
		stored =
			tiptoe_user_cmpxchg(operands->addr, operands->size, store->old, store->new);
		if (stored)
			return stored > 0 ? TIPTOE_ATOMIC_STORED : TIPTOE_ATOMIC_FAULTED;
	}
	return TIPTOE_ATOMIC_FOR_HARDWARE;
}

enum tiptoe_atomic_outcome tiptoe_atomic_emulate(struct tiptoe_thread *thread,
						 struct a64_regs *regs,
						 struct tiptoe_atomic_store *store)
{
	const struct a64_atomic *operands = &store->operands;
	struct tiptoe_arch_thread *arch = &thread->arch;
	bool exclusive = arch->class & A64_STORE_EXCLUSIVE;
	bool faulted_before = arch->fault_is_final, is_monitored;
	enum tiptoe_atomic_outcome outcome;

	arch->fault_is_final = arch->fault_is_of_tag = false;
	if (!a64_atomic_operands(arch->code, regs, &store->operands))
		return TIPTOE_ATOMIC_FOR_HARDWARE;
	is_monitored = exclusive && arch->monitor.size == operands->size &&
		       arch->monitor.addr == operands->addr;
	if (checks_tag(arch->code, regs, exclusive) && tag_mismatches(operands->addr)) {
		arch->fault_addr = operands->addr;
		arch->fault_is_of_tag = is_monitored && checks_tags_at_once();
		return arch->fault_is_of_tag ? TIPTOE_ATOMIC_FAULTED : TIPTOE_ATOMIC_FOR_HARDWARE;
	}
	if (!exclusive) {
		/* Only the hardware knows whether the instruction is there, as it may not be. */
		if (!tiptoe_cpu_have_feature(KERNEL_HWCAP_ATOMICS))
			return TIPTOE_ATOMIC_FOR_HARDWARE;
		/* A watchpoint or breakpoint would miss our store. */
		if (read_sysreg(mdscr_el1) & MDSCR_EL1_MDE)
			return TIPTOE_ATOMIC_FOR_HARDWARE;
		outcome = blind_atomic(arch->code, store);
	} else if (is_monitored) {
		outcome = store_exclusive(thread, store);
	} else {
		return TIPTOE_ATOMIC_FOR_HARDWARE;
	}
	if (outcome == TIPTOE_ATOMIC_FAULTED) {
		arch->fault_addr = operands->addr;
		return faulted_before ? TIPTOE_ATOMIC_FOR_HARDWARE : outcome;
	}
	if (exclusive) {
		arch->monitor.size = 0;
		if (operands->status_reg != 31)
			regs->x[operands->status_reg] = outcome != TIPTOE_ATOMIC_STORED;
	}
	return outcome;
}

/* With a failed monitor the hardware need not fault, and the target would retry for ever. */
static void raise_write_fault(unsigned long addr, int signal, int code)
{
	unsigned long status = ESR_ELx_FSC_FAULT | LAST_LEVEL;

	if (signal == SIGSEGV && code == SEGV_ACCERR)
		status = ESR_ELx_FSC_PERM | LAST_LEVEL;
	else if (signal == SIGSEGV && code == SEGV_MTESERR)
		status = FSC_TAG_CHECK;
	current->thread.fault_address = untagged_addr(addr);
	current->thread.fault_code = (unsigned long)ESR_ELx_EC_DABT_LOW << ESR_ELx_EC_SHIFT |
				     ESR_ELx_IL | ESR_ELx_WNR | status;
	tiptoe_force_fault(signal, code, addr);
}

void tiptoe_atomic_fault_in(struct tiptoe_arch_thread *arch)
{
	unsigned long addr = untagged_addr(arch->fault_addr);
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	bool unlocked, mapped, writable;
	int err;

	if (arch->fault_is_of_tag) {
		raise_write_fault(arch->fault_addr, SIGSEGV, SEGV_MTESERR);
		return;
	}
	if (mmap_read_lock_killable(mm))
		return;
	err = tiptoe_fixup_user_fault(mm, addr, FAULT_FLAG_WRITE | FAULT_FLAG_USER, &unlocked);
	vma = vma_lookup(mm, addr);
	mapped = vma;
	writable = vma && vma->vm_flags & VM_WRITE;
	mmap_read_unlock(mm);

	/* One more try; then the hardware faults by itself, or fails the store so that it is retried. */
	arch->fault_is_final = true;
	if (err != -EFAULT || !(arch->class & A64_STORE_EXCLUSIVE))
		return;
	if (writable)
		raise_write_fault(arch->fault_addr, SIGBUS, BUS_ADRERR);
	else
		raise_write_fault(arch->fault_addr, SIGSEGV, mapped ? SEGV_ACCERR : SEGV_MAPERR);
}
