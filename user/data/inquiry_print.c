// SPDX-License-Identifier: MIT
/* The parts of an answer other than its findings: the value, the steps and the summary. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "data/inquiry.h"
#include "data/registers.h"

void inquiry_put_cells(const struct inquiry *inquiry, json_t *object, uint64_t cell, uint64_t size)
{
	uint64_t own = (cell - CELL_THREADS) % CELL_MEMORY;
	struct named_register reg;

	if (cell < CELL_THREADS) {
		json_put(object, "addr", json_hex(cell - CELL_MEMORY));
	} else if (register_holding(inquiry->steps->trace->arch, own, &reg)) {
		json_put(object, "reg", json_string(reg.name));
		json_put(object, "byte", json_count(own - reg.cell));
		json_put(object, "tid",
			 json_count(steps_tid(inquiry->steps,
					      (cell - CELL_THREADS) / CELLS_PER_THREAD)));
	}
	json_put(object, "size", json_count(size));
}

static int by_cell(const void *left, const void *right)
{
	const struct run *a = left, *b = right;

	return a->cell < b->cell ? -1 : a->cell > b->cell;
}

/* Where the register that holds @cell ends. 0 if that is no register, and no memory either. */
static uint64_t end_of_place(const struct inquiry *inquiry, uint64_t cell)
{
	uint64_t own = (cell - CELL_THREADS) % CELL_MEMORY;
	struct named_register reg;

	if (cell < CELL_OFFSETS)
		return CELL_OFFSETS;
	if (cell < CELL_THREADS || !register_holding(inquiry->steps->trace->arch, own, &reg))
		return 0;
	return cell - own + reg.cell + reg.size;
}

static json_t *runs_json(const struct inquiry *inquiry, const struct runs *runs)
{
	json_t *array = json_array();

	if (runs->count)
		qsort(runs->list, runs->count, sizeof(*runs->list), by_cell);
	for (size_t i = 0; i < runs->count;) {
		uint64_t start = runs->list[i].cell, end = start + runs->list[i].size;
		uint64_t limit = end_of_place(inquiry, start);

		for (i++; i < runs->count && runs->list[i].cell <= MIN(end, limit - 1); i++)
			end = MAX(end, runs->list[i].cell + runs->list[i].size);
		if (limit) {
			json_array_append_new(array, json_object());
			inquiry_put_cells(inquiry,
					  json_array_get(array, json_array_size(array) - 1), start,
					  end - start);
		}
	}
	return array;
}

void inquiry_print_value(const struct inquiry *inquiry)
{
	const struct question *question = inquiry->question;
	const bool has_contents = inquiry_has_contents(inquiry);
	json_t *object =
		listed_object("value", question->n, steps_tid(inquiry->steps, inquiry->thread));

	inquiry_put_cells(inquiry, object, absolute_cell(inquiry->thread, inquiry->cell),
			  inquiry->size);
	json_put(object, "after", json_boolean(question->after));
	json_put(object, "value",
		 json_hex_bytes(has_contents ? inquiry->contents : NULL, inquiry->size));
	if (question->json) {
		print_json(object);
		return;
	}
	if (meta_has(object, "reg"))
		print(BOLD, "%s", meta_get_text(object, "reg"));
	else
		print(BOLD, "%s", meta_get_text(object, "addr"));
	print(PLAIN, ", %" PRIu64 " byte%s, %s instruction %" PRIu64, inquiry->size,
	      inquiry->size == 1 ? "" : "s", question->after ? "after" : "before", question->n);
	for (size_t i = 0; has_contents && i < inquiry->size; i++)
		print(PLAIN, "%s %02x", i ? "" : ":", inquiry->contents[i]);
	print_newline();
	if (inquiry->is_overwritten && !question->after) {
		print(YELLOW, "That instruction writes it. --after asks about what it wrote.");
		print_newline();
	}
	json_decref(object);
}

void inquiry_keep_step(struct inquiry *inquiry, const struct step *step, const struct runs *from,
		       const struct runs *to)
{
	struct kept_step kept = { .n = step->n, .thread = step->thread };

	if (inquiry->step_count++ >= inquiry->question->limit)
		return;
	for (size_t i = 0; i < step->flows->count; i++)
		kept.is_syscall |= step->flows->list[i].kind == FLOW_SYSCALL;
	if (inquiry->question->json) {
		json_t *cells = json_pack("[oo]", runs_json(inquiry, from), runs_json(inquiry, to));

		if (!(kept.cells = json_dumps(cells, JSON_COMPACT)))
			out_of_memory();
		json_decref(cells);
	}
	inquiry->kept = xgrow(inquiry->kept, &inquiry->kept_capacity, inquiry->kept_count + 1,
			      sizeof(kept));
	inquiry->kept[inquiry->kept_count++] = kept;
}

void inquiry_print_step(struct inquiry *inquiry, const struct replay_item *item,
			const struct kept_step *step)
{
	const struct qbdt_record *record = item->record;

	if (inquiry->question->json) {
		json_t *object = listed_object("step", record->n, record->tid);
		json_t *cells = json_loads(step->cells, 0, NULL);

		put_instruction(&inquiry->listing, object, record);
		json_object_set(object, "from", json_array_get(cells, 0));
		json_object_set(object, "to", json_array_get(cells, 1));
		print_json(object);
		json_decref(cells);
	} else {
		if (step > inquiry->kept && step->thread != step[-1].thread)
			list_thread_switch(&inquiry->listing, record->n, record->tid);
		show_instruction(&inquiry->listing, item);
	}
	inquiry->listed_count++;
}

unsigned int inquiry_summary_lines(const struct inquiry *inquiry)
{
	return 2 + !!inquiry->unmodelled + !!inquiry->gaps + inquiry->marks.is_blurred;
}

static void print_note(bool applies, const char *format, uint64_t a, uint64_t b)
{
	if (!applies)
		return;
	print(YELLOW, format, a, b);
	print_newline();
}

void inquiry_print_summary(const struct inquiry *inquiry, uint64_t unlisted_findings)
{
	uint64_t unlisted = inquiry->step_count - inquiry->listed_count;

	if (inquiry->question->json) {
		json_t *object = json_pack("{ss}", "type", "summary");

		json_put(object, "steps", json_count(inquiry->step_count));
		json_put(object, "unlisted", json_count(unlisted + unlisted_findings));
		json_put(object, "unmodelled", json_count(inquiry->unmodelled));
		if (inquiry->unmodelled)
			json_put(object, "first_unmodelled", json_count(inquiry->first_unmodelled));
		json_put(object, "gaps", json_count(inquiry->gaps));
		json_put(object, "blurred", json_boolean(inquiry->marks.is_blurred));
		print_json(object);
		return;
	}
	print_note(unlisted_findings, "  and %" PRIu64 " more, which --all lists",
		   unlisted_findings, 0);
	print_note(unlisted, "Steps listed: %" PRIu64 " of %" PRIu64 ". --limit lists more.",
		   inquiry->listed_count, inquiry->step_count);
	print_note(inquiry->unmodelled,
		   "Instructions on the way that are not modelled: %" PRIu64
		   ", the first at %" PRIu64 ". What they moved is not followed.",
		   inquiry->unmodelled, inquiry->first_unmodelled);
	print_note(inquiry->gaps,
		   "Stretches on the way that are not recorded: %" PRIu64
		   ". What they moved is not followed.",
		   inquiry->gaps, 0);
	print_note(inquiry->marks.is_blurred,
		   "To save memory, some bytes are tied to more of the value than they need be.", 0,
		   0);
}
