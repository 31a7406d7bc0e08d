/* SPDX-License-Identifier: MIT */
#ifndef TIPTOE_OBSERVER_H
#define TIPTOE_OBSERVER_H

#include "libtiptoe/tiptoe.h"

struct tiptoe_observer {
	struct tiptoe_hook *hooks;
	size_t count, capacity;
	uint64_t events; /* of all hooks */
};

/* All filters but the mnemonic, which costs more. */
bool observer_wants(const struct tiptoe_hook *hook, const struct tiptoe_event *event,
		    uint64_t address_mask);
bool observer_wants_mnemonic(const struct tiptoe_hook *hook, const struct tiptoe_event *event);

#endif
