// SPDX-License-Identifier: MIT
#include "libtiptoe/shared_status.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "record/chunks.h"
#include "util/clock.h"

#define ANCHOR_SLOTS 256
/* More than are given out, so that a reader seldom finds its pcs overwritten. */
#define PC_SLOTS (4 * TIPTOE_LATEST_PCS)

struct shared_status {
	_Atomic uint64_t instructions, syscalls, bytes, files, hits, waits, lost, has_ended;

	_Atomic uint64_t anchor_count;
	_Atomic uint64_t anchors_ns[ANCHOR_SLOTS];

	/* Slots up to @pcs_begun may be changing, and those up to @pcs_done have been written. */
	_Atomic uint64_t pcs_begun, pcs_done;
	struct {
		_Atomic uint64_t tid, pc;
	} pcs[PC_SLOTS];
};

struct shared_status *shared_status_map(void)
{
	struct shared_status *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared != MAP_FAILED)
		return shared;
	report_error("cannot map the recorder's counters: %m");
	return NULL;
}

void shared_status_unmap(struct shared_status *shared)
{
	if (shared)
		munmap(shared, sizeof(*shared));
}

void shared_status_clear(struct shared_status *shared)
{
	shared_status_put_stats(shared, &(struct tiptoe_stats){});
	shared->has_ended = false;
	shared->anchor_count = 0;
	shared->pcs_done = 0;
	shared->pcs_begun = 0;
}

void shared_status_put_stats(struct shared_status *shared, const struct tiptoe_stats *stats)
{
	shared->instructions = stats->instructions;
	shared->syscalls = stats->syscalls;
	shared->bytes = stats->bytes;
	shared->files = stats->files;
	shared->hits = stats->hits;
	shared->waits = stats->waits;
	shared->lost = stats->lost;
}

void shared_status_mark_end(struct shared_status *shared)
{
	shared->has_ended = true;
}

struct tiptoe_stats shared_status_stats(const struct shared_status *shared)
{
	/* First, so that with it the rest are final. */
	bool has_ended = shared->has_ended;

	return (struct tiptoe_stats){ .instructions = shared->instructions,
				      .syscalls = shared->syscalls,
				      .bytes = shared->bytes,
				      .files = shared->files,
				      .hits = shared->hits,
				      .waits = shared->waits,
				      .lost = shared->lost,
				      .has_ended = has_ended };
}

void shared_status_put_pcs(struct shared_status *shared, const struct tiptoe_chunk *chunk)
{
	uint64_t at = shared->pcs_done, end = at + MIN(chunk->instructions, TIPTOE_LATEST_PCS);
	uint64_t to_skip = chunk->instructions - (end - at);

	shared->pcs_begun = end;
	for_each_record(record, chunk) {
		if (record->type != TIPTOE_RECORD_INSTRUCTION || at == end)
			continue;
		if (to_skip) {
			to_skip--;
			continue;
		}
		atomic_store_explicit(&shared->pcs[at % PC_SLOTS].tid, chunk->tid,
				      memory_order_release);
		atomic_store_explicit(&shared->pcs[at++ % PC_SLOTS].pc,
				      ((const struct tiptoe_instruction *)record)->pc,
				      memory_order_release);
	}
	shared->pcs_done = end;
}

size_t shared_status_pcs(const struct shared_status *shared, struct tiptoe_pc *pcs, size_t capacity)
{
	uint64_t first, count;

	do {
		uint64_t end = shared->pcs_done;

		count = MIN(end, MIN(capacity, TIPTOE_LATEST_PCS));
		first = end - count;
		for (size_t i = 0; i < count; i++)
			pcs[i] = (struct tiptoe_pc){ shared->pcs[(first + i) % PC_SLOTS].tid,
						     shared->pcs[(first + i) % PC_SLOTS].pc };
	} while (shared->pcs_begun - first > PC_SLOTS);
	return count;
}

/* As a time, because the recorder is behind the target. */
void shared_status_ask_for_anchor(struct shared_status *shared)
{
	shared->anchors_ns[shared->anchor_count++ % ANCHOR_SLOTS] = clock_ns();
}

bool shared_status_wants_anchor(const struct shared_status *shared, uint64_t since_ns,
				uint64_t until_ns)
{
	uint64_t count = shared->anchor_count, oldest_ns = UINT64_MAX;

	for (uint64_t i = 0; i < MIN(count, ANCHOR_SLOTS); i++) {
		uint64_t asked_ns = shared->anchors_ns[i];

		if (asked_ns > since_ns && asked_ns <= until_ns)
			return true;
		oldest_ns = MIN(oldest_ns, asked_ns);
	}
	/* Its request may have been overwritten, and a spare anchor does no harm. */
	return count > ANCHOR_SLOTS && since_ns < oldest_ns;
}
