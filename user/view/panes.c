// SPDX-License-Identifier: MIT
/* What is where on the screen. */
#include <curses.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "print/call_stack.h"
#include "state/memory_at.h"
#include "util/text.h"
#include "view/screen.h"
#include "view/viewer.h"

#define MIN_COLUMNS 40
#define MIN_LINES 8
#define WIDE 132
#define REGISTER_WIDTH 22
#define SIDE_WIDTH (2 * REGISTER_WIDTH)
#define ADDRESS_WIDTH 13
#define LABEL_WIDTH 8
#define MESSAGE_LINES 4
#define MAX_BYTES 1024
#define MARK(colour) (OUTPUT_MARK + (colour))

/* Each pane but the timeline has its heading on the line above its box. */
static void lay_out(struct viewer *viewer)
{
	struct view_box *boxes = viewer->boxes;
	const int top = viewer->now.exists ? 4 : 2, room = LINES - 1 - top;
	const int side = COLS - SIDE_WIDTH, low = MAX(4, room / 5), half = MIN(room / 2, 18);

	memset(boxes, 0, sizeof(viewer->boxes));
	boxes[PANE_LISTING] = (struct view_box){ top, 0, room, COLS };
	if (viewer->now.exists)
		boxes[PANE_TIMELINE] = (struct view_box){ 1, LABEL_WIDTH, 2, COLS - LABEL_WIDTH };
	if (!viewer->now.exists || COLS < 80 || LINES < 20 || viewer->help.is_open ||
	    (viewer->list.is_open && viewer->list.kind != LIST_FOLDED)) {
		viewer->focus = PANE_LISTING;
	} else if (COLS >= WIDE) {
		const int regs = MIN(17, room - 5);

		boxes[PANE_LISTING] = (struct view_box){ top, 0, room - low - 1, side - 1 };
		boxes[PANE_MEMORY] = (struct view_box){ top + room - low, 0, low, side - 1 };
		boxes[PANE_REGISTERS] = (struct view_box){ top, side, regs, SIDE_WIDTH };
		boxes[PANE_STACK] =
			(struct view_box){ top + regs + 1, side, room - regs - 1, SIDE_WIDTH };
	} else {
		const int below = top + room - half, left = SIDE_WIDTH - 1;

		boxes[PANE_LISTING].height = room - half - 1;
		boxes[PANE_REGISTERS] = (struct view_box){ below, 0, half, left - 1 };
		boxes[PANE_MEMORY] = (struct view_box){ below, left, half / 2, COLS - left };
		boxes[PANE_STACK] = (struct view_box){ below + half / 2 + 1, left,
						       half - half / 2 - 1, COLS - left };
	}
}

static void draw_heading(const struct viewer *viewer, enum view_pane pane, const char *title)
{
	const struct view_box *box = &viewer->boxes[pane];

	mvhline_set(box->top - 1, box->left, WACS_HLINE, box->width);
	mvchgat(box->top - 1, box->left, box->width, A_DIM, 0, NULL);
	screen_printf(box->top - 1, box->left + 1, box->width - 1,
		      viewer->focus == pane ? STYLE_CHOSEN : 0, "%c %s ", MARK(BOLD), title);
}

/* Keeps @chosen in sight, with some rows around it. */
static size_t scroll_to(size_t top, size_t chosen, size_t height)
{
	const size_t margin = MIN(height / 4, 4);

	if (top == SIZE_MAX || chosen + height < top || chosen > top + 2 * height)
		return chosen - MIN(chosen, height / 2);
	if (chosen < top + margin)
		return chosen - MIN(chosen, margin);
	return MAX(top + height, chosen + margin + 1) - height;
}

static int draw_row(const struct view_box *box, int line, size_t left, bool is_chosen, char sign,
		    const char *text)
{
	const unsigned int style = is_chosen ? STYLE_CHOSEN : 0;
	const int used = 1 + screen_put(box->top + line, box->left + 1, box->width - 1, left,
					style | STYLE_MARKS_CUT, text);

	screen_printf(box->top + line, box->left, 1, style, "%c%c", MARK(GREEN),
		      sign == ' ' && is_chosen ? '>' : sign);
	if (is_chosen)
		mvhline(box->top + line, box->left + used, ' ' | A_REVERSE, box->width - used);
	return used;
}

static const struct note *comment_at(struct viewer *viewer, uint64_t n)
{
	struct timeline_step step;
	const struct module *module;

	if (!viewer->notes.count || !viewer->timeline ||
	    !timeline_step_at(viewer->timeline, n, &step))
		return NULL;
	module =
		ranges_get(&timeline_modules(viewer->timeline, n)->ranges, step.unpacked.record.pc);
	return module ? notes_find(&viewer->notes, NOTE_COMMENT, module,
				   step.unpacked.record.pc - module->slide) :
			NULL;
}

static void draw_listing(struct viewer *viewer)
{
	const struct view_box *box = &viewer->boxes[PANE_LISTING];
	const size_t chosen = view_load_listing(viewer);
	const struct view_rows *rows = &viewer->listing;
	char *place = location_describe(viewer->now.module, viewer->now.pc);

	draw_heading(viewer, PANE_LISTING, place);
	free(place);
	viewer->listing_top = MIN(scroll_to(viewer->listing_top, chosen, box->height),
				  rows->count - MIN(rows->count, (size_t)box->height));
	/* After the last instruction comes how the run ended. */
	if (viewer->timeline && viewer->now.n + 1 == viewer->timeline->count)
		viewer->listing_top =
			MIN(chosen, rows->count - MIN(rows->count, (size_t)box->height));
	for (size_t i = viewer->listing_top;
	     i < MIN(rows->count, viewer->listing_top + box->height); i++) {
		const struct view_row *row = &rows->list[i];
		const int line = (int)(i - viewer->listing_top);
		const struct note *note = row->is_inst ? comment_at(viewer, row->n) : NULL;
		const int used = draw_row(
			box, line, viewer->listing_left, i == chosen,
			row->is_inst && notes_find(&viewer->notes, NOTE_BOOKMARK, NULL, row->n) ?
				'*' :
				' ',
			row->text);
		const int at = note ? MAX(MIN(used, box->width - (int)strlen(note->text) - 4),
					  box->width / 2) :
				      0;

		if (note)
			screen_printf(box->top + line, at, box->width - at,
				      i == chosen ? STYLE_CHOSEN : 0, "%c%c ; %s ",
				      at < used ? '~' : ' ', MARK(GREEN), note->text);
	}
}

static void draw_list(struct viewer *viewer, struct view_list *list)
{
	const struct view_box *box = &viewer->boxes[PANE_LISTING];
	const int spare = list->kind == LIST_FOLDED || box->height < 8 ? 0 : 2;
	const int height = box->height - spare;
	size_t row = list->chosen;

	draw_heading(viewer, PANE_LISTING, list->title);
	if (!list->rows.count) {
		draw_row(box, 0, 0, false, ' ', list->job.pid ? "..." : "Nothing");
		return;
	}
	/* The rest of the chosen row. */
	for (int i = 0; i < spare; i++)
		screen_put(box->top + height + i, 1, box->width - 1,
			   list->left + (size_t)(i + 1) * (box->width - 1) - 1,
			   STYLE_CHOSEN | (i == spare - 1 ? STYLE_MARKS_CUT : 0),
			   list->rows.list[row].text);
	/* As far up as the last top, if the chosen row then stays in sight. */
	for (int i = 1; i < height && row > list->top; i++)
		row = view_next_row(list, row, -1);
	list->top = row;
	for (int line = 0; line < height; line++) {
		const struct view_row *own = &list->rows.list[row];
		const bool has_callees =
			own->depth && row + 1 < list->rows.count && own[1].depth > own->depth;
		const size_t next = view_next_row(list, row, 1);

		draw_row(box, line, list->left, row == list->chosen,
			 (char)(!has_callees   ? ' ' :
				own->is_folded ? '+' :
						 '-'),
			 own->text);
		if (next == row)
			break;
		row = next;
	}
}

/* The named slots, then any flags apart from them, then the vectors. */
static size_t general_count(const struct viewer *viewer)
{
	size_t count = viewer->trace->arch->has_nzcv;

	for (size_t slot = 0; slot < QBDT_MAX_SLOTS; slot++)
		count += !!viewer->trace->arch->reg_names[slot];
	return count;
}

size_t view_register_count(const struct viewer *viewer)
{
	return general_count(viewer) +
	       (viewer->trace->header.flags & QBDT_HAS_FPR ? viewer->trace->arch->vector_count : 0);
}

/* QBDT_MAX_SLOTS for the flags. */
static size_t slot_of(const struct viewer *viewer, size_t index)
{
	size_t slot = 0;

	while (slot < QBDT_MAX_SLOTS && (!viewer->trace->arch->reg_names[slot] || index--))
		slot++;
	return slot;
}

const char *view_register_name(const struct viewer *viewer, size_t index)
{
	const struct arch *arch = viewer->trace->arch;
	static char name[32];

	if (index < general_count(viewer))
		return slot_of(viewer, index) < QBDT_MAX_SLOTS ?
			       arch->reg_names[slot_of(viewer, index)] :
			       "nzcv";
	snprintf(name, sizeof(name), "%s%zu", arch->vector_prefix, index - general_count(viewer));
	return name;
}

static char *register_text(const struct viewer *viewer, const struct qbdt_state *state,
			   size_t index)
{
	const size_t slot = slot_of(viewer, index), general = general_count(viewer);

	if (index >= general)
		return xasprintf("%016" PRIx64 "%016" PRIx64, state->vectors[index - general].high,
				 state->vectors[index - general].low);
	if (slot < QBDT_MAX_SLOTS)
		return xasprintf("%" PRIx64, state->regs[slot]);
	return xasprintf("%c%c%c%c", "-N"[state->nzcv >> 3 & 1], "-Z"[state->nzcv >> 2 & 1],
			 "-C"[state->nzcv >> 1 & 1], "-V"[state->nzcv & 1]);
}

/* General registers go two to a line. */
static size_t line_of_register(const struct viewer *viewer, size_t index)
{
	const size_t general = general_count(viewer);

	return index < general ? index / 2 : (general + 1) / 2 + index - general;
}

static void draw_registers(struct viewer *viewer)
{
	const struct view_box *box = &viewer->boxes[PANE_REGISTERS];
	const size_t general = general_count(viewer), half = box->width / 2;
	const size_t lines = (general + 1) / 2, height = box->height;

	draw_heading(viewer, PANE_REGISTERS, "Registers");
	for (size_t i = general; viewer->focus != PANE_REGISTERS && i--;)
		if (slot_of(viewer, i) < QBDT_MAX_SLOTS &&
		    viewer->now.state.regs[slot_of(viewer, i)] !=
			    viewer->earlier.regs[slot_of(viewer, i)])
			viewer->reg = i;
	viewer->reg_top = scroll_to(viewer->reg_top, line_of_register(viewer, viewer->reg), height);
	if (viewer->reg < general)
		viewer->reg_top = MIN(viewer->reg_top, lines - MIN(lines, height));
	for (size_t i = 0; i < view_register_count(viewer); i++) {
		const size_t line = line_of_register(viewer, i) - viewer->reg_top;
		char *now = register_text(viewer, &viewer->now.state, i);
		char *before = register_text(viewer, &viewer->earlier, i);
		const bool has_changed = strcmp(now, before) != 0;

		if (line < height)
			screen_printf(
				box->top + (int)line,
				box->left + (int)(i < general ? i % 2 * half : 0),
				i < general ? (int)half : box->width,
				viewer->focus == PANE_REGISTERS && i == viewer->reg ? STYLE_CHOSEN :
										      0,
				"%c%-3s%c%c%s", MARK(CYAN), view_register_name(viewer, i),
				MARK(has_changed ? RED : PLAIN), has_changed ? '*' : ' ', now);
		free(now);
		free(before);
	}
}

static int row_bytes(const struct view_box *box)
{
	return box->width >= ADDRESS_WIDTH + 4 * 16 + 1 ? 16 : 8;
}

static void draw_memory(struct viewer *viewer)
{
	const struct view_box *box = &viewer->boxes[PANE_MEMORY];
	const int across = row_bytes(box), size = MIN(across * box->height, MAX_BYTES);
	uint8_t bytes[MAX_BYTES], states[MAX_BYTES] = {};
	char *title = xasprintf("Memory 0x%" PRIx64 "/%" PRIu64 "%s", viewer->addr, viewer->size,
				viewer->is_pinned ? ", pinned" : "");

	draw_heading(viewer, PANE_MEMORY, title);
	free(title);
	if (viewer->addr - viewer->memory_top + MIN(viewer->size, 16) > (uint64_t)size ||
	    viewer->addr < viewer->memory_top)
		viewer->memory_top = viewer->addr - MIN(viewer->addr, (uint64_t)across);
	viewer->memory_top -= viewer->memory_top % across;
	if (!viewer->timeline ||
	    memory_at(viewer->timeline, viewer->now.n,
		      &(struct memory_window){ viewer->memory_top, size, bytes, .states = states },
		      1))
		return;
	for (int i = 0; i < size; i++) {
		const uint64_t addr = viewer->memory_top + i;
		const int line = box->top + i / across, at = ADDRESS_WIDTH + 3 * (i % across);
		const int text_at = ADDRESS_WIDTH + 3 * across + 1 + i % across;
		const bool is_known = states[i] == BYTE_KNOWN;
		const unsigned int style = addr - viewer->addr >= viewer->size ? 0 :
					   viewer->focus == PANE_MEMORY	       ? STYLE_CHOSEN :
										 STYLE_UNDERLINED;

		if (!(i % across))
			screen_printf(line, box->left, ADDRESS_WIDTH - 1, 0, "%c%12" PRIx64,
				      MARK(BLUE), addr);
		screen_printf(line, box->left + at, box->width - at, style,
			      is_known ? "%c%02x" : "%c??", MARK(is_known ? PLAIN : DIM), bytes[i]);
		screen_printf(line, box->left + text_at, box->width - text_at, style, "%c%c",
			      MARK(is_known ? GREEN : DIM),
			      !is_known				 ? '?' :
			      bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] :
								   '.');
	}
}

static size_t first_frame(const struct viewer *viewer)
{
	return MAX(viewer->frame + 1, (size_t)viewer->boxes[PANE_STACK].height) -
	       viewer->boxes[PANE_STACK].height;
}

static void draw_stack(struct viewer *viewer)
{
	const struct view_box *box = &viewer->boxes[PANE_STACK];
	json_t *stack = viewer->timeline ?
				call_stack_json(viewer->timeline, viewer->now.n, viewer->now.pc) :
				NULL;

	draw_heading(viewer, PANE_STACK, "Stack");
	viewer->frame = MIN(viewer->frame, MAX(json_array_size(stack), 1) - 1);
	for (size_t i = first_frame(viewer);
	     i < MIN(json_array_size(stack), first_frame(viewer) + box->height); i++) {
		const json_t *frame = json_array_get(stack, i);

		screen_printf(
			box->top + (int)(i - first_frame(viewer)), box->left, box->width,
			(viewer->focus == PANE_STACK && i == viewer->frame ? STYLE_CHOSEN : 0) |
				STYLE_MARKS_CUT,
			"%c#%-2zu %c%s", MARK(DIM), i, MARK(YELLOW),
			json_get_text(frame, json_has(frame, "symbol") ? "symbol" :
					     json_has(frame, "loc")    ? "loc" :
									 "function"));
	}
	json_decref(stack);
}

static uint64_t sample_key(const struct overview_sample *sample, bool of_modules)
{
	return !of_modules ? sample->tid : sample->module ? sample->module->index + 1 : 0;
}

/* Each stretch of one thread or module is a bar, with as much of its name as fits. */
static void draw_bars(const struct viewer *viewer, bool of_modules)
{
	static const enum colour colours[] = { CYAN, GREEN, YELLOW, MAGENTA, BLUE };
	const struct view_box *box = &viewer->boxes[PANE_TIMELINE];
	const int line = box->top + of_modules;
	const int now = (int)((__uint128_t)viewer->now.n * box->width / viewer->timeline->count);

	for (int start = 0, end; start < box->width; start = end) {
		const struct overview_sample *sample =
			overview_at(viewer->overview, start, box->width);
		const uint64_t key = sample ? sample_key(sample, of_modules) : 0;
		const int colour = MARK(colours[key % ARRAY_SIZE(colours)]);
		int at = start;

		for (end = start + 1;
		     sample && end < box->width &&
		     sample_key(overview_at(viewer->overview, end, box->width), of_modules) == key;)
			end++;
		/* A name begins after the cursor, rather than under it. */
		for (; sample && at <= now && now < MIN(start + 16, end - 4); at++)
			screen_printf(line, box->left + at, 1, 0, "%c=", colour);
		if (end - start < 4)
			at = start;
		else if (sample && of_modules)
			at += screen_printf(line, box->left + at, end - at, 0, "%c%s", colour,
					    sample->module ? sample->module->name : "?");
		else if (sample)
			at += screen_printf(line, box->left + at, end - at, STYLE_MARKS_CUT,
					    "%c%" PRIu64, colour, key);
		for (; sample && at < end; at++)
			screen_printf(line, box->left + at, 1, 0, "%c%c", colour,
				      end - start < 4 ? ':' : '=');
	}
	mvaddch(line, box->left + now, '|' | A_REVERSE);
}

static void draw_title(const struct viewer *viewer)
{
	const char *path = viewer->path ?: viewer->family;
	char *name = text_printable(basename(path), strlen(basename(path)));
	int at = screen_printf(0, 0, COLS / 3, 0, "%c%s", MARK(BOLD), name);

	if (viewer->now.exists)
		at += screen_printf(0, at, COLS - at, 0, "  instruction %" PRIu64, viewer->now.n);
	if (viewer->now.exists && viewer->timeline)
		at += screen_printf(0, at, COLS - at, 0, " of %" PRIu64, viewer->timeline->count);
	if (viewer->now.exists)
		screen_printf(0, at, COLS - at, 0, ", thread %" PRIu64, viewer->now.tid);
	free(name);
}

static void draw_status(const struct viewer *viewer)
{
	char *message = screen_message();
	const int lines = message ? MIN((int)strlen(message) / COLS + 1, MESSAGE_LINES) : 0;

	for (int i = 0; i < lines; i++) {
		move(LINES - lines + i, 0);
		clrtoeol();
		screen_put(LINES - lines + i, 0, COLS, (size_t)i * COLS, 0, message);
	}
	if (message)
		free(message);
	else if (viewer->list.job.pid)
		screen_printf(LINES - 1, 0, COLS, 0, "%s. Esc cancels.",
			      viewer->progress ?: "working");
	else if (viewer->progress)
		screen_printf(LINES - 1, 0, COLS, 0, "%s", viewer->progress);
	else
		screen_printf(
			LINES - 1, 0, COLS, 0, "%c%s", MARK(DIM),
			viewer->help.is_open ?
				"j k move  Esc closes" :
			viewer->list.is_open ?
				"Enter goes there  o origin  t taint  h l sideways  Esc closes  ? keys" :
				"? keys  g go  / search  o origin  1 syscalls  2 strings  3 ciphers  4 calls");
}

void view_draw(struct viewer *viewer)
{
	erase();
	if (COLS < MIN_COLUMNS || LINES < MIN_LINES) {
		memset(viewer->boxes, 0, sizeof(viewer->boxes));
		screen_put(0, 0, COLS, 0, 0, "Too small");
		refresh();
		return;
	}
	lay_out(viewer);
	draw_title(viewer);
	for (int i = 0; i < viewer->boxes[PANE_TIMELINE].height; i++) {
		screen_printf(1 + i, 0, LABEL_WIDTH, 0, "%c%s", MARK(DIM), i ? "module" : "thread");
		if (viewer->timeline)
			draw_bars(viewer, i);
	}
	if (viewer->help.is_open || viewer->list.is_open)
		draw_list(viewer, viewer->help.is_open ? &viewer->help : &viewer->list);
	else if (viewer->now.exists)
		draw_listing(viewer);
	if (viewer->boxes[PANE_REGISTERS].height) {
		draw_registers(viewer);
		draw_memory(viewer);
		draw_stack(viewer);
	}
	draw_status(viewer);
	refresh();
}

static void click_row(struct viewer *viewer, size_t line)
{
	struct view_list *list = viewer->help.is_open ? &viewer->help : &viewer->list;
	const size_t before = list->chosen, row = viewer->listing_top + line;

	if (!list->is_open) {
		if (row < viewer->listing.count && viewer->listing.list[row].is_inst)
			view_go(viewer, viewer->listing.list[row].n);
		return;
	}
	list->chosen = list->top;
	view_move_in_list(viewer, list, (int64_t)line);
	if (list->chosen == before && list == &viewer->list)
		view_open_row(viewer);
}

static void click_in(struct viewer *viewer, enum view_pane pane, int line, int column)
{
	const struct view_box *box = &viewer->boxes[pane];

	if (pane == PANE_TIMELINE) {
		if (viewer_await_index(viewer))
			view_jump(viewer,
				  ((__uint128_t)viewer->timeline->count * column + box->width - 1) /
					  box->width);
		return;
	}
	viewer->focus = pane;
	if (pane == PANE_LISTING) {
		click_row(viewer, line);
	} else if (pane == PANE_STACK) {
		viewer->frame = first_frame(viewer) + line;
	} else if (pane == PANE_MEMORY) {
		viewer->addr = viewer->memory_top + (uint64_t)line * row_bytes(box) +
			       MIN(MAX(column - ADDRESS_WIDTH, 0) / 3, row_bytes(box) - 1);
		viewer->size = 1;
		viewer->is_pinned = true;
	}
	for (size_t i = 0; pane == PANE_REGISTERS && i < view_register_count(viewer); i++)
		if (line_of_register(viewer, i) == viewer->reg_top + line &&
		    (i >= general_count(viewer) || (int)(i % 2) <= column / (box->width / 2)))
			viewer->reg = i;
}

void view_click(struct viewer *viewer, int line, int column)
{
	for (enum view_pane pane = 0; pane < PANES; pane++) {
		const struct view_box *box = &viewer->boxes[pane];

		if (line >= box->top && line < box->top + box->height && column >= box->left &&
		    column < box->left + box->width)
			click_in(viewer, pane, line - box->top, column - box->left);
	}
}
