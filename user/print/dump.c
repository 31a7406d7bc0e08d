// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "analysis/loops/folding.h"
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
	struct tracker *tracker; /* with --fold */
	struct folding folding;
};

static void enter_thread(struct dump *dump, const struct cursor_thread *thread, uint64_t n)
{
	/* In JSON every line has its tid, so only a real switch is worth a line. */
	if (thread != dump->current &&
	    (dump->current ? !(dump->options->json && dump->options->only_syscalls) :
			     !dump->options->json))
		listing_thread_switch(&dump->listing, n, thread->tid);
	dump->current = thread;
}

static void end_fold(struct dump *dump)
{
	const struct fold fold = folding_end(&dump->folding);
	json_t *object;

	if (!fold.instructions)
		return;
	object = listing_put_pc(listing_object("loop", fold.n, fold.tid), fold.module, fold.pc);
	json_put(object, "count", json_count(fold.passes));
	json_put(object, "instructions", json_count(fold.instructions));
	json_put(object, "syscalls", json_count(fold.syscalls));
	if (dump->options->json) {
		print_json(object);
		return;
	}
	print_tab(LOCATION_COLUMN, 0);
	print_location_of(object, "--- loop at ", BLUE, YELLOW);
	print(BOLD, ": %" PRIu64 " passes so far", fold.passes);
	print(DIM, "; %" PRIu64 " instruction%s left out", fold.instructions,
	      fold.instructions == 1 ? "" : "s");
	if (fold.syscalls)
		print(MAGENTA, ", with %" PRIu64 " system call%s", fold.syscalls,
		      fold.syscalls == 1 ? "" : "s");
	print_newline();
	json_decref(object);
}

/* Lets go of the held call. It is listed here if it turned out to have no instruction. */
static void release_syscall(struct dump *dump, bool is_alone)
{
	if (dump->holder && is_alone && !dump->folding.fold.instructions) {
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

static void dump_inst(struct dump *dump, const struct cursor_item *item, const struct frame *frame)
{
	const struct qbdt_record *record = item->record;

	release_syscall(dump, !record->inst.svc || dump->held.index + 1 != record->syscalls);
	if ((dump->options->only_syscalls && !record->inst.svc) ||
	    (frame && folding_hides(&dump->folding, dump->cursor, item, frame)))
		return;
	end_fold(dump);
	enter_thread(dump, item->thread, record->n);
	if (dump->options->only_syscalls)
		listing_syscall_of(&dump->listing, item);
	else
		listing_inst(&dump->listing, item, true);
}

static void dump_item(struct dump *dump, const struct cursor_item *item)
{
	const struct frame *frame = dump->tracker ? tracker_feed(dump->tracker, item) : NULL;
	const struct qbdt_record *record = item->record;
	const bool is_signal = !item->record && item->event->type == META_SIGNAL;

	if (!item->thread)
		return;
	if (record && record->kind == QBDT_SVC) {
		dump_svc(dump, item);
	} else if (record && record->kind == QBDT_INST) {
		dump_inst(dump, item, frame);
	} else if (is_signal ? !(dump->options->only_syscalls && dump->options->json) :
			       !dump->options->only_syscalls && !dump->folding.fold.instructions &&
				       listing_has_event(item)) {
		end_fold(dump);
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
	end_fold(dump);
	if (selection_is_full(&dump->selection) || output_failed())
		return 0;
	if (selection_end(&dump->selection, dump->cursor))
		return -1;
	if (dump->cursor->ending && !cursor_error(dump->cursor)->code &&
	    !(dump->options->only_syscalls && dump->options->json))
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
	dump.listing.data_size = options->data_size;
	dump.listing.numbers_syscalls = options->only_syscalls && trace_has_instructions(trace);
	dump.tracker = options->folds ? tracker_new(dump.cursor, (struct tracker_hooks){}) : NULL;
	if (!selection_begin(&dump.selection, dump.cursor))
		result = list_all(&dump);
	if (dump.tracker)
		tracker_finish(dump.tracker, false);
	folding_free(&dump.folding);
	cursor_close(dump.cursor);
	return result;
}
