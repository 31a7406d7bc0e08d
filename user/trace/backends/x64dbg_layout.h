/* SPDX-License-Identifier: MIT */
/* Where things are in an x64dbg recording, for its reader and its writer alike. */
#ifndef TIPTOE_X64DBG_LAYOUT_H
#define TIPTOE_X64DBG_LAYOUT_H

#include "arch/arch.h"

#define X64DBG_MAGIC "TRAC"
#define X64DBG_BLOCK_HEAD 4
#define X64DBG_HAS_TID 0x80 /* in the byte of a block's head that has the code's size */
#define X64DBG_MAX_WORDS 216

/* Of the registers, in words. The general ones come first, then the pc and the flags. */
struct x64dbg_layout {
	const char *name; /* the header's "arch" */
	size_t words, general, xmm, ymm, flag_bytes;
};

/* @arch is x86 or x86-64. */
static inline const struct x64dbg_layout *x64dbg_layout_of(const struct arch *arch)
{
	static const struct x64dbg_layout x86 = { "x86", X64DBG_MAX_WORDS, 8, 48, 80, 144 };
	static const struct x64dbg_layout x64 = { "x64", 172, 16, 40, 72, 136 };

	return arch->word_size == 8 ? &x64 : &x86;
}

#endif
