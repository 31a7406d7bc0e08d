/* SPDX-License-Identifier: MIT */
/* Memory that the caller shares with its recorder process. Neither ever waits for the other here. */
#ifndef TIPTOE_SHARED_STATUS_H
#define TIPTOE_SHARED_STATUS_H

#include "libtiptoe/tiptoe.h"
#include "uapi/records.h"

struct shared_status;

/* Reports why not, and returns NULL. */
struct shared_status *shared_status_map(void);
void shared_status_unmap(struct shared_status *shared);
void shared_status_clear(struct shared_status *shared);

/* For the recorder process. */
void shared_status_put_stats(struct shared_status *shared, const struct tiptoe_stats *stats);
void shared_status_put_pcs(struct shared_status *shared, const struct tiptoe_chunk *chunk);
bool shared_status_wants_anchor(const struct shared_status *shared, uint64_t since_ns,
				uint64_t until_ns);

/* For either. */
void shared_status_mark_end(struct shared_status *shared);

/* For the caller. */
struct tiptoe_stats shared_status_stats(const struct shared_status *shared);
size_t shared_status_pcs(const struct shared_status *shared, struct tiptoe_pc *pcs,
			 size_t capacity);
void shared_status_ask_for_anchor(struct shared_status *shared);

#endif
