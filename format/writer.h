/* SPDX-License-Identifier: MIT */
/* The writer's insides, for the loop that expands a log into it. */
#ifndef QBDT_WRITER_H
#define QBDT_WRITER_H

#include "encode.h"
#include "qbdt_table.h"

#define RECENT_CODES 65536
#define CODE_SIZE_SHIFT 60

struct written_thread {
	struct table_key tid;
	bool has_state;
	uint64_t pc;
	struct qbdt_state state;
};

/* Code of up to eight bytes that the file has. Neighbours in the program are neighbours here too. */
struct written_code {
	uint64_t pc_and_size;
	uint64_t bytes; /* padded with zeros */
};

struct qbdt_writer {
	uint8_t *at;
	uint8_t *limit; /* from here on an append may not fit; NULL once none is allowed */
	struct written_thread *thread;
	unsigned int until_anchor; /* 0 sends the next instruction through prepare() */
	uint64_t instructions, syscalls;
	struct slots slots;
	struct table codes, threads;
	struct written_code *recent_codes;
	unsigned int code_shift;

	bool announced; /* the file's last THREAD record is for @announced_tid */
	uint64_t announced_tid;
	uint32_t images;
	int fd;
	struct sink *sink;
	struct disk_header header;
	struct qbdt_error error;
};

static inline struct written_code *recent_code_at(const struct qbdt_writer *writer, uint64_t pc)
{
	return &writer->recent_codes[(pc >> writer->code_shift) % RECENT_CODES];
}

/* Returns 0 if @recent is that code. */
static inline uint64_t code_differs(const struct written_code *recent, uint64_t pc, uint64_t bytes,
				    uint64_t size)
{
	return (recent->pc_and_size ^ pc ^ size << CODE_SIZE_SHIFT) | (recent->bytes ^ bytes) |
	       pc >> CODE_SIZE_SHIFT;
}

#endif
