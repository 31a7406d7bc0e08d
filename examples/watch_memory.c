// SPDX-License-Identifier: MIT
/* Shows the next few writes of a running process to some of its memory. Run it as root. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tiptoe.h>

static enum tiptoe_action show(const struct tiptoe_event *event, void *left)
{
	printf("%s+0x%" PRIx64 " wrote 0x%" PRIx64 ": ", event->module ? event->module : "?",
	       event->module_offset, event->addr);
	for (uint64_t i = 0; event->value && i < event->size; i++)
		printf("%02x", event->value[i]);
	putchar('\n');
	return --*(long *)left > 0 ? TIPTOE_CONTINUE : TIPTOE_END;
}

static int watch(pid_t pid, uint64_t addr, uint64_t size, long count)
{
	struct tiptoe_observer *observer = tiptoe_observer_new();
	struct tiptoe_hook hook = {
		.size = sizeof(hook),
		.events = TIPTOE_EVENT_WRITE,
		.callback = show,
		.data = &count,
		.data_start = addr,
		.data_end = addr + size,
	};
	struct tiptoe_options options = {
		.size = sizeof(options),
		.pids = &pid,
		.pid_count = 1,
		.flags = TIPTOE_OPTION_NO_CHILDREN,
		.output = "watched.bin",
		.observer = observer,
	};
	struct tiptoe_recorder *recorder = NULL;
	int failed = tiptoe_observe(observer, &hook) || !(recorder = tiptoe_open(&options)) ||
		     tiptoe_start(recorder) || tiptoe_wait(recorder, NULL);

	tiptoe_close(recorder);
	tiptoe_observer_free(observer);
	return failed;
}

int main(int argc, char **argv)
{
	if (argc != 5) {
		fputs("Usage: watch_memory PID ADDRESS BYTES WRITES\n", stderr);
		return 2;
	}
	return watch((pid_t)strtol(argv[1], NULL, 10), strtoull(argv[2], NULL, 16),
		     strtoull(argv[3], NULL, 0), strtol(argv[4], NULL, 10));
}
