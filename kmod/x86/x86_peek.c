// SPDX-License-Identifier: GPL-2.0-only
#include "x86_peek.h"

#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/uaccess.h>

#include "compat.h"

/* Interrupts are off, which keeps page tables from being freed. Returns 0 if nothing is there. */
static __always_inline u64 leaf_entry(unsigned long addr, unsigned long *pfn)
{
	pgd_t pgd = READ_ONCE(*pgd_offset(current->mm, addr));
	p4d_t p4d;
	pud_t pud;
	pmd_t pmd;
	pte_t pte;

	if (!pgd_present(pgd))
		return 0;
	p4d = READ_ONCE(*p4d_offset(&pgd, addr));
	if (!(p4d_val(p4d) & _PAGE_PRESENT))
		return 0;
	pud = READ_ONCE(*pud_offset(&p4d, addr));
	*pfn = pud_pfn(pud);
	if ((pud_val(pud) & (_PAGE_PRESENT | _PAGE_PSE)) != _PAGE_PRESENT)
		return pud_val(pud);
	pmd = READ_ONCE(*pmd_offset(&pud, addr));
	*pfn = pmd_pfn(pmd);
	if ((pmd_val(pmd) & (_PAGE_PRESENT | _PAGE_PSE)) != _PAGE_PRESENT)
		return pmd_val(pmd);
	pte = READ_ONCE(*pte_offset_kernel(&pmd, addr));
	*pfn = pte_pfn(pte);
	return pte_val(pte);
}

/* Every memory type but write-back has one of the two cache bits. */
static bool is_write_back(u64 entry)
{
	return (entry & (_PAGE_PRESENT | _PAGE_PCD | _PAGE_PWT)) == _PAGE_PRESENT;
}

static bool is_ordinary(unsigned long addr)
{
	unsigned long pfn;

	return is_write_back(leaf_entry(addr, &pfn));
}

static bool is_anonymous(unsigned long addr)
{
	unsigned long pfn;
	u64 entry = leaf_entry(addr, &pfn);

	return is_write_back(entry) && !(entry & _PAGE_SPECIAL) && PageAnon(pfn_to_page(pfn));
}

static __always_inline bool pages_are(bool (*test)(unsigned long), u64 addr, u32 size)
{
	u64 last = addr + size - 1;

	/* A thread that exits has lost its memory by the time its last call is recorded. */
	return current->mm && addr <= last && last < TASK_SIZE_MAX && test(addr) &&
	       (!((addr ^ last) & PAGE_MASK) || test(last));
}

bool tiptoe_is_ordinary(u64 addr)
{
	return pages_are(is_ordinary, addr, 1);
}

/* In pieces as large as can be, so that a word that another thread writes is not torn. */
static bool copy_words(const void __user *from, void *to, u32 size)
{
	if (!user_read_access_begin(from, size))
		return false;
	for (; size >= 8; size -= 8, from += 8, to += 8)
		unsafe_get_user(*(u64 *)to, (const u64 __user *)from, fault);
	if (size & 4)
		unsafe_get_user(*(u32 *)to, (const u32 __user *)from, fault);
	if (size & 2)
		unsafe_get_user(*(u16 *)(to + (size & 4)), (const u16 __user *)(from + (size & 4)),
				fault);
	if (size & 1)
		unsafe_get_user(*(u8 *)(to + (size & 6)), (const u8 __user *)(from + (size & 6)),
				fault);
	user_read_access_end();
	return true;
fault:
	user_read_access_end();
	return false;
}

bool tiptoe_peek(u64 addr, void *to, u32 size)
{
	unsigned long flags;
	bool copied;

	addr = untagged_addr(addr);
	local_irq_save(flags);
	copied = pages_are(is_ordinary, addr, size) && copy_words(u64_to_user_ptr(addr), to, size);
	local_irq_restore(flags);
	return copied;
}

/* Only the first page is known to be code. */
bool tiptoe_arch_fetch(unsigned long pc, void *code)
{
	u64 __user *words = (u64 __user *)pc;

	if (unlikely(offset_in_page(pc) > PAGE_SIZE - TIPTOE_CODE_SIZE))
		return tiptoe_peek(pc, code, TIPTOE_CODE_SIZE);
	if (!user_read_access_begin(words, TIPTOE_CODE_SIZE))
		return false;
	unsafe_get_user(((u64 *)code)[0], words, fault);
	unsafe_get_user(((u64 *)code)[1], words + 1, fault);
	user_read_access_end();
	return true;
fault:
	user_read_access_end();
	return false;
}

bool tiptoe_is_private(u64 addr, u32 size, bool runs_alone)
{
	unsigned long flags;
	bool is_private;

	local_irq_save(flags);
	is_private = pages_are(is_anonymous, untagged_addr(addr), size) &&
		     (runs_alone || atomic_read(&current->mm->mm_users) == 1);
	local_irq_restore(flags);
	return is_private;
}

static void fault_in_page(unsigned long addr, unsigned long rights)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	bool unlocked = false;

	if (mmap_read_lock_killable(mm))
		return;
	vma = vma_lookup(mm, addr);
	if (vma && (vma->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP | rights)) == rights)
		fixup_user_fault(mm, addr, FAULT_FLAG_USER, &unlocked);
	mmap_read_unlock(mm);
}

void tiptoe_fault_in(u64 addr, u32 size, unsigned long rights)
{
	addr = untagged_addr(addr);
	fault_in_page(addr, rights);
	if (offset_in_page(addr) + size > PAGE_SIZE)
		fault_in_page(addr + size - 1, rights);
}
