// SPDX-License-Identifier: MIT
#include "data/inquiry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "common/numbers.h"
#include "data/model.h"
#include "data/registers.h"
#include "read/loc.h"

#define MAX_VALUE_BYTES (256 << 20)
#define WORTH_A_SEEK 50000

/* REG, REG:BYTES, or REG/BYTES for a register that holds no address. */
static int parse_register_size(struct inquiry *inquiry, const struct named_register *reg,
			       char *size)
{
	inquiry->cell = reg->cell;
	inquiry->size = reg->size;
	if (!size ||
	    (parse_size(trim(size), &inquiry->size) && inquiry->size && inquiry->size <= reg->size))
		return 0;
	report_error("%s has no first '%s' bytes", reg->name, size);
	return report_hint("give a number from 1 to %" PRIu64, reg->size);
}

static int parse_value(struct inquiry *inquiry)
{
	struct replay *trace = inquiry->steps->trace;
	const char *value = inquiry->question->value;
	char *text = xstrdup(value), *size = strpbrk(text, "/:");
	const bool is_memory = size && *size == '/' && loc_has_register(trace->arch, value);
	struct selection moment = SELECTION_OF_ALL;
	struct named_register reg;
	uint64_t bytes = 0;
	bool is_register;
	struct loc loc;
	int result;

	if (size)
		*size++ = '\0';
	is_register = register_called(trace->arch, trim(text), &reg);
	moment.from = inquiry->question->n;
	if (is_register && !is_memory) {
		result = parse_register_size(inquiry, &reg, size);
	} else if (is_register && parse_size(trim(size), &bytes) && bytes && bytes <= reg.size) {
		report_error(
			"'%s' could be a part of the register, or the memory that it points to",
			value);
		result = report_hint("give %s:%" PRIu64
				     " for the register's first bytes, or %s+0/%" PRIu64
				     " for the memory",
				     reg.name, bytes, reg.name, bytes);
	} else if (!(result = loc_parse_before(trace, moment, value, MAX_VALUE_BYTES, &loc))) {
		inquiry->cell = memory_cell(loc.addr);
		inquiry->size = loc.size ?: trace->arch->word_size;
	} else if (!strpbrk(value, "/:!+-")) {
		report_hint("or name a register of %s, such as %s or %s0", trace->arch->name,
			    trace->arch->reg_names[0], trace->arch->vector_prefix);
	}
	free(text);
	return result;
}

int inquiry_begin(struct inquiry *inquiry, const struct question *question)
{
	*inquiry = (struct inquiry){ .question = question,
				     .steps = steps_open(question->path, &question->selection) };
	if (!inquiry->steps)
		return -1;
	listing_init(&inquiry->listing, inquiry->steps->trace, question->json, false);
	marks_init(&inquiry->marks, question->follows_addresses);
	if (!parse_value(inquiry)) {
		inquiry->part_size = howmany(inquiry->size, LABEL_PARTS);
		return 0;
	}
	inquiry_end(inquiry);
	return -1;
}

void inquiry_end(struct inquiry *inquiry)
{
	marks_free(&inquiry->marks);
	steps_close(inquiry->steps);
}

static void note_register(struct inquiry *inquiry, const struct qbdt_state *state)
{
	uint64_t cell = inquiry->cell, at = cell - CELL_VECTORS;
	const void *from = NULL;

	if (cell < CELL_FLAGS)
		from = (const uint8_t *)state->regs + cell;
	else if (cell >= CELL_VECTORS && cell < CELL_PREDICATES && inquiry->size <= 16 &&
		 at / MAX_VECTOR_BYTES < inquiry->steps->trace->arch->vector_count &&
		 inquiry->steps->trace->header->flags & QBDT_HAS_FPR)
		from = &state->vectors[at / MAX_VECTOR_BYTES];
	inquiry->has_contents = from;
	if (from)
		memcpy(inquiry->contents, from, inquiry->size);
}

static void mark_value(struct inquiry *inquiry)
{
	uint64_t cell = absolute_cell(inquiry->thread, inquiry->cell), label = 1;

	for (uint64_t at = 0; at < inquiry->size; at += inquiry->part_size, label <<= 1)
		marks_add(&inquiry->marks,
			  &(struct run){ cell + at, MIN(inquiry->part_size, inquiry->size - at),
					 label });
	if (inquiry->cell >= CELL_MEMORY && inquiry->size <= MAX_SHOWN_VALUE)
		inquiry->has_contents =
			recent_get(inquiry->steps->recent, inquiry->cell - CELL_MEMORY,
				   inquiry->size, inquiry->contents);
	inquiry->is_marked = true;
}

static bool writes_value(const struct inquiry *inquiry, const struct flows *flows)
{
	for (const struct flow *f = flows->list; f < flows->list + flows->count; f++)
		if (f->to < inquiry->cell + inquiry->size && inquiry->cell < f->to + f->size)
			return true;
	return false;
}

bool inquiry_reaches(struct inquiry *inquiry, const struct step *step,
		     const struct replay_item *item)
{
	const struct question *question = inquiry->question;
	struct qbdt_state after;

	if (step->is_instruction && step->n == question->n) {
		inquiry->thread = step->thread;
		inquiry->has_passed = true;
		inquiry->is_overwritten = writes_value(inquiry, step->flows);
		if (item->record->before && question->after)
			model_state_after(item->record, &after);
		if (item->record->before)
			note_register(inquiry, question->after ? &after : item->record->before);
	}
	/* What a system call wrote may follow it, in steps that bear its number. */
	if (!inquiry->has_passed || (question->after && step->n == question->n))
		return false;
	mark_value(inquiry);
	return true;
}

int inquiry_reaches_end(struct inquiry *inquiry)
{
	const struct replay *trace = inquiry->steps->trace;

	if (replay_report_problem(trace))
		return -1;
	if (inquiry->has_passed) {
		mark_value(inquiry);
		return 0;
	}
	report_error("%s has no instruction %" PRIu64 ": it has %" PRIu64 ", numbered from 0",
		     trace->path, inquiry->question->n, replay_tell(trace));
	return report_hint("'tiptoe find' and 'tiptoe dump' show the numbers");
}

const struct replay_item *inquiry_revisit(struct inquiry *inquiry, uint64_t n)
{
	struct replay *trace = inquiry->steps->trace;
	const struct replay_item *item;

	if (n - replay_tell(trace) > WORTH_A_SEEK && !replay_skip_to(trace, n))
		return NULL;
	while ((item = replay_next(trace)))
		if (item->record && item->record->kind == QBDT_INST && item->record->n == n)
			break;
	return item;
}

void inquiry_count(struct inquiry *inquiry, const struct step *step)
{
	inquiry->gaps += step->follows_gap;
	if (step->is_unmodelled && (!inquiry->unmodelled++ || step->n < inquiry->first_unmodelled))
		inquiry->first_unmodelled = step->n;
}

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

	if (cell < CELL_THREADS)
		return CELL_THREADS;
	if (!register_holding(inquiry->steps->trace->arch, own, &reg))
		return 0;
	return cell - own + reg.cell + reg.size;
}

json_t *inquiry_runs_json(const struct inquiry *inquiry, const struct runs *runs)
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
	json_t *object =
		listed_object("value", question->n, steps_tid(inquiry->steps, inquiry->thread));

	inquiry_put_cells(inquiry, object, absolute_cell(inquiry->thread, inquiry->cell),
			  inquiry->size);
	json_put(object, "after", json_boolean(question->after));
	json_put(object, "value",
		 json_hex_bytes(inquiry->has_contents ? inquiry->contents : NULL, inquiry->size));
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
	for (size_t i = 0; inquiry->has_contents && i < inquiry->size; i++)
		print(PLAIN, "%s %02x", i ? "" : ":", inquiry->contents[i]);
	print_newline();
	if (inquiry->is_overwritten && !question->after) {
		print(YELLOW, "That instruction writes it. --after asks about what it wrote.");
		print_newline();
	}
	json_decref(object);
}

void inquiry_print_step(struct inquiry *inquiry, const struct replay_item *item, json_t *from,
			json_t *to)
{
	const struct qbdt_record *record = item->record;

	inquiry->listed_count++;
	if (inquiry->question->json) {
		json_t *object = listed_object("step", record->n, record->tid);

		put_instruction(&inquiry->listing, object, record);
		json_put(object, "from", from);
		json_put(object, "to", to);
		print_json(object);
		return;
	}
	if (inquiry->listed_thread && inquiry->listed_thread != item->thread)
		list_thread_switch(&inquiry->listing, record->n, record->tid);
	inquiry->listed_thread = item->thread;
	show_instruction(&inquiry->listing, item);
}

static void print_note(bool applies, const char *format, uint64_t a, uint64_t b)
{
	if (!applies)
		return;
	print(YELLOW, format, a, b);
	print_newline();
}

int inquiry_print_summary(const struct inquiry *inquiry, uint64_t unlisted_findings)
{
	uint64_t unlisted = inquiry->step_count - inquiry->listed_count;

	if (inquiry->marks.is_full) {
		output_flush();
		report_error("the value is spread over more memory than can be followed");
		return report_hint("ask about fewer bytes%s",
				   inquiry->question->follows_addresses ?
					   ", or leave out --addresses" :
					   ", or nearer to the instruction of interest");
	}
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
		return 0;
	}
	print_note(unlisted_findings, "  and %" PRIu64 " more, which a larger --limit lists",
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
	return 0;
}
