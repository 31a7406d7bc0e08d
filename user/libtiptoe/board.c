// SPDX-License-Identifier: MIT
#include "libtiptoe/board.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "util/clock.h"
#include "record/chunks.h"

#define ANCHOR_SLOTS 256
/* More than are given out, so that a reader seldom finds its pcs overwritten. */
#define PC_SLOTS (4 * TIPTOE_LATEST_PCS)

struct board {
	_Atomic uint64_t instructions, syscalls, bytes, files, hits, waits, lost, has_ended;

	_Atomic uint64_t anchor_count;
	_Atomic uint64_t anchors_ns[ANCHOR_SLOTS];

	/* Slots up to @pcs_begun may be changing, and those up to @pcs_done have been written. */
	_Atomic uint64_t pcs_begun, pcs_done;
	struct {
		_Atomic uint64_t tid, pc;
	} pcs[PC_SLOTS];
};

struct board *board_map(void)
{
	struct board *board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (board != MAP_FAILED)
		return board;
	report_error("cannot map the recorder's counters: %m");
	return NULL;
}

void board_unmap(struct board *board)
{
	if (board)
		munmap(board, sizeof(*board));
}

void board_clear(struct board *board)
{
	board_put_stats(board, &(struct tiptoe_stats){});
	board->has_ended = false;
	board->anchor_count = 0;
	board->pcs_done = 0;
	board->pcs_begun = 0;
}

void board_put_stats(struct board *board, const struct tiptoe_stats *stats)
{
	board->instructions = stats->instructions;
	board->syscalls = stats->syscalls;
	board->bytes = stats->bytes;
	board->files = stats->files;
	board->hits = stats->hits;
	board->waits = stats->waits;
	board->lost = stats->lost;
}

void board_mark_end(struct board *board)
{
	board->has_ended = true;
}

struct tiptoe_stats board_stats(const struct board *board)
{
	/* First, so that with it the rest are final. */
	bool has_ended = board->has_ended;

	return (struct tiptoe_stats){ .instructions = board->instructions,
				      .syscalls = board->syscalls,
				      .bytes = board->bytes,
				      .files = board->files,
				      .hits = board->hits,
				      .waits = board->waits,
				      .lost = board->lost,
				      .has_ended = has_ended };
}

void board_put_pcs(struct board *board, const struct tiptoe_chunk *chunk)
{
	uint64_t at = board->pcs_done, end = at + MIN(chunk->instructions, TIPTOE_LATEST_PCS);
	uint64_t to_skip = chunk->instructions - (end - at);

	board->pcs_begun = end;
	for_each_record(record, chunk) {
		if (record->type != TIPTOE_RECORD_INSTRUCTION || at == end)
			continue;
		if (to_skip) {
			to_skip--;
			continue;
		}
		atomic_store_explicit(&board->pcs[at % PC_SLOTS].tid, chunk->tid,
				      memory_order_release);
		atomic_store_explicit(&board->pcs[at++ % PC_SLOTS].pc,
				      ((const struct tiptoe_instruction *)record)->pc,
				      memory_order_release);
	}
	board->pcs_done = end;
}

size_t board_pcs(const struct board *board, struct tiptoe_pc *pcs, size_t capacity)
{
	uint64_t first, count;

	do {
		uint64_t end = board->pcs_done;

		count = MIN(end, MIN(capacity, TIPTOE_LATEST_PCS));
		first = end - count;
		for (size_t i = 0; i < count; i++)
			pcs[i] = (struct tiptoe_pc){ board->pcs[(first + i) % PC_SLOTS].tid,
						     board->pcs[(first + i) % PC_SLOTS].pc };
	} while (board->pcs_begun - first > PC_SLOTS);
	return count;
}

/* As a time, because the recorder is behind the target. */
void board_ask_for_anchor(struct board *board)
{
	board->anchors_ns[board->anchor_count++ % ANCHOR_SLOTS] = clock_ns();
}

bool board_wants_anchor(const struct board *board, uint64_t since_ns, uint64_t until_ns)
{
	uint64_t count = board->anchor_count, oldest_ns = UINT64_MAX;

	for (uint64_t i = 0; i < MIN(count, ANCHOR_SLOTS); i++) {
		uint64_t asked_ns = board->anchors_ns[i];

		if (asked_ns > since_ns && asked_ns <= until_ns)
			return true;
		oldest_ns = MIN(oldest_ns, asked_ns);
	}
	/* Its request may have been overwritten, and a spare anchor does no harm. */
	return count > ANCHOR_SLOTS && since_ns < oldest_ns;
}
