/* SPDX-License-Identifier: MIT */
/* The records for leaving the scope and coming back. Each returns -1 if the writer failed. */
#ifndef TIPTOE_TRANSFERS_H
#define TIPTOE_TRANSFERS_H

#include "record/space.h"

int transfer_leave(struct space *space, struct space_thread *thread,
		   const struct tiptoe_leave *leave);
int transfer_enter(struct space *space, struct space_thread *thread,
		   const struct tiptoe_state *state);

#endif
