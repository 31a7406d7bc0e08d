/* SPDX-License-Identifier: MIT */
/* Memory that the caller shares with its recorder process. Neither ever waits for the other here. */
#ifndef TIPTOE_BOARD_H
#define TIPTOE_BOARD_H

#include "libtiptoe/tiptoe.h"
#include "uapi.h"

struct board;

/* Reports why not, and returns NULL. */
struct board *board_map(void);
void board_unmap(struct board *board);
void board_clear(struct board *board);

/* For the recorder process. */
void board_put_stats(struct board *board, const struct tiptoe_stats *stats);
void board_put_pcs(struct board *board, const struct tiptoe_chunk *chunk);
bool board_wants_anchor(const struct board *board, uint64_t since_ns, uint64_t until_ns);

/* For either. */
void board_mark_end(struct board *board);

/* For the caller. */
struct tiptoe_stats board_stats(const struct board *board);
size_t board_pcs(const struct board *board, struct tiptoe_pc *pcs, size_t capacity);
void board_ask_for_anchor(struct board *board);

#endif
