/* SPDX-License-Identifier: GPL-2.0-only */
/* The target's code: fetching it, and reporting each mapping before its first instruction. */
#ifndef TIPTOE_CODE_MAPS_H
#define TIPTOE_CODE_MAPS_H

#include <linux/atomic.h>

#include "architecture.h"
#include "filter/thread_filter.h"

#define TIPTOE_KNOWN_RANGES 16

struct pt_regs;
struct tiptoe_recording;
struct tiptoe_thread;

struct tiptoe_code_range {
	unsigned long start;
	unsigned long size;
	unsigned long vm_flags;
	bool has_file; /* on disk; or it is the vDSO */
};

struct tiptoe_thread_maps {
	/* Executable and reported, for as long as *@changes equals @generation. Last used first. */
	struct tiptoe_code_range known[TIPTOE_KNOWN_RANGES];
	const atomic_t *changes;
	int generation;

	/* What task work found at @pc, for the one trap that follows it. */
	struct {
		unsigned long pc;
		u8 code[TIPTOE_CODE_SIZE] __aligned(8);
		bool valid;
		bool is_mapped;
		bool has_code;
	} loaded;
};

enum tiptoe_fetch {
	TIPTOE_FETCHED,
	TIPTOE_FETCH_NEEDS_WORK,
	TIPTOE_FETCH_FAILED, /* the hardware will most likely fault too */
};

/* Context: Trap hook. */

/* Fills TIPTOE_CODE_SIZE bytes; those past the end of all code may be zeros. */
enum tiptoe_fetch tiptoe_maps_fetch(struct tiptoe_thread_maps *maps, unsigned long pc, void *code);

/* The range of the instruction that was just fetched. Context: Any. */
static inline const struct tiptoe_code_range *
tiptoe_maps_fetched_from(const struct tiptoe_thread_maps *maps)
{
	return &maps->known[0];
}

/* The range that a fetch at @pc would use. Empty if there is none; NULL if that needs work. */
const struct tiptoe_code_range *tiptoe_maps_range_at(struct tiptoe_thread_maps *maps,
						     unsigned long pc);

/* Context: Task work. */

/* Returns how many of @size bytes are executable, and leaves the rest of @to alone. */
size_t tiptoe_maps_read_code(struct tiptoe_thread_maps *maps, unsigned long pc, void *to,
			     size_t size);
/* Has every range reported again. The first call readies @maps. */
void tiptoe_maps_forget(struct tiptoe_thread_maps *maps);

/* These need a chunk that is not full. */
void tiptoe_maps_report_program(struct tiptoe_thread *thread);
void tiptoe_maps_load_code(struct tiptoe_thread *thread, unsigned long pc);

/* Announces the code in @span that has a file, or all of it. Returns whether there was any. */
bool tiptoe_maps_announce(struct tiptoe_thread *thread, struct tiptoe_span span, bool all);

/* On both sides of anyone's system call, which may unmap a traced thread's code. Context: Any. */
void tiptoe_maps_note_syscall(struct pt_regs *regs);
/* Changes whenever the caller's process may have been given new code. Context: Any. */
u32 tiptoe_maps_new_code(void);

/* Context: Process. */
long tiptoe_maps_open_file(struct tiptoe_recording *recording, unsigned long id);
void tiptoe_maps_drop_files(struct tiptoe_recording *recording);

#endif
