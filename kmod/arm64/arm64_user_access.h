/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The interpreter's memory interface. Context: Trap hook, with the target's tables in use. The MMU
 * checks an unprivileged access as it would the target's own: permissions, keys and tags. Unlike
 * get_user(), these keep the address's tag whether or not the target's system calls accept one.
 */
#ifndef TIPTOE_ARM64_USER_ACCESS_H
#define TIPTOE_ARM64_USER_ACCESS_H

#include <linux/uaccess.h>

#include "compat.h"

/* clang-format off */
#define USER_READ(instruction, operands...)						\
	asm volatile("1:	" instruction "\n2:\n"					\
		     _ASM_EXTABLE_UACCESS_ERR(1b, 2b, %w[err])				\
		     : [err] "+&r"(err), operands : [addr] "r"(pointer) : "memory")

#define USER_WRITE(instruction, operands...)						\
	asm volatile("1:	" instruction "\n2:\n"					\
		     _ASM_EXTABLE_UACCESS_ERR(1b, 2b, %w[err])				\
		     : [err] "+&r"(err) : [addr] "r"(pointer), operands : "memory")
/* clang-format on */

/* Not even speculatively is this a kernel address. */
static __always_inline void __user *a64_user_pointer(u64 addr)
{
	return __uaccess_mask_ptr((void __user *)addr);
}

/* @size is 1, 2, 4 or 8. */
static __always_inline bool a64_read(const struct a64_cpu *cpu, u64 addr, u32 size, u64 *value)
{
	void __user *pointer = a64_user_pointer(addr);
	int err = 0;
	u64 word;

	if (size & 8)
		USER_READ("ldtr %x[word], [%[addr]]", [word] "=r"(word));
	else if (size & 4)
		USER_READ("ldtr %w[word], [%[addr]]", [word] "=r"(word));
	else if (size & 1)
		USER_READ("ldtrb %w[word], [%[addr]]", [word] "=r"(word));
	else
		USER_READ("ldtrh %w[word], [%[addr]]", [word] "=r"(word));
	*value = word;
	return likely(!err);
}

static __always_inline bool a64_write(const struct a64_cpu *cpu, u64 addr, u32 size, u64 word)
{
	void __user *pointer = a64_user_pointer(addr);
	int err = 0;

	if (size & 8)
		USER_WRITE("sttr %x[word], [%[addr]]", [word] "r"(word));
	else if (size & 4)
		USER_WRITE("sttr %w[word], [%[addr]]", [word] "r"(word));
	else if (size & 1)
		USER_WRITE("sttrb %w[word], [%[addr]]", [word] "r"(word));
	else
		USER_WRITE("sttrh %w[word], [%[addr]]", [word] "r"(word));
	return likely(!err);
}

/*
 * Sixteen aligned bytes at once, which has no unprivileged form. An unprivileged load first shows
 * that the page and the tag are the target's; a page that is read-only to it is so to the kernel.
 * Under software PAN, giving up the privilege also hides the target's pages, which the run needs.
 */
static __always_inline bool a64_read_whole_pair(const struct a64_cpu *cpu, u64 addr, u64 *low,
						u64 *high)
{
	void __user *pointer = a64_user_pointer(addr);
	int err = 0;

	if (!a64_read(cpu, addr, 1, low))
		return false;
	uaccess_enable_privileged();
	USER_READ("ldp %[low], %[high], [%[addr]]", [low] "=r"(*low), [high] "=r"(*high));
	uaccess_disable_privileged();
	uaccess_ttbr0_enable();
	return likely(!err);
}

static __always_inline bool a64_write_whole_pair(const struct a64_cpu *cpu, u64 addr, u64 low,
						 u64 high)
{
	void __user *pointer = a64_user_pointer(addr);
	int err = 0;
	u64 byte;

	if (!a64_read(cpu, addr, 1, &byte))
		return false;
	uaccess_enable_privileged();
	USER_WRITE("stp %[low], %[high], [%[addr]]", [low] "r"(low), [high] "r"(high));
	uaccess_disable_privileged();
	uaccess_ttbr0_enable();
	return likely(!err);
}

#define a64_order_threads() smp_mb()

static __always_inline void a64_order_everything(void)
{
	mb();
	isb();
}

#endif
