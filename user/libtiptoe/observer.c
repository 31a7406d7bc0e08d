// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <strings.h>

#include "arch/arch.h"
#include "libtiptoe/events.h"
#include "libtiptoe/sized.h"
#include "util/alloc.h"

#define KNOWN_EVENTS (2 * TIPTOE_EVENT_TRANSFER_RETURN - 1)

struct tiptoe_observer *tiptoe_observer_new(void)
{
	return xcalloc(1, sizeof(struct tiptoe_observer));
}

int tiptoe_observe(struct tiptoe_observer *observer, const struct tiptoe_hook *hook)
{
	struct tiptoe_hook copy;

	if (sized_take(&copy, sizeof(copy), hook, "tiptoe_hook"))
		return -1;
	if (!copy.callback || !copy.events || copy.events > KNOWN_EVENTS)
		return report_error("a hook needs a callback, and events that this release knows");
	if ((copy.code_end && copy.code_end <= copy.code_start) ||
	    (copy.data_end && copy.data_end <= copy.data_start))
		return report_error("a hook's range has to end after its start");
	if (copy.mnemonic)
		copy.mnemonic = xstrdup(copy.mnemonic);
	ARRAY_ADD(observer->hooks, observer->count, observer->capacity) = copy;
	observer->events |= copy.events;
	return 0;
}

void tiptoe_observer_free(struct tiptoe_observer *observer)
{
	if (!observer)
		return;
	for (size_t i = 0; i < observer->count; i++)
		free((char *)observer->hooks[i].mnemonic);
	free(observer->hooks);
	free(observer);
}

int tiptoe_register_slot(enum qbdt_arch arch, const char *name)
{
	const struct arch *known = arch_by_qbdt_id(arch);

	for (int slot = 0; known && slot < QBDT_MAX_SLOTS; slot++)
		if (known->reg_names[slot] && !strcasecmp(known->reg_names[slot], name))
			return slot;
	return report_error("there is no general register called '%s'", name);
}
