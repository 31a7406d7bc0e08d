/* SPDX-License-Identifier: MIT */
/* Where things are in a QBDT file, for the writer and the reader alike. */
#ifndef QBDT_LAYOUT_H
#define QBDT_LAYOUT_H

#include <string.h>

#include "qbdt_util.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are copied as they are");

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define HEADER_MAGIC 0x51424454
#define FOOTER_MAGIC 0x51424249

struct disk_header {
	uint32_t magic, version, arch, slots;
	uint64_t base, slide, start, end, flags;
	char name[256];
	uint32_t os;
	uint8_t reserved[220];
};

struct disk_index_entry {
	uint64_t stream_offset, file_offset;
	uint32_t size, packed_size;
};

struct disk_footer {
	uint64_t index_offset;
	uint32_t blocks, magic;
};

/* A memory access. With QBDT_OLD_VALUE, the old value follows. */
struct disk_entry {
	uint8_t direction, flags;
	uint16_t size;
	uint32_t padding;
	uint64_t addr;
	uint8_t value[QBDT_ENTRY_BYTES];
} __attribute__((packed, may_alias));

_Static_assert(sizeof(struct disk_header) == 536, "the header has no padding");

enum entry_flag {
	ENTRY_SIZE_UNKNOWN = 1 << 0,
	ENTRY_SIZE_IS_MINIMUM = 1 << 1,
	ENTRY_VALUE_UNKNOWN = 1 << 2,
	ENTRY_OLD_VALUE_UNKNOWN = 1 << 3,
};

/* Of a string in a call's record. */
enum capture_flag {
	CAPTURE_TRUNCATED = 1 << 0,
	CAPTURE_BINARY = 1 << 1,
	CAPTURE_UNREADABLE = 1 << 2,
};

/* Most records begin with a word of small fields and a word that is an address or an id. */
#define RECORD_HEAD 16
#define REG_DIFF_SIZE 16
#define VECTOR_DIFF_SIZE 24
#define SVC_SIZE 72
#define VECTOR_BLOCK_SIZE 512
#define CAPTURE_HEAD 4
#define RETVAL_SIZE 64
#define RETVAL_WITH_ERRNO_SIZE 72
#define IMAGE_HEAD 24

#define NO_SLOT 63

struct slots {
	unsigned int count;
	unsigned int pc;
	unsigned int nzcv; /* the slot that only repeats the flags, or NO_SLOT */
	uint64_t general; /* a mask of all the others */
};

/* NULL for an unknown architecture. */
const struct slots *qbdt_slots_of(uint32_t arch);

/* Returns 0 if the first @size bytes of a file, in @header, begin a trace that we can read. */
int qbdt_header_check(const struct disk_header *header, size_t size, struct qbdt_error *error);

/* Checks a writer's @options too. Returns 0 or -1. */
int qbdt_header_make(struct disk_header *header, const struct qbdt_writer_options *options,
		     struct qbdt_error *error);
void qbdt_header_set_module(struct disk_header *header, const struct qbdt_module *module);

static inline size_t inst_head_size(uint64_t flags)
{
	if (flags & QBDT_PC_DELTA)
		return flags & QBDT_HAS_FPR ? 8 : 6;
	return flags & QBDT_HAS_FPR ? 24 : 16;
}

/* The room for @length bytes of a call's text and a NUL. */
static inline size_t text_room(size_t length)
{
	return (length + 4) & ~(size_t)3;
}

#endif
