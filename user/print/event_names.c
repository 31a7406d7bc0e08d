// SPDX-License-Identifier: MIT
/* The C library's names serve, as every architecture that we read has Linux's generic numbers. */
#include "print/event_names.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

#define MAX_ERRNO 4095

/* What a call returns inside the kernel when a signal interrupts it. No program sees these. */
static const struct restart {
	int number;
	const char *name, *meaning;
} restarts[] = {
	{ 512, "ERESTARTSYS", "interrupted; restarted unless a handler without SA_RESTART runs" },
	{ 513, "ERESTARTNOINTR", "interrupted; restarted" },
	{ 514, "ERESTARTNOHAND", "interrupted; restarted unless a handler runs" },
	{ 516, "ERESTART_RESTARTBLOCK", "interrupted; continued unless a handler runs" },
};

const char *names_signal(uint64_t number)
{
	static char text[32];
	const char *name = number < NSIG ? sigabbrev_np((int)number) : NULL;

	if (name)
		snprintf(text, sizeof(text), "SIG%s", name);
	else
		snprintf(text, sizeof(text), "signal %" PRIu64, number);
	return text;
}

static const struct restart *find_restart(uint64_t result)
{
	for (size_t i = 0; i < ARRAY_SIZE(restarts); i++)
		if (-result == (uint64_t)restarts[i].number)
			return &restarts[i];
	return NULL;
}

const char *names_error(uint64_t result)
{
	const struct restart *restart = find_restart(result);

	if (!result || -result > MAX_ERRNO)
		return NULL;
	return restart ? restart->name : strerrorname_np((int)-result);
}

const char *names_error_meaning(uint64_t result)
{
	const struct restart *restart = find_restart(result);

	return restart ? restart->meaning : strerrordesc_np((int)-result);
}

static char *describe_death(const struct cursor *cursor)
{
	const struct meta_end *end = &cursor->ending->end;
	const char *name = names_signal(end->signal.value);
	char *location, *text, addr[48] = "";

	if (!end->pc.has)
		return xasprintf("killed by %s", name);
	if (end->addr.has)
		snprintf(addr, sizeof(addr), ", address 0x%" PRIx64, end->addr.value);
	location = cursor_describe(cursor, end->pc.value);
	text = xasprintf("killed by %s at %s in thread %" PRIu64 "%s", name, location,
			 end->tid.value, addr);
	free(location);
	return text;
}

char *names_describe_ending(const struct cursor *cursor)
{
	static const char *const phrases[REASON_ERROR] = {
		[REASON_EXEC] = "ran another program, which has its own file",
		[REASON_EXEC_32_BIT] = "ran a 32-bit program, which went on untraced",
		[REASON_MAX_INSNS] = "reached --max-insns",
		[REASON_DURATION] = "reached --duration",
		[REASON_INTERRUPTED] = "the recorder was interrupted",
		[REASON_STALLED] = "a thread waited for room longer than --max-stall",
		[REASON_MAX_HITS] = "reached --max-hits",
		[REASON_MAX_BYTES] = "reached --max-bytes",
		[REASON_LEFT_CGROUP] = "the process left the cgroup",
		[REASON_UPROBE] = "a thread met a uprobe, and went on untraced",
		[REASON_SAVED] = "was saved on SIGUSR2, and the recording went on",
		[REASON_NO_DEBUG_REGISTERS] = "no debug register was free for the trigger",
		[REASON_CUT] = "was cut here by tiptoe export",
		[REASON_EXCLUSIVE] = "a store-exclusive could never succeed while it was recorded",
		[REASON_KPROBES_OFF] = "kprobes were switched off",
		[REASON_WATCHPOINT] =
			"the next instruction hits a watchpoint, which QEMU cannot step",
		[REASON_NO_MEMORY] = "the module ran out of memory",
	};
	const struct meta_end *end = &cursor->ending->end;

	switch (end->reason) {
	case REASON_EXIT:
		return xasprintf("exited with status %" PRIu64, end->status.value);
	case REASON_SIGNAL:
		return describe_death(cursor);
	case REASON_RECOVERED:
		return xasprintf("was recovered up to here: %s", end->message);
	case REASON_ERROR:
		return xasprintf("the recorder failed: %s", end->message);
	default:
		return phrases[end->reason] ? xstrdup(phrases[end->reason]) :
					      meta_describe_cause(cursor->ending);
	}
}
