// SPDX-License-Identifier: MIT
#include "read/dump.h"

#include <inttypes.h>

#include "read/listing.h"

struct dump {
	const struct dump_options *options;
	struct replay *trace;
	struct listing listing;
	struct selection selection;
	const struct replay_thread *current;

	/* A system call is listed after its instruction, though its record comes first. */
	struct listed_syscall held;
	const struct replay_thread *holder;
};

static void enter_thread(struct dump *dump, const struct replay_thread *thread, uint64_t n)
{
	/* In JSON every line has its tid, so only a real switch is worth a line. */
	if (thread != dump->current && (dump->current || !dump->options->json))
		list_thread_switch(&dump->listing, n, thread->tid);
	dump->current = thread;
}

static struct listed_syscall syscall_of(const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = record->kind == QBDT_INST ? &record->inst : NULL;

	return (struct listed_syscall){ .n = record->n,
					.index = record->syscalls - !!inst,
					.tid = record->tid,
					.pc = record->pc,
					.svc = inst ? *inst->svc : record->svc,
					.meta = item->syscall,
					.inst = inst };
}

/* Lets go of the held call. It is listed here if it turned out to have no instruction. */
static void release_syscall(struct dump *dump, bool is_alone)
{
	if (dump->holder && is_alone) {
		enter_thread(dump, dump->holder, dump->held.n);
		list_syscall(&dump->listing, &dump->held);
	}
	json_decref(dump->held.meta);
	dump->held.meta = NULL;
	dump->holder = NULL;
}

static void dump_svc(struct dump *dump, const struct replay_item *item)
{
	release_syscall(dump, true);
	dump->held = syscall_of(item);
	json_incref(dump->held.meta);
	dump->holder = item->thread;
	/* Without an anchor, no instruction can follow. */
	if (!item->record->before)
		release_syscall(dump, true);
}

static void dump_inst(struct dump *dump, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;

	release_syscall(dump, !record->inst.svc || dump->held.index + 1 != record->syscalls);
	enter_thread(dump, item->thread, record->n);
	list_inst(&dump->listing, item);
	if (record->inst.svc) {
		struct listed_syscall call = syscall_of(item);

		list_syscall(&dump->listing, &call);
	}
}

static void dump_item(struct dump *dump, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;

	if (!item->thread)
		return;
	if (record && record->kind == QBDT_SVC) {
		dump_svc(dump, item);
	} else if (record && record->kind == QBDT_INST) {
		dump_inst(dump, item);
	} else if (is_listed_event(item)) {
		enter_thread(dump, item->thread, record ? record->n : item->event->n);
		list_event(&dump->listing, item);
	}
}

static int list_all(struct dump *dump)
{
	const struct replay_item *item;

	if (dump->trace->is_x64dbg && !dump->options->json) {
		print_tab(PLACE_COLUMN, 0);
		print(DIM,
		      "--- x64dbg cannot tell a read from a write that changes nothing: those, "
		      "and all sizes, are inferred from the code");
		print_newline();
	}
	while (!output_failed() && (item = selection_next(&dump->selection, dump->trace)))
		dump_item(dump, item);
	release_syscall(dump, true);
	if (selection_is_full(&dump->selection) || output_failed())
		return 0;
	if (selection_end(&dump->selection, dump->trace))
		return -1;
	if (dump->trace->ending && !replay_error(dump->trace)->code)
		list_ending(&dump->listing);
	return 0;
}

int dump_show(const char *path, const struct dump_options *options)
{
	struct dump dump = { .options = options,
			     .selection = options->selection,
			     .trace = replay_open(path, 0) };
	int result = -1;

	if (!dump.trace)
		return -1;
	listing_init(&dump.listing, dump.trace, options->json, options->state);
	if (!selection_begin(&dump.selection, dump.trace))
		result = list_all(&dump);
	replay_close(dump.trace);
	return result;
}
