// SPDX-License-Identifier: MIT
#include "analysis/calls/walk.h"

#include "util/report.h"

static int check_choices(struct walk *walk)
{
	if (walk->cursor->trace->is_syscalls_only) {
		report_error("%s has system calls but no instructions", walk->cursor->trace->path);
		return report_hint("'tiptoe dump' lists them; or record without --syscalls-only");
	}
	if (selection_begin(&walk->selection, walk->cursor))
		return -1;
	return walk->function_text ?
		       locspec_resolve(walk->cursor, walk->function_text, &walk->function) :
		       0;
}

int walk_open(struct walk *walk, const struct trace *trace, size_t thread_data_size)
{
	walk->cursor = cursor_open(trace, thread_data_size);
	if (!walk->cursor)
		return -1;
	if (!check_choices(walk))
		return 0;
	cursor_close(walk->cursor);
	return -1;
}

bool walk_run(struct walk *walk, struct tracker_hooks hooks, walk_visitor *visit)
{
	struct tracker *tracker = tracker_new(walk->cursor, hooks);
	struct selection *selection = &walk->used;
	const struct cursor_item *item;
	bool goes_on = true;

	*selection = walk->selection;
	if (!selection->from || cursor_seek(walk->cursor, selection->from)) {
		while (goes_on && !selection_is_full(selection) &&
		       (item = cursor_next(walk->cursor))) {
			bool is_chosen = selection_takes(selection, walk->cursor, item);
			struct frame *frame;

			if (walk->watch)
				walk->watch(walk->watch_context, item);
			/* Calls are followed through the modules and threads that are not chosen, too. */
			frame = tracker_feed(tracker, item);
			if (item->thread &&
			    (is_chosen || selection_has_thread(selection, item->thread->tid)))
				goes_on = visit(hooks.context, item, frame, is_chosen);
		}
	}
	tracker_finish(tracker, !walk->passes++);
	return goes_on;
}

int walk_check(const struct walk *walk, bool met_function)
{
	if (selection_end(&walk->used, walk->cursor))
		return -1;
	if (met_function || !walk->function_text)
		return 0;
	report_error("no function ran at %s in the chosen part of %s", walk->function_text,
		     walk->cursor->trace->path);
	locspec_hint_at_miss(&walk->function);
	return report_hint(
		"'tiptoe calls' lists the functions; one without a name needs its start");
}

bool walk_has_thread_of(const struct walk *walk, const struct frame *frame)
{
	return selection_has_thread(&walk->selection, frame->tid);
}

bool walk_has_call(const struct walk *walk, const struct frame *frame)
{
	return walk_has_thread_of(walk, frame) &&
	       (selection_has_module(&walk->selection, frame->module) ||
		selection_has_module(&walk->selection, frame->call_module));
}

bool walk_is_function(const struct walk *walk, const struct module *module, uint64_t pc)
{
	const uint64_t addr = locspec_address_in(&walk->function, &walk->cursor->map, module);
	const struct symbol *symbol = location_in(module, addr).symbol;

	return pc == addr || (symbol && symbol == location_in(module, pc).symbol);
}
