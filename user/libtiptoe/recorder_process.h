/* SPDX-License-Identifier: MIT */
/* The far side of protocol.h and shared_status.h. */
#ifndef TIPTOE_RECORDER_PROCESS_H
#define TIPTOE_RECORDER_PROCESS_H

#include <signal.h>

#include "libtiptoe/shared_status.h"
#include "record/record.h"

/* In a child that was just forked with all signals blocked. The caller's own were @mask. */
_Noreturn void recorder_process_run(const struct record_options *options,
				    const struct tiptoe_observer *observer,
				    struct shared_status *shared, int socket, const sigset_t *mask);

#endif
