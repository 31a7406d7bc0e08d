/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The interpreter's memory interface. Context: Trap hook, with interrupts off and user access open.
 * The MMU checks a user page's permissions and key for the kernel as it does for the target, and a
 * page of a shadow stack takes no ordinary store.
 */
#ifndef TIPTOE_X86_USER_ACCESS_H
#define TIPTOE_X86_USER_ACCESS_H

#include <linux/uaccess.h>

/* Not even speculatively is this a kernel address. */
static __always_inline void __user *x64_user_pointer(u64 addr)
{
	OPTIMIZER_HIDE_VAR(addr);
	return (void __user *)(addr & ((1ULL << X64_ADDRESS_BITS) - 1));
}

/*
 * As unsafe_get_user(), but without a branch, so that the caller can merge its test with another.
 * A fault skips @then, and changes no output. Older kernels survive a memory error only with this
 * type of fixup. @size is 1, 2, 4 or 8.
 */
/* clang-format off */
#define USER_LOAD(instruction, then, outputs...)						\
	asm volatile("1: " instruction "\n" then "\n2:\n"					\
		     _ASM_EXTABLE_UA(1b, 2b)							\
		     : outputs : [addr] "r"(x64_user_pointer(addr)) : "cc", "memory")

#define USER_READ(size, then, outputs...)							\
	do {											\
		if ((size) & 8)									\
			USER_LOAD("movq (%[addr]), %[word]", then, outputs);			\
		else if ((size) & 4)								\
			USER_LOAD("movl (%[addr]), %k[word]", then, outputs);			\
		else if ((size) & 1)								\
			USER_LOAD("movzbl (%[addr]), %k[word]", then, outputs);			\
		else										\
			USER_LOAD("movzwl (%[addr]), %k[word]", then, outputs);			\
	} while (0)
/* clang-format on */

static __always_inline bool x64_read(const struct x64_cpu *cpu, u64 addr, u32 size, u64 *value)
{
	u32 is_done = 0;
	u64 word;

	USER_READ(size, "incl %[is_done]", [word] "=r"(word), [is_done] "+r"(is_done));
	*value = word;
	return is_done;
}

/* Returns 0 only if it can be read, and is as expected. */
static __always_inline u64 x64_compare(const struct x64_cpu *cpu, u64 addr, u32 size, u64 expected)
{
	u64 word = expected + 1;

	USER_READ(size, "", [word] "+r"(word));
	return word ^ expected;
}

static __always_inline bool x64_write(const struct x64_cpu *cpu, u64 addr, u32 size, u64 value)
{
	void __user *pointer = x64_user_pointer(addr);

	if (size & 8)
		unsafe_put_user(value, (u64 __user *)pointer, fault);
	else if (size & 4)
		unsafe_put_user((u32)value, (u32 __user *)pointer, fault);
	else if (size & 1)
		unsafe_put_user((u8)value, (u8 __user *)pointer, fault);
	else
		unsafe_put_user((u16)value, (u16 __user *)pointer, fault);
	return true;
fault:
	return false;
}

/* clang-format off */
/* Sets @is_done unless the instruction at label 1 faults. */
#define USER_ACCESS(instructions, outputs, inputs...)						\
	asm volatile(instructions "\n"								\
		     "movl $1, %k[is_done]\n"							\
		     "2:\n"									\
		     _ASM_EXTABLE_UA(1b, 2b)							\
		     : [is_done] "+&r"(is_done) outputs						\
		     : [addr] "r"(x64_user_pointer(addr)), inputs : "cc", "memory")

#define ALSO(operands...) , operands
#define USER_CMPXCHG(suffix, width)								\
	USER_ACCESS("1: lock cmpxchg" suffix " %" width "[new], (%[addr])", ALSO("+&a"(found)), [new] "q"(new))
/* clang-format on */

/* Sixteen aligned bytes at once, through xmm15. The run has a copy of that, and puts it back. */
static __always_inline bool x64_read_pair(struct x64_cpu *cpu, u64 addr, u64 *value)
{
	u32 is_done = 0;

	/* The kernel survives a memory error only in a plain load. */
	if (!x64_read(cpu, addr, 1, value))
		return false;
	cpu->has_moved_pair = true;
	USER_ACCESS("1: movdqa (%[addr]), %%xmm15; movups %%xmm15, (%[value])",
		    , [value] "r"(value));
	return is_done;
}

static __always_inline bool x64_write_pair(struct x64_cpu *cpu, u64 addr, const u64 *value)
{
	u32 is_done = 0;

	cpu->has_moved_pair = true;
	USER_ACCESS("movups (%[value]), %%xmm15; 1: movdqa %%xmm15, (%[addr])",
		    , [value] "r"(value));
	return is_done;
}

/* @addr is aligned. Returns 1 if it stored, 0 if not, or less on a fault. */
static __always_inline int x64_compare_and_swap(const struct x64_cpu *cpu, u64 addr, u32 size,
						u64 old, u64 new)
{
	u64 found = old;
	u32 is_done = 0;

	if (size & 8)
		USER_CMPXCHG("q", "q");
	else if (size & 4)
		USER_CMPXCHG("l", "k");
	else if (size & 1)
		USER_CMPXCHG("b", "b");
	else
		USER_CMPXCHG("w", "w");
	return is_done ? found == old : -EFAULT;
}

/* The second keeps later instructions from starting early, as a target's lfence does. */
#define x64_fence() asm volatile("mfence; lfence" : : : "memory")

#endif
