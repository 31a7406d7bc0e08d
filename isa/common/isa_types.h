/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the interpreters take from the kernel, for a host too. */
#ifndef TIPTOE_ISA_TYPES_H
#define TIPTOE_ISA_TYPES_H

#ifdef __KERNEL__
#include <linux/string.h>
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
#endif

#define ISA_INLINE static inline __attribute__((always_inline))

typedef u64 isa_any_word __attribute__((__aligned__(1), __may_alias__));
typedef u32 isa_any_u32 __attribute__((__aligned__(1), __may_alias__));
typedef u16 isa_any_u16 __attribute__((__aligned__(1), __may_alias__));

/* The result is unsigned so that address arithmetic wraps, as it does in the CPU. */
static inline u64 isa_sign_extend(u64 value, u32 width)
{
	return (u64)((s64)(value << (64 - width)) >> (64 - width));
}

/* The low @bits bits, for 1 to 64. */
ISA_INLINE u64 isa_ones(u32 bits)
{
	return ~0ULL >> (64 - bits);
}

/* Sizes that the compiler knows become one load and one store. */
ISA_INLINE void isa_copy_element(void *to, const void *from, u32 size)
{
	if (size & 8)
		memcpy(to, from, 8);
	else if (size & 4)
		memcpy(to, from, 4);
	else if (size & 1)
		memcpy(to, from, 1);
	else
		memcpy(to, from, 2);
}

#endif
