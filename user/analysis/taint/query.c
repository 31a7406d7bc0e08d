// SPDX-License-Identifier: MIT
#include "analysis/taint/query.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/semantics/model.h"
#include "arch/register_names.h"
#include "trace/loc_resolver.h"
#include "util/alloc.h"
#include "util/numbers.h"
#include "util/text.h"

#define MAX_VALUE_BYTES (256 << 20)

/* Instructions before the value, which may show the vector length or an array of buffers. */
#define RUN_UP 20000

/* REG, REG:BYTES, or REG/BYTES for a register that holds no address. */
static int parse_register_size(struct query *query, const struct named_register *reg, char *size)
{
	query->loc = reg->loc;
	query->size = reg->size;
	if (!size || (number_parse_size(text_trim(size), &query->size) && query->size &&
		      query->size <= reg->size))
		return 0;
	report_error("%s has no first '%s' bytes", reg->name, size);
	return report_hint("give a number from 1 to %" PRIu64, reg->size);
}

static int parse_value(struct query *query)
{
	struct cursor *cursor = query->steps->cursor;
	const char *value = query->options->value;
	char *text = xstrdup(value), *size = strpbrk(text, "/:");
	const bool is_memory = size && *size == '/' && locspec_has_register(cursor->arch, value);
	struct selection moment = SELECTION_OF_ALL;
	struct named_register reg;
	uint64_t bytes = 0;
	bool is_register;
	struct locspec loc;
	int result;

	if (size)
		*size++ = '\0';
	is_register = register_called(cursor->arch, text_trim(text), &reg);
	moment.from = query->options->n;
	if (is_register && !is_memory) {
		result = parse_register_size(query, &reg, size);
	} else if (is_register && number_parse_size(text_trim(size), &bytes) && bytes &&
		   bytes <= reg.size) {
		report_error(
			"'%s' could be a part of the register, or the memory that it points to",
			value);
		result = report_hint("give %s:%" PRIu64
				     " for the register's first bytes, or %s+0/%" PRIu64
				     " for the memory",
				     reg.name, bytes, reg.name, bytes);
	} else if (!(result = locspec_resolve_before(cursor, moment, value, MAX_VALUE_BYTES,
						     &loc))) {
		query->loc = memory_loc(loc.addr);
		query->size = loc.size ?: cursor->arch->word_size;
	} else if (!strpbrk(value, "/:!+-")) {
		report_hint("or name a register of %s, such as %s or %s0", cursor->arch->name,
			    cursor->arch->reg_names[0], cursor->arch->vector_prefix);
	}
	free(text);
	return result;
}

static void free_round(struct query *query)
{
	while (query->kept_count)
		free(query->kept[--query->kept_count].runs);
	free(query->kept);
	exec_stack_free(&query->exec_stack);
	taint_set_free(&query->tainted);
	steps_close(query->steps);
}

static void begin_round(struct query *query, struct steps *steps, struct epoch_plan *plan)
{
	*query = (struct query){ query->options, steps, .loc = query->loc, .size = query->size };
	taint_set_init(&query->tainted);
	steps->follows_addresses = query->options->follows_addresses;
	steps->only_conditions = query->options->branches;
	steps->plan = plan && plan_begin_round(plan) ? plan : NULL;
	if (!steps->plan)
		plan_destroy(plan);
}

/* --count has to see every instruction. */
static struct epoch_plan *make_plan(const struct query *query, const struct trace *trace)
{
	const struct query_options *options = query->options;
	const bool counts_earlier =
		options->selection.count != UINT64_MAX && options->selection.from < options->n;
	struct epoch_plan *plan = options->reads_all || options->branches || counts_earlier ?
					  NULL :
					  plan_create(trace, options->n);

	if (!plan)
		return NULL;
	plan_add_instructions(plan, options->n - MIN(options->n, trace->epoch_size ?: RUN_UP),
			      options->n + 1);
	if (query->loc >= TAINT_MEMORY)
		plan_add_neighbours(plan, query->loc - TAINT_MEMORY, query->size);
	return plan;
}

int query_begin(struct query *query, const struct trace *trace, const struct query_options *options)
{
	*query = (struct query){ options, .steps = steps_open(trace, &options->selection) };
	if (!query->steps)
		return -1;
	if (options->value && parse_value(query)) {
		steps_close(query->steps);
		return -1;
	}
	begin_round(query, query->steps, make_plan(query, trace));
	return 0;
}

int query_begin_again(struct query *query)
{
	struct steps *steps = steps_open(query->steps->cursor->trace, &query->options->selection);
	struct epoch_plan *plan = query->steps->plan;

	if (!steps)
		return -1;
	free_round(query);
	begin_round(query, steps, plan);
	return 0;
}

void query_end(struct query *query)
{
	plan_destroy(query->steps->plan);
	free_round(query);
}

void query_follow_pointers(struct query *query, enum sp_inputs sp_inputs)
{
	struct steps *steps = query->steps;
	const bool is_sp = query->loc == reg_loc(steps->cursor->arch->sp_slot);

	steps->pointers = pointers_create(steps->cursor, steps->values, steps->follows_addresses,
					  is_sp ? SP_TAKES_ALL : sp_inputs);
}

static void note_register(struct query *query, const struct qbdt_state *state)
{
	uint64_t loc = query->loc, at = loc - TAINT_VECTORS;
	const void *from = NULL;

	if (loc < TAINT_FLAGS)
		from = (const uint8_t *)state->regs + loc;
	else if (loc >= TAINT_VECTORS && loc < TAINT_PREDICATES && query->size <= 16 &&
		 at / MAX_VECTOR_BYTES < query->steps->cursor->arch->vector_count &&
		 query->steps->cursor->trace->header.flags & QBDT_HAS_FPR)
		from = &state->vectors[at / MAX_VECTOR_BYTES];
	query->read = from ? UINT64_MAX : 0;
	if (from)
		memcpy(query->contents, from, query->size);
}

static void note_reads(struct query *query, const struct qbdt_inst *inst)
{
	for (const struct qbdt_access *access = inst->accesses;
	     access < inst->accesses + inst->access_count; access++) {
		for (uint64_t i = 0;
		     access->direction == QBDT_READ && access->value && i < access->size; i++) {
			const uint64_t at = memory_loc(access->addr + i) - query->loc;

			if (at >= MIN(query->size, MAX_SHOWN_VALUE))
				continue;
			query->contents[at] = ((const uint8_t *)access->value)[i];
			query->read |= UINT64_C(1) << at;
		}
	}
}

static void note_instruction(struct query *query, const struct cursor_item *item)
{
	struct qbdt_state after;

	query->thread = steps_thread(query->steps, item);
	query->since = item->since;
	if (query->loc >= TAINT_MEMORY && !query->options->after)
		note_reads(query, &item->record->inst);
	if (query->loc >= TAINT_MEMORY || !item->record->before)
		return;
	model_state_after(item->record, &after);
	note_register(query, query->options->after ? &after : item->record->before);
}

static void watch_memory(struct query *query)
{
	struct lookahead *ahead = &query->steps->ahead;
	const struct cursor_item *item;

	*ahead = (struct lookahead){ .addr = query->loc - TAINT_MEMORY,
				     .size = query->size,
				     .n = query->options->n,
				     .after = query->options->after,
				     .states = xcalloc(query->size, 1) };
	if (!cursor_may_have_races(query->steps->cursor) ||
	    !(item = cursor_go_to(query->steps->cursor, ahead->n)))
		return;
	ahead->tid = item->thread->tid;
	ahead->since = item->since;
	ahead->may_race = true;
}

static void note_memory(struct query *query)
{
	struct steps *steps = query->steps;
	uint64_t size = query->size;
	const uint64_t addr = steps->ahead.addr;

	for (uint64_t at = 0; at < size && size <= MAX_SHOWN_VALUE; at++)
		if (!(query->read >> at & 1) &&
		    values_get(steps->values, addr + at, 1, query->contents + at))
			query->seen |= UINT64_C(1) << at;
	/* Only its first read tells a file's data from the zeros that follow. */
	lookahead_begin(&steps->ahead, steps->values,
			program_image_at(&steps->image, addr + size - 1, &size) == INITIAL_ZEROS);
}

int query_reach(struct query *query, step_visitor *visit, void *context)
{
	const struct query_options *options = query->options;
	struct steps *steps = query->steps;
	const struct cursor_item *item;
	bool has_passed = false;

	if (query->loc >= TAINT_MEMORY)
		watch_memory(query);
	steps_begin(steps);
	while ((item = steps_peek(steps)) &&
	       (!has_passed || steps_completes(steps, item, options->n))) {
		const uint64_t n = cursor_item_n(item);

		if (n == options->n && cursor_item_inst(item)) {
			note_instruction(query, item);
			has_passed = true;
			if (!options->after)
				break;
		}
		steps->skims = steps->is_outlined || (!visit && n + RUN_UP < options->n);
		if (!steps_take(steps, visit, context))
			return -1;
		if (steps->skims)
			steps_skim(steps, steps->is_outlined ? options->n : options->n - RUN_UP);
	}
	if (!item && (values_have_failed(steps->values) || cursor_report_problem(steps->cursor)))
		return -1;
	if (!has_passed) {
		report_error("%s has no instruction %" PRIu64 ": it has %" PRIu64
			     ", numbered from 0",
			     steps->cursor->trace->path, options->n, cursor_tell(steps->cursor));
		return report_hint("'tiptoe find' and 'tiptoe dump' show the numbers");
	}
	if (query->loc >= TAINT_MEMORY)
		note_memory(query);
	return 0;
}

void query_pass(struct query *query, const struct taint_step *step)
{
	const struct flows *flows = step->flows;

	if (!step->is_instruction || step->n != query->options->n)
		return;
	for (const struct flow *f = flows->list; f < flows->list + flows->count; f++)
		query->is_overwritten |=
			f->to < query->loc + query->size && query->loc < f->to + f->size;
}

void query_look_ahead(struct query *query, bool to_end)
{
	struct steps *steps = query->steps;

	steps->skims = true;
	if (steps->plan)
		steps->plan->reads_all_later = false;
	while ((to_end || lookahead_waits(&steps->ahead)) && steps_peek(steps)) {
		steps_take(steps, NULL, NULL);
		if (to_end || lookahead_waits(&steps->ahead))
			steps_skim(steps, NO_INSTRUCTION);
	}
}

bool query_has_contents(const struct query *query)
{
	uint64_t size;

	for (uint64_t at = 0; at < query->size; at++)
		if (at == MAX_SHOWN_VALUE ||
		    (!(query->read >> at & 1) &&
		     (!(query->seen >> at & 1) ||
		      lookahead_verdict(&query->steps->ahead, at, &size) > VERDICT_UNCERTAIN)))
			return false;
	return true;
}

struct taint_run query_run(const struct query *query, uint64_t offset, uint64_t size)
{
	return (struct taint_run){ absolute_loc(query->thread, query->loc) + offset, size,
				   label_from(LABEL_COPIED | LABEL_ASCENDS, offset) };
}

void query_count(struct query *query, const struct taint_step *step)
{
	query->gaps += step->follows_gap;
	if (step->is_unmodelled && (!query->unmodelled++ || step->n < query->first_unmodelled))
		query->first_unmodelled = step->n;
}

static int by_loc(const void *left, const void *right)
{
	const struct taint_run *a = left, *b = right;

	return COMPARE(a->loc, b->loc);
}

/* Where the register that holds @loc ends. 0 if that is no register, and no memory either. */
static uint64_t end_of_register(const struct query *query, uint64_t loc)
{
	uint64_t own = (loc - TAINT_THREADS) % TAINT_MEMORY;
	struct named_register reg;

	if (loc < TAINT_OFFSETS)
		return TAINT_OFFSETS;
	if (loc < TAINT_THREADS || !register_holding(query->steps->cursor->arch, own, &reg))
		return 0;
	return loc - own + reg.loc + reg.size;
}

/* Joins those that touch within one register, or in memory. Returns how many it put in @joined. */
static size_t join_runs(const struct query *query, const struct taint_runs *runs,
			struct taint_run *joined)
{
	size_t count = 0;

	if (runs->count)
		qsort(runs->list, runs->count, sizeof(*runs->list), by_loc);
	for (size_t i = 0; i < runs->count;) {
		uint64_t start = runs->list[i].loc, end = start + runs->list[i].size;
		uint64_t limit = end_of_register(query, start);

		for (i++; i < runs->count && runs->list[i].loc <= MIN(end, limit - 1); i++)
			end = MAX(end, runs->list[i].loc + runs->list[i].size);
		if (limit)
			joined[count++] = (struct taint_run){ start, end - start, 0 };
	}
	return count;
}

void query_keep_step(struct query *query, const struct taint_step *step,
		     const struct taint_runs *from, const struct taint_runs *to)
{
	struct kept_step kept = { .n = step->n, .thread = step->thread };

	if (query->step_count++ >= query->options->limit)
		return;
	for (size_t i = 0; i < step->flows->count; i++)
		kept.is_syscall |= step->flows->list[i].kind == FLOW_SYSCALL;
	if (!query->options->is_brief) {
		struct taint_run *joined = xcalloc(from->count + to->count, sizeof(*joined));

		kept.from_count = join_runs(query, from, joined);
		kept.to_count = join_runs(query, to, joined + kept.from_count);
		kept.runs = xmemdup(joined, (kept.from_count + kept.to_count) * sizeof(*joined));
		free(joined);
	}
	ARRAY_ADD(query->kept, query->kept_count, query->kept_capacity) = kept;
}
