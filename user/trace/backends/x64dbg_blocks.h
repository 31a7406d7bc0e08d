/* SPDX-License-Identifier: MIT */
/* The bytes of an x64dbg recording: its header, and its instruction blocks one by one. */
#ifndef TIPTOE_X64DBG_BLOCKS_H
#define TIPTOE_X64DBG_BLOCKS_H

#include "arch/disassemble.h"
#include "trace/backends/backend.h"

#define X64DBG_MAGIC "TRAC"
#define X64DBG_BLOCK_HEAD 4
#define X64DBG_HAS_TID 0x80 /* in the byte of a block's head that has the code's size */
#define X64DBG_MAX_WORDS 216
#define X64DBG_MAX_ENTRIES 32
#define X64DBG_CONTEXT_SIZE (172 * sizeof(uint64_t))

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

struct x64dbg_block {
	uint64_t offset, end;
	bool has_tid; /* if not, @tid is that of the block before */
	uint32_t tid;
	uint8_t code[QBDT_MAX_CODE], code_size;
	uint8_t entry_count;
	struct memory_word entries[X64DBG_MAX_ENTRIES];
	uint8_t context[X64DBG_CONTEXT_SIZE]; /* x64dbg's register words, before the instruction */
};

struct x64dbg_file {
	int fd;
	uint64_t size;
	const struct arch *arch;
	struct disassembler *disassembler;
	char *program; /* its path on Windows, or "" */
	uint64_t first_block;
	uint64_t first_repair; /* the offset of a block whose thread id was not flagged, or 0 */

	uint8_t *window;
	uint64_t window_offset;
	size_t window_size;
};

bool x64dbg_is_recording(int fd);

/* Returns -1 with the cause in @error. Either way, @file needs x64dbg_file_close(). */
int x64dbg_file_open(struct x64dbg_file *file, int fd, struct qbdt_error *error);
void x64dbg_file_close(struct x64dbg_file *file);

/*
 * Turns @block into the next one; at first it is zeroed but for @end. Returns false at the end or
 * at a problem, which is then in @error, and leaves @block as it was.
 */
bool x64dbg_file_advance(struct x64dbg_file *file, struct x64dbg_block *block,
			 struct qbdt_error *error);

#endif
