// SPDX-License-Identifier: MIT
/* Moving in time. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "arch/register_names.h"
#include "print/commands.h"
#include "state/hit_scan.h"
#include "util/numbers.h"
#include "util/text.h"
#include "view/viewer.h"

#define MARGIN UINT64_C(150) /* instructions that are listed on either side, at least */
#define MAX_CHOSEN_BYTES (1 << 20)

static void name_operand(struct viewer *viewer, const struct qbdt_inst *inst)
{
	const struct disassembly *text =
		disassemble(viewer->cursor->disassembler, inst->pc, inst->code, inst->code_size);
	char *name = viewer->now.operand;

	snprintf(name, sizeof(viewer->now.operand), "%.*s", (int)strcspn(text->operands, ", "),
		 text->operands);
	if (!register_called(viewer->trace->arch, name, &(struct named_register){}) ||
	    text_is_one_of(text->mnemonic, "cmp cmn tst test ccmp ccmn fcmp fcmpe bt"))
		*name = '\0';
}

static void take_moment(struct viewer *viewer, const struct qbdt_record *record,
			const struct address_map *map)
{
	const struct qbdt_inst *inst = &record->inst;
	const struct arch *arch = viewer->trace->arch;
	struct view_moment *now = &viewer->now;

	viewer->earlier = now->exists ? now->state : *record->before;
	*now = (struct view_moment){
		record->n,	 record->tid,
		inst->pc,	 ranges_get(&map->ranges, inst->pc),
		*record->before, arch->control(inst->pc, inst->code, inst->code_size).kind,
		inst->reg_mask,	 inst->vector_mask,
		.exists = true
	};
	for (const struct qbdt_access *access = inst->accesses;
	     access < inst->accesses + inst->access_count; access++) {
		const bool writes = access->direction & QBDT_WRITE;
		const uint64_t addr = access->addr & arch->address_mask;

		if (now->size && writes == now->writes && addr == now->addr + now->size) {
			now->size += access->size;
		} else if (!now->size || writes > now->writes) {
			now->addr = addr;
			now->size = access->size;
			now->writes = writes;
		}
	}
	name_operand(viewer, inst);
	viewer->frame = 0;
	if (viewer->is_pinned || (viewer->size && !now->size))
		return;
	viewer->addr = now->size ? now->addr : now->state.regs[arch->sp_slot];
	viewer->size = now->size ?: arch->word_size;
}

bool view_go(struct viewer *viewer, uint64_t n)
{
	const struct cursor_item *item;
	struct timeline_step step;

	if (!viewer->trace || n == NO_MOMENT)
		return false;
	if (viewer->timeline && timeline_step_at(viewer->timeline, n, &step))
		take_moment(viewer, &step.unpacked.record, timeline_modules(viewer->timeline, n));
	else if (!viewer->timeline && (item = cursor_go_to(viewer->cursor, n)))
		take_moment(viewer, item->record, &viewer->cursor->map);
	else
		return false;
	return true;
}

bool view_jump(struct viewer *viewer, uint64_t n)
{
	const uint64_t from = viewer->now.n;

	if (!view_go(viewer, n))
		return false;
	if (!viewer->is_pinned && !viewer->now.size) {
		viewer->addr = viewer->now.state.regs[viewer->trace->arch->sp_slot];
		viewer->size = viewer->trace->arch->word_size;
	}
	if (viewer->history_at + 2 > MAX_HISTORY)
		memmove(viewer->history, viewer->history + 1, --viewer->history_at * sizeof(n));
	viewer->history[viewer->history_at++] = from;
	viewer->history[viewer->history_at] = n;
	viewer->history_count = viewer->history_at + 1;
	return true;
}

void view_travel(struct viewer *viewer, int direction)
{
	if (viewer->history_at + direction >= viewer->history_count) {
		report_note("the history has no %s place", direction < 0 ? "earlier" : "later");
		return;
	}
	viewer->history[viewer->history_at] = viewer->now.n;
	view_go(viewer, viewer->history[viewer->history_at += direction]);
}

void view_scroll(struct viewer *viewer, int64_t distance)
{
	const uint64_t n = viewer->now.n;

	/* Without the index, the end is not known. */
	if (distance < 0)
		view_go(viewer, n - MIN(n, (uint64_t)-distance));
	else if (!view_go(viewer, n + distance) && viewer_await_index(viewer))
		view_go(viewer, viewer->timeline->count - 1);
}

static uint64_t neighbour(const struct viewer *viewer, int direction)
{
	return timeline_thread_step(viewer->timeline, viewer->now.tid,
				    viewer->now.n + (direction > 0), direction < 0);
}

void view_step(struct viewer *viewer, int direction)
{
	if (viewer_await_index(viewer) && !view_go(viewer, neighbour(viewer, direction)))
		report_note("this is the thread's %s instruction",
			    direction < 0 ? "first" : "last");
}

/* The call that returns at @n. Tail calls return with it. */
static uint64_t outermost_call(struct timeline *timeline, uint64_t n)
{
	size_t count, i = 0;
	struct past_frame *frames = frame_reader_stack(timeline->frames, n, &count);

	while (i < count && frames[i].kind == FRAME_TAIL_CALL)
		i++;
	n = i < count && frames[i].call_n.has ? frames[i].call_n.value : n;
	free(frames);
	return n;
}

void view_step_over(struct viewer *viewer, int direction)
{
	struct timeline_step step;
	const struct qbdt_inst *inst = &step.unpacked.record.inst;
	uint64_t n;

	if (!viewer_await_index(viewer))
		return;
	n = neighbour(viewer, direction);
	if (!timeline_step_at(viewer->timeline, n, &step)) {
		view_step(viewer, direction);
	} else if (direction < 0) {
		view_go(viewer,
			viewer->trace->arch->control(inst->pc, inst->code, inst->code_size).kind ==
					CONTROL_RETURN ?
				outermost_call(viewer->timeline, n) :
				n);
	} else if (viewer->now.control != CONTROL_CALL ||
		   timeline_call_of(viewer->timeline, n) != viewer->now.n) {
		view_go(viewer, n);
	} else if (!view_go(viewer, timeline_return_of(viewer->timeline, n))) {
		report_note("this call does not return in the trace; s steps into it");
	}
}

void view_step_out(struct viewer *viewer, int direction)
{
	if (viewer_await_index(viewer) &&
	    !view_jump(viewer, (direction < 0 ? timeline_call_of : timeline_return_of)(
				       viewer->timeline, viewer->now.n)))
		report_note("the trace does not have this function's %s",
			    direction < 0 ? "call" : "return");
}

/* Returns 1 if it has gone to the first hit, 0 if there is none, and -1 if it has given up. */
static int go_to_hit(struct viewer *viewer, const struct hit_filter *filter)
{
	struct hit_scan *scan = hit_scan_open(viewer->trace, filter);
	int result = scan ? 0 : -1;

	for (size_t epochs = 0; !result && hit_scan_next(scan); epochs++)
		result = scan->count ? view_jump(viewer, scan->hits->n) :
				       -(epochs > 4 &&
					 viewer_is_cancelled("searching", scan->done, scan->total));
	result = scan && scan->has_failed ? -1 : result;
	hit_scan_close(scan);
	return result;
}

static void find(struct viewer *viewer, struct hit_filter filter, int direction, const char *what)
{
	if (!viewer_await_index(viewer))
		return;
	filter.backwards = direction < 0;
	filter.first = filter.backwards ? 0 : viewer->now.n + 1;
	filter.end = filter.backwards ? viewer->now.n : viewer->timeline->count;
	if (!go_to_hit(viewer, &filter))
		report_note("the trace has no %s %s", direction < 0 ? "earlier" : "later", what);
}

void view_find_run(struct viewer *viewer, int direction)
{
	find(viewer, (struct hit_filter){ SCAN_RUNS, .addr = viewer->now.pc }, direction,
	     "run of this instruction");
}

static void find_memory(struct viewer *viewer, unsigned int kinds, int direction, const char *what)
{
	const bool was_pinned = viewer->is_pinned;

	/* The same key must lead on, whatever else the next instruction touches. */
	viewer->is_pinned = true;
	find(viewer, (struct hit_filter){ kinds, .addr = viewer->addr, .size = viewer->size },
	     direction, what);
	viewer->is_pinned = was_pinned;
}

void view_find_access(struct viewer *viewer, int direction)
{
	if (viewer->focus == PANE_REGISTERS)
		find(viewer,
		     (struct hit_filter){ .reg = view_register_name(viewer, viewer->reg),
					  .tid = viewer->now.tid },
		     direction, "change of this register");
	else
		find_memory(viewer, SCAN_READS | SCAN_WRITES, direction, "access to these bytes");
}

void view_find_write(struct viewer *viewer, int direction)
{
	if (viewer->focus == PANE_REGISTERS)
		view_find_access(viewer, direction);
	else
		find_memory(viewer, SCAN_WRITES, direction, "write to these bytes");
}

void view_show_memory(struct viewer *viewer, const char *text)
{
	const struct cursor_item *item = cursor_go_to(viewer->cursor, viewer->now.n);
	struct locspec loc;

	if (!*text) {
		viewer->is_pinned = false;
	} else if (item && !locspec_resolve_at(viewer->cursor, item->record, text, MAX_CHOSEN_BYTES,
					       &loc)) {
		viewer->addr = loc.addr;
		viewer->size = loc.size ?: viewer->trace->arch->word_size;
		viewer->is_pinned = true;
		viewer->focus = PANE_MEMORY;
	}
}

void view_go_to_text(struct viewer *viewer, const char *text)
{
	struct hit_filter filter = { SCAN_RUNS, text, .size = 1, .first = viewer->now.n + 1 };
	uint64_t n;
	int found;

	if (number_before_end(text) && !viewer_await_index(viewer))
		return;
	if (strncasecmp(text, "0x", 2) != 0 &&
	    number_parse_position(text, viewer->timeline ? viewer->timeline->count : 0, &n)) {
		if (!view_jump(viewer, n) && viewer_await_index(viewer))
			report_error("there is no instruction %s: the trace has %" PRIu64, text,
				     viewer->timeline->count);
		return;
	}
	if (number_before_end(text) && viewer->timeline) {
		report_error("there is no instruction %s: the trace has %" PRIu64, text,
			     viewer->timeline->count);
	} else if (locspec_has_register(viewer->trace->arch, text)) {
		view_show_memory(viewer, text);
	} else if (viewer_await_index(viewer)) {
		filter.end = viewer->timeline->count;
		found = go_to_hit(viewer, &filter);
		filter.first = 0;
		if (!found && !go_to_hit(viewer, &filter)) {
			report_note("no code ran there, so this is its memory");
			view_show_memory(viewer, text);
		}
	}
}

static size_t row_of(const struct view_rows *rows, uint64_t n)
{
	size_t row = 0;

	while (row < rows->count && !(rows->list[row].is_inst && rows->list[row].n == n))
		row++;
	return row;
}

size_t view_load_listing(struct viewer *viewer)
{
	const uint64_t n = viewer->now.n;
	struct view_rows *rows = &viewer->listing;
	struct dump_options options = { { n - MIN(n, 2 * MARGIN), .count = 4 * MARGIN },
					.data_size = 64 };
	size_t size, row = row_of(rows, n);
	const size_t above = row - viewer->listing_top;
	const bool is_near = row < rows->count;
	char *text, *rest, *line;
	FILE *stream;

	if (is_near && row_of(rows, n - MIN(n, MARGIN)) < rows->count &&
	    (row_of(rows, n + MARGIN) < rows->count ||
	     (viewer->timeline && row_of(rows, viewer->timeline->count - 1) < rows->count)))
		return row;
	if (!(stream = open_memstream(&text, &size)))
		out_of_memory();
	output_divert_marked(stream);
	print_dump(viewer->trace, &options);
	output_divert(NULL);
	fclose(stream);
	view_free_rows(rows);
	for (rest = text; (line = strsep(&rest, "\n")) && rest;)
		view_add_row(rows, line);
	free(text);
	row = row_of(rows, n);
	viewer->listing_top = is_near && above <= row ? row - above : SIZE_MAX;
	return row;
}
