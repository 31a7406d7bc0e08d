// SPDX-License-Identifier: GPL-2.0-only
#include "atomics.h"

#define MAX_PAIR_LENGTH 16

/* A tag that did not match would be reported to the target. */
static bool is_untagged_memory(u64 addr)
{
	asm volatile("at s1e0r, %0" : : "r"(addr));
	isb();
	return tiptoe_memory_attributes(read_sysreg_par()) == MAIR_ATTR_NORMAL;
}

bool tiptoe_peek(u64 addr, void *to, u32 size)
{
	unsigned long flags;
	bool may_read;

	if (addr >= TASK_SIZE_MAX - size)
		return false;
	local_irq_save(flags);
	uaccess_ttbr0_enable();
	may_read = is_untagged_memory(addr) && is_untagged_memory(addr + size - 1);
	uaccess_ttbr0_disable();
	local_irq_restore(flags);
	return may_read && !__copy_from_user_inatomic(to, u64_to_user_ptr(addr), size);
}

bool tiptoe_arch_is_in_exclusive_pair(u64 pc)
{
	unsigned int class = 0;
	u32 code;

	for (int i = 0; i < MAX_PAIR_LENGTH; i++, pc += sizeof(code)) {
		if (class & (A64_LOAD_EXCLUSIVE | A64_STORE_EXCLUSIVE) ||
		    !tiptoe_peek(pc, &code, sizeof(code)))
			break;
		class = a64_classify(code);
	}
	return class & A64_STORE_EXCLUSIVE;
}
