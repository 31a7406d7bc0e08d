// SPDX-License-Identifier: MIT
#include "print/commands.h"

#include "print/listing.h"

struct dump {
	const struct dump_options *options;
	struct cursor *cursor;
	struct listing listing;
	struct selection selection;
	const struct cursor_thread *current;

	/* A system call is listed after its instruction, though its record comes first. */
	struct cursor_syscall held;
	const struct cursor_thread *holder;
};

static void enter_thread(struct dump *dump, const struct cursor_thread *thread, uint64_t n)
{
	/* In JSON every line has its tid, so only a real switch is worth a line. */
	if (thread != dump->current && (dump->current || !dump->options->json))
		listing_thread_switch(&dump->listing, n, thread->tid);
	dump->current = thread;
}

/* Lets go of the held call. It is listed here if it turned out to have no instruction. */
static void release_syscall(struct dump *dump, bool is_alone)
{
	if (dump->holder && is_alone) {
		enter_thread(dump, dump->holder, dump->held.n);
		listing_syscall(&dump->listing, &dump->held, NULL);
	}
	if (dump->holder)
		meta_event_clear(&dump->held.line);
	dump->holder = NULL;
}

static void dump_svc(struct dump *dump, const struct cursor_item *item)
{
	release_syscall(dump, true);
	dump->held = cursor_copy_syscall(item);
	dump->holder = item->thread;
	/* Without an anchor, no instruction can follow. */
	if (!item->record->before)
		release_syscall(dump, true);
}

static void dump_inst(struct dump *dump, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;

	release_syscall(dump, !record->inst.svc || dump->held.index + 1 != record->syscalls);
	enter_thread(dump, item->thread, record->n);
	listing_inst(&dump->listing, item, true);
}

static void dump_item(struct dump *dump, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;

	if (!item->thread)
		return;
	if (record && record->kind == QBDT_SVC) {
		dump_svc(dump, item);
	} else if (record && record->kind == QBDT_INST) {
		dump_inst(dump, item);
	} else if (listing_has_event(item)) {
		enter_thread(dump, item->thread, cursor_item_n(item));
		listing_event(&dump->listing, item);
	}
}

static int list_all(struct dump *dump)
{
	const struct cursor_item *item;

	if (!trace_can(dump->cursor->trace, TRACE_HAS_EXACT_ACCESSES) && !dump->options->json) {
		print_tab(LOCATION_COLUMN, 0);
		print_line(DIM,
			   "--- %s cannot tell a read from a write that changes nothing: those, "
			   "and all sizes, are inferred from the code",
			   dump->cursor->trace->backend->name);
	}
	while (!output_failed() && (item = selection_next(&dump->selection, dump->cursor)))
		dump_item(dump, item);
	release_syscall(dump, true);
	if (selection_is_full(&dump->selection) || output_failed())
		return 0;
	if (selection_end(&dump->selection, dump->cursor))
		return -1;
	if (dump->cursor->ending && !cursor_error(dump->cursor)->code)
		listing_ending(&dump->listing);
	return 0;
}

int print_dump(const struct trace *trace, const struct dump_options *options)
{
	struct dump dump = { .options = options,
			     .selection = options->selection,
			     .cursor = cursor_open(trace, 0) };
	int result = -1;

	if (!dump.cursor)
		return -1;
	listing_init(&dump.listing, dump.cursor, options->json, options->state);
	if (!selection_begin(&dump.selection, dump.cursor))
		result = list_all(&dump);
	cursor_close(dump.cursor);
	return result;
}
