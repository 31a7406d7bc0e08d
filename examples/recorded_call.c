// SPDX-License-Identifier: MIT
/* Records one call of its own function, and counts the branches that it ran. Run it as root. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiptoe.h>

static uint64_t collatz(uint64_t n)
{
	uint64_t steps = 0;

	for (; n > 1; steps++)
		n = n % 2 ? 3 * n + 1 : n / 2;
	return steps;
}

static enum tiptoe_action count(const struct tiptoe_event *event, void *counter)
{
	(void)event;
	++*(uint64_t *)counter;
	return TIPTOE_CONTINUE;
}

int main(int argc, char **argv)
{
	uint64_t n = argc > 1 ? strtoull(argv[1], NULL, 0) : 27, steps, branches = 0;
	struct tiptoe_observer *observer = tiptoe_observer_new();
	struct tiptoe_hook hook = {
		.size = sizeof(hook),
		.events = TIPTOE_EVENT_BLOCK_EXIT,
		.callback = count,
		.data = &branches,
	};
	struct tiptoe_options options = {
		.size = sizeof(options),
		.output = "collatz.bin",
		.observer = observer,
	};
	struct tiptoe_stats stats = { .size = sizeof(stats) };
	struct tiptoe_recorder *recorder = NULL;
	int failed = tiptoe_observe(observer, &hook) || !(recorder = tiptoe_open(&options)) ||
		     tiptoe_run_call(recorder, (void (*)(void))collatz, &n, 1, &steps);

	if (!failed) {
		tiptoe_get_stats(recorder, &stats);
		printf("collatz(%" PRIu64 ") = %" PRIu64 ": %" PRIu64 " instructions and %" PRIu64
		       " branches in %s\n",
		       n, steps, stats.instructions, branches, tiptoe_output_path(recorder));
	}
	tiptoe_close(recorder);
	tiptoe_observer_free(observer);
	return failed;
}
