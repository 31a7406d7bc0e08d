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

/* Instructions before the value, which may show the vector length or an array of buffers. */
#define RUN_UP 20000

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
	marks_init(&inquiry->marks);
	inquiry->steps->follows_addresses = question->follows_addresses;
	if (!parse_value(inquiry))
		return 0;
	inquiry_end(inquiry);
	return -1;
}

void inquiry_end(struct inquiry *inquiry)
{
	while (inquiry->kept_count)
		free(inquiry->kept[--inquiry->kept_count].cells);
	free(inquiry->kept);
	marks_free(&inquiry->marks);
	steps_close(inquiry->steps);
}

void inquiry_follow_pointers(struct inquiry *inquiry, enum sp_inputs sp_inputs)
{
	struct steps *steps = inquiry->steps;
	const bool is_sp = inquiry->cell == reg_cell(steps->trace->arch->sp_slot);

	steps->pointers = pointers_create(steps->trace, steps->values, steps->follows_addresses,
					  is_sp ? SP_TAKES_ALL : sp_inputs);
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
	inquiry->read = from ? UINT64_MAX : 0;
	if (from)
		memcpy(inquiry->contents, from, inquiry->size);
}

static void note_reads(struct inquiry *inquiry, const struct qbdt_inst *inst)
{
	for (const struct qbdt_access *access = inst->accesses;
	     access < inst->accesses + inst->access_count; access++) {
		for (uint64_t i = 0;
		     access->direction == QBDT_READ && access->value && i < access->size; i++) {
			const uint64_t at = memory_cell(access->addr + i) - inquiry->cell;

			if (at >= MIN(inquiry->size, MAX_SHOWN_VALUE))
				continue;
			inquiry->contents[at] = ((const uint8_t *)access->value)[i];
			inquiry->read |= UINT64_C(1) << at;
		}
	}
}

static void note_instruction(struct inquiry *inquiry, const struct replay_item *item)
{
	struct qbdt_state after;

	inquiry->thread = steps_thread(inquiry->steps, item);
	inquiry->since = item->since;
	if (inquiry->cell >= CELL_MEMORY && !inquiry->question->after)
		note_reads(inquiry, &item->record->inst);
	if (inquiry->cell >= CELL_MEMORY || !item->record->before)
		return;
	model_state_after(item->record, &after);
	note_register(inquiry, inquiry->question->after ? &after : item->record->before);
}

static void watch_memory(struct inquiry *inquiry)
{
	struct lookahead *ahead = &inquiry->steps->ahead;
	const struct replay_item *item;

	*ahead = (struct lookahead){ .addr = inquiry->cell - CELL_MEMORY,
				     .size = inquiry->size,
				     .n = inquiry->question->n,
				     .after = inquiry->question->after };
	if (!replay_may_have_races(inquiry->steps->trace) ||
	    !(item = inquiry_revisit(inquiry, ahead->n)))
		return;
	ahead->tid = item->thread->tid;
	ahead->since = item->since;
	ahead->may_race = true;
}

static void note_memory(struct inquiry *inquiry)
{
	struct steps *steps = inquiry->steps;
	uint64_t size = inquiry->size;
	const uint64_t addr = steps->ahead.addr;

	for (uint64_t at = 0; at < size && size <= MAX_SHOWN_VALUE; at++)
		if (!(inquiry->read >> at & 1) &&
		    values_get(steps->values, addr + at, 1, inquiry->contents + at))
			inquiry->seen |= UINT64_C(1) << at;
	/* Only its first read tells a file's data from the zeros that follow. */
	lookahead_begin(&steps->ahead, steps->values,
			program_image_at(&steps->image, addr + size - 1, &size) == INITIAL_ZEROS);
}

int inquiry_reach(struct inquiry *inquiry, step_visitor *visit, void *context)
{
	const struct question *question = inquiry->question;
	struct steps *steps = inquiry->steps;
	const struct replay_item *item;
	bool has_passed = false;

	if (inquiry->cell >= CELL_MEMORY)
		watch_memory(inquiry);
	steps_begin(steps);
	while ((item = steps_peek(steps)) &&
	       (!has_passed || steps_completes(steps, item, question->n))) {
		const uint64_t n = replay_item_n(item);

		if (n == question->n && item->record && item->record->kind == QBDT_INST) {
			note_instruction(inquiry, item);
			has_passed = true;
			if (!question->after)
				break;
		}
		steps->skims = !visit && n + RUN_UP < question->n;
		if (!steps_take(steps, visit, context))
			return -1;
		if (steps->skims)
			steps_skim(steps, question->n - RUN_UP);
	}
	if (!item && (values_have_failed(steps->values) || replay_report_problem(steps->trace)))
		return -1;
	if (!has_passed) {
		report_error("%s has no instruction %" PRIu64 ": it has %" PRIu64
			     ", numbered from 0",
			     steps->trace->path, question->n, replay_tell(steps->trace));
		return report_hint("'tiptoe find' and 'tiptoe dump' show the numbers");
	}
	if (inquiry->cell >= CELL_MEMORY)
		note_memory(inquiry);
	return 0;
}

void inquiry_pass(struct inquiry *inquiry, const struct step *step)
{
	const struct flows *flows = step->flows;

	if (!step->is_instruction || step->n != inquiry->question->n)
		return;
	for (const struct flow *f = flows->list; f < flows->list + flows->count; f++)
		inquiry->is_overwritten |=
			f->to < inquiry->cell + inquiry->size && inquiry->cell < f->to + f->size;
}

void inquiry_look_ahead(struct inquiry *inquiry, bool to_end)
{
	struct steps *steps = inquiry->steps;

	steps->skims = true;
	while ((to_end || lookahead_waits(&steps->ahead)) && steps_peek(steps)) {
		steps_take(steps, NULL, NULL);
		if (to_end || lookahead_waits(&steps->ahead))
			steps_skim(steps, NO_INSTRUCTION);
	}
}

bool inquiry_has_contents(const struct inquiry *inquiry)
{
	uint64_t size;

	for (uint64_t at = 0; at < inquiry->size; at++)
		if (at == MAX_SHOWN_VALUE ||
		    (!(inquiry->read >> at & 1) &&
		     (!(inquiry->seen >> at & 1) ||
		      lookahead_verdict(&inquiry->steps->ahead, at, &size) > VERDICT_UNCERTAIN)))
			return false;
	return true;
}

struct run inquiry_run(const struct inquiry *inquiry, uint64_t offset, uint64_t size)
{
	return (struct run){ absolute_cell(inquiry->thread, inquiry->cell) + offset, size,
			     label_from(LABEL_COPIED | LABEL_ASCENDS, offset) };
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
