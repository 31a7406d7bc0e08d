/* SPDX-License-Identifier: MIT */
/* Where chunks come from: the module, or the BPF program. Failures are reported, and return -1. */
#ifndef TIPTOE_SOURCE_H
#define TIPTOE_SOURCE_H

#include "arch/arch.h"
#include "record/chunks.h"
#include "record/record.h"

struct source_status {
	bool finished; /* nothing more will come */
	enum tiptoe_stop_reason stop_reason;
	uint64_t waits;
	uint64_t lost;
	uint64_t missed; /* of those, what a preempted BPF program may not have seen */
	struct tiptoe_counters counters;
};

struct source;

struct source_operations {
	/* In the child, just before exec. Returns 0 or an errno, and reports nothing. */
	int (*trace_exec)(struct source *source);

	/* Returns 0 or one of TIPTOE_IOC_ATTACH's errors, and reports nothing. */
	int (*attach)(struct source *source, struct tiptoe_target *target);

	/* Passes on some of what is ready and updates the status. Returns how many chunks it took. */
	int (*drain)(struct source *source);
	void (*stop)(struct source *source);

	/* Only the module makes upcalls. */
	int (*reply)(struct source *source, const struct tiptoe_reply *reply);

	/* The file of a struct tiptoe_map, or -1. Only the module sends those. */
	int (*open_file)(struct source *source, uint32_t file);

	/* Only with @has_runs: the targets wait once they are @more instructions past those passed on. */
	void (*allow)(struct source *source, int64_t more);

	/* Lets every target go. The status stays, until the caller frees @source. */
	void (*release)(struct source *source);
};

struct source {
	const struct source_operations *operations;
	const char *engine;
	bool has_instructions;
	bool has_runs; /* of the interpreter's, which take little room but need a replay */
	int poll_fd;
	struct source_status status;
	struct chunk_sink sink; /* set by the caller before the first drain */
};

struct source *source_open_module(const struct record_options *options, const struct arch *arch);
struct source *source_open_bpf(const struct record_options *options, const struct arch *arch);

/* How the module at @fd differs from what this program needs, or NULL. The caller frees it. */
char *source_abi_mismatch(int fd, const struct tiptoe_version *loaded);

/* Replies to the TIPTOE_UPCALL_DECODE in @chunk, if there is one. Only x86-64 has those. */
#ifdef __x86_64__
int source_reply_to_decode(struct source *source, const struct tiptoe_chunk *chunk);
int source_describe_usual(struct source *source);
#else
#define source_reply_to_decode(source, chunk) 0
#define source_describe_usual(source) 0
#endif

/* @asked, or @fallback if that is 0, rounded up to a power of two. */
static inline uint32_t source_ring_size(uint64_t asked, uint64_t fallback)
{
	uint32_t size = TIPTOE_MIN_RING;

	while (size < (asked ? asked : fallback))
		size *= 2;
	return size;
}

#endif
