// SPDX-License-Identifier: MIT
/* Lists a trace's system calls, and its instructions whose mnemonic fits a pattern. */
#include <inttypes.h>
#include <stdio.h>
#include <tiptoe.h>

static enum tiptoe_action show(const struct tiptoe_event *event, void *unused)
{
	(void)unused;
	printf("%" PRIu64 " %s: ", event->n, event->symbol ? event->symbol : "?");
	if (event->kind == TIPTOE_EVENT_INSTRUCTION)
		printf("%s %s\n", event->mnemonic, event->operands);
	else if (event->has_result)
		printf("%s() = %" PRId64 "\n", event->name ? event->name : "?", event->result);
	else
		printf("%s()\n", event->name ? event->name : "?");
	return TIPTOE_CONTINUE;
}

int main(int argc, char **argv)
{
	struct tiptoe_hook hook = {
		.size = sizeof(hook),
		.events = TIPTOE_EVENT_SYSCALL,
		.callback = show,
	};
	struct tiptoe_observer *observer;
	int failed;

	if (argc != 3) {
		fputs("Usage: read_trace FILE PATTERN\n", stderr);
		return 2;
	}
	observer = tiptoe_observer_new();
	failed = tiptoe_observe(observer, &hook);
	hook.events = TIPTOE_EVENT_INSTRUCTION;
	hook.mnemonic = argv[2];
	failed = failed || tiptoe_observe(observer, &hook) || tiptoe_read(argv[1], observer);
	tiptoe_observer_free(observer);
	return failed;
}
