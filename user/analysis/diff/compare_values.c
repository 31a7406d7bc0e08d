// SPDX-License-Identifier: MIT
/* Compares what matching steps read and wrote, and gives each difference its cause. */
#include <string.h>
#include <sys/param.h>

#include "analysis/diff/compare.h"
#include "arch/slots.h"

/* How far before a string an aligned read of it may begin. */
#define MAX_READ_AHEAD 64

struct pair {
	struct comparison *comparison;
	const struct diff_step *const *steps;
	enum cause read; /* of the differences in what they read */
	enum cause result; /* of those in what they made; CAUSE_UNKNOWN until it is needed */
	bool is_new; /* what they made may be a pointer to where neither run has been */
};

/* The bytes of one access or late write, in both runs. */
struct byte_span {
	uint64_t addrs[2], sizes[2];
	const uint8_t *values[2];
};

static void note(struct comparison *comparison, enum difference_kind kind, enum cause cause,
		 unsigned int number, const struct byte_span *span)
{
	struct pair_result *findings = comparison->findings;
	struct difference *data = &findings->data;

	comparison->met_input |= cause == CAUSE_INPUT;
	findings->met_chance |= cause == CAUSE_CHANCE && !comparison->is_strict;
	if (data->kind || !comparison->last_is_chosen ||
	    cause < (comparison->is_strict ? CAUSE_CHANCE : CAUSE_INPUT))
		return;
	*data = (struct difference){ .kind = kind, .cause = cause, .number = number };
	for (int side = 0; side < 2; side++) {
		struct value *value = &data->values[side];

		data->insts[side] = comparison->last[side];
		value->addr = span->addrs[side];
		value->size = MIN(span->sizes[side], QBDT_ENTRY_BYTES);
		memcpy(value->bytes, span->values[side], value->size);
	}
}

static void note_register(struct comparison *comparison, enum difference_kind kind,
			  enum cause cause, unsigned int number, const void *a, const void *b,
			  size_t size)
{
	if (cause >= CAUSE_CHANCE)
		note(comparison, kind, cause, number,
		     &(struct byte_span){ .sizes = { size, size }, .values = { a, b } });
}

static void set_both(struct comparison *comparison, struct registers registers, enum cause cause)
{
	causes_set_registers(&comparison->runs[0].causes, registers, cause);
	causes_set_registers(&comparison->runs[1].causes, registers, cause);
}

/* For a value that has no cause yet. */
static enum cause cause_if_new(const struct comparison *comparison, uint64_t a, uint64_t b,
			       enum cause otherwise)
{
	return slides_may_explain(comparison->slides, a, b) ? CAUSE_ADDRESSES : otherwise;
}

static enum cause cause_of_word(const struct comparison *comparison, uint64_t a, uint64_t b,
				enum cause known)
{
	if (a == b)
		return CAUSE_UNKNOWN;
	if (!known)
		return cause_if_new(comparison, a, b, CAUSE_INPUT);
	if (known != CAUSE_ADDRESSES && slides_explain(comparison->slides, a, b))
		return CAUSE_ADDRESSES;
	return known;
}

static enum cause cause_of_registers(const struct pair *pair, struct registers registers)
{
	const struct comparison *comparison = pair->comparison;
	const struct qbdt_state *a = pair->steps[0]->before, *b = pair->steps[1]->before;
	const struct causes *of_a = &comparison->runs[0].causes,
			    *of_b = &comparison->runs[1].causes;
	enum cause cause = CAUSE_UNKNOWN;

	for (uint64_t mask = registers.general; mask; mask &= mask - 1) {
		const int i = __builtin_ctzll(mask);

		cause = worse(cause, cause_of_word(comparison, a->regs[i], b->regs[i],
						   worse(of_a->general[i], of_b->general[i])));
	}
	for (uint32_t mask = registers.vectors; mask; mask &= mask - 1) {
		const int i = __builtin_ctz(mask);
		const enum cause known = worse(of_a->vectors[i], of_b->vectors[i]);

		cause = worse(cause, cause_of_word(comparison, a->vectors[i].low, b->vectors[i].low,
						   known));
		cause = worse(cause, cause_of_word(comparison, a->vectors[i].high,
						   b->vectors[i].high, known));
	}
	if (registers.flags)
		cause = worse(cause, cause_of_word(comparison, a->nzcv, b->nzcv,
						   worse(of_a->flags, of_b->flags)));
	return cause;
}

/* CAUSE_UNKNOWN if nothing that they took in differs. */
static enum cause find_result_cause(const struct pair *pair)
{
	const struct arch *arch = pair->comparison->arch;
	const struct qbdt_inst *inst = &pair->steps[0]->inst;
	enum cause cause = pair->read;
	struct sources sources = {};

	if (inst->svc)
		return sources_of_syscall(pair->comparison->runs[0].cursor, inst->svc);
	sources_add(&sources, arch, pair->steps[0]);
	sources_add(&sources, arch, pair->steps[1]);
	if (sources.are_unknown)
		return cause == CAUSE_ADDRESSES ? CAUSE_UNKNOWN : cause;
	cause = worse(cause, cause_of_registers(pair, sources.values));
	cause = worse(cause, cause_of_registers(pair, sources.addresses));
	if (sources.is_from_cpu)
		return worse(cause, CAUSE_CHANCE);
	if (sources.are_unrecorded && cause < CAUSE_CHANCE)
		return pair->comparison->met_input ? CAUSE_INPUT : CAUSE_ADDRESSES;
	return cause;
}

static enum cause result_cause(struct pair *pair)
{
	if (!pair->result) {
		pair->result = find_result_cause(pair);
		pair->is_new = pair->result == CAUSE_UNKNOWN || pair->result == CAUSE_CHANCE ||
			       pair->steps[0]->inst.svc;
		pair->result = pair->result ? pair->result : CAUSE_INPUT;
	}
	return pair->result;
}

static enum cause cause_of_result(struct pair *pair, uint64_t a, uint64_t b)
{
	enum cause cause;

	if (a == b)
		return CAUSE_UNKNOWN;
	if (slides_explain(pair->comparison->slides, a, b))
		return CAUSE_ADDRESSES;
	cause = result_cause(pair);
	return pair->is_new ? cause_if_new(pair->comparison, a, b, cause) : cause;
}

/* The word at @at, or as much of it as both have. Returns its size. */
static size_t words_at(const struct arch *arch, const struct byte_span *span, size_t at,
		       uint64_t words[2])
{
	size_t size = arch->word_size;

	for (int side = 0; side < 2; side++)
		size = MIN(span->sizes[side] - at, size);
	for (int side = 0; side < 2; side++) {
		words[side] = 0;
		if (size == sizeof(*words))
			memcpy(&words[side], span->values[side] + at, sizeof(*words));
		else
			memcpy(&words[side], span->values[side] + at, size);
	}
	return size;
}

static struct byte_span span_from(const struct byte_span *span, size_t at)
{
	return (struct byte_span){ { span->addrs[0] + at, span->addrs[1] + at },
				   { span->sizes[0] - at, span->sizes[1] - at },
				   { span->values[0] + at, span->values[1] + at } };
}

/* Of the bytes that differ. If one of them has none, the difference is new. */
static enum cause known_cause(struct comparison *comparison, const struct byte_span *span,
			      size_t size)
{
	enum cause cause = CAUSE_UNKNOWN;
	bool is_new = false;

	for (size_t i = 0; i < size; i++) {
		enum cause of_byte = CAUSE_UNKNOWN;

		if (span->values[0][i] == span->values[1][i])
			continue;
		for (int side = 0; side < 2; side++)
			of_byte = worse(of_byte, causes_of_memory(&comparison->runs[side].causes,
								  span->addrs[side] + i, 1));
		is_new |= !of_byte;
		cause = worse(cause, of_byte);
	}
	return is_new && cause == CAUSE_ADDRESSES ? CAUSE_UNKNOWN : cause;
}

/* @is_same_location is false if the runs read from locations that do not match. */
static enum cause cause_of_new_read(const struct pair *pair, const struct byte_span *span,
				    bool is_same_location)
{
	const struct startup *startups = pair->comparison->startups;
	const struct module *module = pair->steps[0]->module;

	if (module && !strcmp(module->name, "[vdso]"))
		return CAUSE_CHANCE;
	/* The arguments and the environment can be shifted by bytes, which upsets only wide reads. */
	if (startup_holds(&startups[0], span->addrs[0])) {
		if (span->sizes[0] < sizeof(uint64_t))
			return CAUSE_INPUT;
		if (span->addrs[0] + MAX_READ_AHEAD > startups[0].strings &&
		    (startups[0].strings - startups[1].strings) % PAGE_BYTES)
			return CAUSE_ADDRESSES;
	}
	return is_same_location ? CAUSE_INPUT : CAUSE_ADDRESSES;
}

static void compare_read(struct pair *pair, const struct byte_span *span, bool is_same_location)
{
	struct comparison *comparison = pair->comparison;
	enum cause cause = CAUSE_UNKNOWN;
	uint64_t words[2];

	for (size_t at = 0, size; (size = words_at(comparison->arch, span, at, words));
	     at += size) {
		struct byte_span rest = span_from(span, at);
		enum cause known;

		if (words[0] == words[1])
			continue;
		if (slides_explain(comparison->slides, words[0], words[1]))
			known = CAUSE_ADDRESSES;
		else if (!(known = known_cause(comparison, &rest, size)))
			known = cause_if_new(comparison, words[0], words[1],
					     cause_of_new_read(pair, span, is_same_location));
		cause = worse(cause, known);
	}
	pair->read = worse(pair->read, cause);
	if (cause >= CAUSE_CHANCE)
		note(comparison, DIFFERENCE_READ, cause, 0, span);
}

static void compare_write(struct pair *pair, const struct byte_span *span, bool is_same_location)
{
	struct comparison *comparison = pair->comparison;
	uint64_t words[2];
	size_t at = 0;

	for (size_t size; (size = words_at(comparison->arch, span, at, words)); at += size) {
		enum cause cause = cause_of_result(pair, words[0], words[1]);
		struct byte_span rest = span_from(span, at);

		if (cause >= CAUSE_CHANCE)
			note(comparison, DIFFERENCE_WRITE, cause, 0,
			     span->sizes[0] > QBDT_ENTRY_BYTES ? &rest : span);
		/* Equal values in other locations leave both locations different. */
		if (!is_same_location && !pair->steps[0]->inst.svc)
			cause = worse(cause, result_cause(pair));
		for (int side = 0; side < 2; side++)
			causes_set_memory(&comparison->runs[side].causes, rest.addrs[side], size,
					  cause);
	}
	for (int side = 0; side < 2; side++)
		if (at < span->sizes[side])
			causes_set_memory(&comparison->runs[side].causes, span->addrs[side] + at,
					  span->sizes[side] - at, result_cause(pair));
}

/* @access may be NULL. */
static void mark_unmatched(struct pair *pair, int side, const struct qbdt_access *access)
{
	if (access && access->direction & QBDT_WRITE)
		causes_set_memory(&pair->comparison->runs[side].causes,
				  access->addr & pair->comparison->arch->address_mask, access->size,
				  access->value ? result_cause(pair) : CAUSE_UNKNOWN);
}

static void compare_accesses(struct pair *pair)
{
	const struct qbdt_inst *a = &pair->steps[0]->inst, *b = &pair->steps[1]->inst;
	const uint64_t mask = pair->comparison->arch->address_mask;

	for (size_t i = 0; i < a->access_count || i < b->access_count; i++) {
		const struct qbdt_access *of_a = i < a->access_count ? &a->accesses[i] : NULL;
		const struct qbdt_access *of_b = i < b->access_count ? &b->accesses[i] : NULL;
		struct byte_span span;
		bool is_same_location;

		if (!of_a || !of_b || of_a->direction != of_b->direction || !of_a->value ||
		    !of_b->value) {
			mark_unmatched(pair, 0, of_a);
			mark_unmatched(pair, 1, of_b);
			continue;
		}
		span = (struct byte_span){ { of_a->addr & mask, of_b->addr & mask },
					   { of_a->size, of_b->size },
					   { of_a->value, of_b->value } };
		is_same_location =
			slides_learn(pair->comparison->slides, span.addrs[0], span.addrs[1]);
		if (of_a->direction == (QBDT_READ | QBDT_WRITE) && of_a->old_value &&
		    of_b->old_value) {
			struct byte_span old = span;

			old.values[0] = of_a->old_value;
			old.values[1] = of_b->old_value;
			compare_read(pair, &old, is_same_location);
		}
		if (of_a->direction == QBDT_READ)
			compare_read(pair, &span, is_same_location);
		else
			compare_write(pair, &span, is_same_location);
	}
}

static uint64_t reg_after(const struct diff_step *step, unsigned int slot)
{
	return slot_after(&step->inst, slot, step->before->regs[slot]);
}

static const struct qbdt_vector *vector_after(const struct diff_step *step, unsigned int number)
{
	const uint32_t bit = UINT32_C(1) << number, mask = step->inst.vector_mask;

	return mask & bit ? &step->inst.vectors[__builtin_popcount(mask & (bit - 1))] :
			    &step->before->vectors[number];
}

/* x86-64's syscall keeps the pc and the flags in two registers, which are no results of the call. */
static enum cause cause_of_saved_state(const struct pair *pair)
{
	struct registers flags = {};

	sources_add_flags(pair->comparison->arch, &flags);
	return worse(cause_of_registers(pair, flags), CAUSE_ADDRESSES);
}

/* A result may replace a source of the next result, so causes are set only when all are known. */
static void compare_registers(struct pair *pair)
{
	struct comparison *comparison = pair->comparison;
	const struct diff_step *a = pair->steps[0], *b = pair->steps[1];
	struct registers by_cause[CAUSE_INPUT + 1] = {};
	enum cause cause;

	for (uint64_t mask = a->inst.reg_mask | b->inst.reg_mask; mask; mask &= mask - 1) {
		const unsigned int slot = __builtin_ctzll(mask);
		const uint64_t values[2] = { reg_after(a, slot), reg_after(b, slot) };

		if (a->inst.svc && slot != comparison->arch->result_slot && values[0] != values[1])
			cause = cause_of_saved_state(pair);
		else
			cause = cause_of_result(pair, values[0], values[1]);
		by_cause[cause].general |= UINT64_C(1) << slot;
		note_register(comparison, DIFFERENCE_REGISTER, cause, slot, &values[0], &values[1],
			      sizeof(*values));
	}
	for (uint32_t mask = a->inst.vector_mask | b->inst.vector_mask; mask; mask &= mask - 1) {
		const unsigned int number = __builtin_ctz(mask);
		const struct qbdt_vector *x = vector_after(a, number), *y = vector_after(b, number);

		cause = worse(cause_of_result(pair, x->low, y->low),
			      cause_of_result(pair, x->high, y->high));
		by_cause[cause].vectors |= UINT32_C(1) << number;
		note_register(comparison, DIFFERENCE_VECTOR, cause, number, x, y, sizeof(*x));
	}
	if (comparison->arch->has_nzcv &&
	    (a->inst.nzcv != a->before->nzcv || b->inst.nzcv != b->before->nzcv)) {
		cause = cause_of_result(pair, a->inst.nzcv, b->inst.nzcv);
		by_cause[cause].flags = true;
		note_register(comparison, DIFFERENCE_FLAGS, cause, 0, &a->inst.nzcv, &b->inst.nzcv,
			      1);
	}
	for (cause = CAUSE_UNKNOWN; cause <= CAUSE_INPUT; cause++)
		if (by_cause[cause].general || by_cause[cause].vectors || by_cause[cause].flags)
			set_both(comparison, by_cause[cause], cause);
}

static bool may_diverge(const struct pair *pair)
{
	const struct arch *arch = pair->comparison->arch;
	const struct diff_step *a = pair->steps[0], *b = pair->steps[1];
	struct arch_flow of_a, of_b;

	if (!arch->flow(&a->inst, a->before, &of_a))
		return false;
	if (of_a.has_alternative)
		return true;
	if (!of_a.is_branch || !arch->flow(&b->inst, b->before, &of_b))
		return false;
	return of_a.next - a->inst.pc != of_b.next - b->inst.pc &&
	       (of_a.is_direct || !slides_explain(pair->comparison->slides, of_a.next, of_b.next));
}

void compare_values(struct comparison *comparison, const struct diff_step *const steps[2])
{
	struct pair pair = { .comparison = comparison, .steps = steps };

	compare_accesses(&pair);
	comparison->branch_cause = may_diverge(&pair) ? result_cause(&pair) : CAUSE_UNKNOWN;
	compare_registers(&pair);
}

void compare_note_late_write(struct diff_run *run, const struct late_write *write)
{
	causes_set_memory(&run->causes, write->addr, write->size,
			  !write->value && write->is_volatile ? CAUSE_CHANCE : CAUSE_UNKNOWN);
}

void compare_late_writes(struct comparison *comparison, const struct diff_step *const steps[2])
{
	const struct cursor_inst *last = &comparison->last[0];
	const struct qbdt_svc svc = { .number = last->syscall.value };
	/* As if the system call, or the call of unrecorded code, had made them itself. */
	const struct diff_step maker = { .inst.svc = &svc };
	const struct diff_step *const makers[2] = { &maker, &maker };
	const enum cause cause = last->syscall.has ?
					 sources_of_syscall(comparison->runs[0].cursor, &svc) :
					 CAUSE_INPUT;
	struct pair pair = { comparison, makers, .result = cause, .is_new = true };

	for (size_t i = 0; i < steps[0]->write_count || i < steps[1]->write_count; i++) {
		const struct late_write *a =
			i < steps[0]->write_count ? &steps[0]->writes[i] : NULL;
		const struct late_write *b =
			i < steps[1]->write_count ? &steps[1]->writes[i] : NULL;

		if (a && b && a->value && b->value && last->exists &&
		    (last->syscall.has || slides_learn(comparison->slides, a->addr, b->addr))) {
			compare_write(&pair,
				      &(struct byte_span){ { a->addr, b->addr },
							   { a->size, b->size },
							   { a->value, b->value } },
				      true);
			continue;
		}
		if (a)
			compare_note_late_write(&comparison->runs[0], a);
		if (b)
			compare_note_late_write(&comparison->runs[1], b);
	}
}
