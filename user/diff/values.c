// SPDX-License-Identifier: MIT
/* Compares what twin steps read and wrote, and gives each difference its cause. */
#include <string.h>

#include "arch/slots.h"
#include "diff/compare.h"

/* How far before a string an aligned read of it may begin. */
#define MAX_READ_AHEAD 64

struct twins {
	struct comparison *comparison;
	const struct step *const *steps;
	enum cause read; /* of the differences in what they read */
	enum cause result; /* of those in what they made; CAUSE_UNKNOWN until it is needed */
	bool is_new; /* what they made may be a pointer to where neither run has been */
};

/* The bytes of one access or late write, in both runs. */
struct span {
	uint64_t addrs[2], sizes[2];
	const uint8_t *values[2];
};

static void note(struct comparison *comparison, enum difference_kind kind, enum cause cause,
		 unsigned int number, const struct span *span)
{
	struct findings *findings = comparison->findings;
	struct difference *data = &findings->data;

	comparison->met_input |= cause == CAUSE_INPUT;
	findings->met_chance |= cause == CAUSE_CHANCE && !comparison->is_strict;
	if (data->kind || !comparison->last_is_chosen ||
	    cause < (comparison->is_strict ? CAUSE_CHANCE : CAUSE_INPUT))
		return;
	*data = (struct difference){ .kind = kind, .cause = cause, .number = number };
	for (int side = 0; side < 2; side++) {
		struct value *value = &data->values[side];

		data->sites[side] = comparison->last[side];
		value->addr = span->addrs[side];
		value->size =
			span->sizes[side] < QBDT_ENTRY_BYTES ? span->sizes[side] : QBDT_ENTRY_BYTES;
		memcpy(value->bytes, span->values[side], value->size);
	}
}

static void note_register(struct comparison *comparison, enum difference_kind kind,
			  enum cause cause, unsigned int number, const void *a, const void *b,
			  size_t size)
{
	if (cause >= CAUSE_CHANCE)
		note(comparison, kind, cause, number,
		     &(struct span){ .sizes = { size, size }, .values = { a, b } });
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
	return shifts_may_explain(comparison->shifts, a, b) ? CAUSE_ADDRESSES : otherwise;
}

static enum cause cause_of_word(const struct comparison *comparison, uint64_t a, uint64_t b,
				enum cause known)
{
	if (a == b)
		return CAUSE_UNKNOWN;
	if (!known)
		return cause_if_new(comparison, a, b, CAUSE_INPUT);
	if (known != CAUSE_ADDRESSES && shifts_explain(comparison->shifts, a, b))
		return CAUSE_ADDRESSES;
	return known;
}

static enum cause cause_of_registers(const struct twins *twins, struct registers registers)
{
	const struct comparison *comparison = twins->comparison;
	const struct qbdt_state *a = twins->steps[0]->before, *b = twins->steps[1]->before;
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
static enum cause find_result_cause(const struct twins *twins)
{
	const struct arch *arch = twins->comparison->arch;
	const struct qbdt_inst *inst = &twins->steps[0]->inst;
	enum cause cause = twins->read;
	struct sources sources = {};

	if (inst->svc)
		return syscall_cause(twins->comparison->runs[0].trace, inst->svc);
	sources_add(&sources, arch, twins->steps[0]);
	sources_add(&sources, arch, twins->steps[1]);
	if (sources.are_unknown)
		return cause == CAUSE_ADDRESSES ? CAUSE_UNKNOWN : cause;
	cause = worse(cause, cause_of_registers(twins, sources.values));
	cause = worse(cause, cause_of_registers(twins, sources.addresses));
	if (sources.is_from_cpu)
		return worse(cause, CAUSE_CHANCE);
	if (sources.are_unrecorded && cause < CAUSE_CHANCE)
		return twins->comparison->met_input ? CAUSE_INPUT : CAUSE_ADDRESSES;
	return cause;
}

static enum cause result_cause(struct twins *twins)
{
	if (!twins->result) {
		twins->result = find_result_cause(twins);
		twins->is_new = twins->result == CAUSE_UNKNOWN || twins->result == CAUSE_CHANCE ||
				twins->steps[0]->inst.svc;
		twins->result = twins->result ? twins->result : CAUSE_INPUT;
	}
	return twins->result;
}

static enum cause cause_of_result(struct twins *twins, uint64_t a, uint64_t b)
{
	enum cause cause;

	if (a == b)
		return CAUSE_UNKNOWN;
	if (shifts_explain(twins->comparison->shifts, a, b))
		return CAUSE_ADDRESSES;
	cause = result_cause(twins);
	return twins->is_new ? cause_if_new(twins->comparison, a, b, cause) : cause;
}

/* The word at @at, or as much of it as both have. Returns its size. */
static size_t words_at(const struct arch *arch, const struct span *span, size_t at,
		       uint64_t words[2])
{
	size_t size = arch->word_size;

	for (int side = 0; side < 2; side++)
		size = span->sizes[side] - at < size ? span->sizes[side] - at : size;
	for (int side = 0; side < 2; side++) {
		words[side] = 0;
		if (size == sizeof(*words))
			memcpy(&words[side], span->values[side] + at, sizeof(*words));
		else
			memcpy(&words[side], span->values[side] + at, size);
	}
	return size;
}

static struct span span_from(const struct span *span, size_t at)
{
	return (struct span){ { span->addrs[0] + at, span->addrs[1] + at },
			      { span->sizes[0] - at, span->sizes[1] - at },
			      { span->values[0] + at, span->values[1] + at } };
}

/* Of the bytes that differ. If one of them has none, the difference is new. */
static enum cause known_cause(struct comparison *comparison, const struct span *span, size_t size)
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

/* @is_one_place is false if the runs read from places that are not twins. */
static enum cause cause_of_new_read(const struct twins *twins, const struct span *span,
				    bool is_one_place)
{
	const struct startup *startups = twins->comparison->startups;
	const struct module *module = twins->steps[0]->module;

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
	return is_one_place ? CAUSE_INPUT : CAUSE_ADDRESSES;
}

static void compare_read(struct twins *twins, const struct span *span, bool is_one_place)
{
	struct comparison *comparison = twins->comparison;
	enum cause cause = CAUSE_UNKNOWN;
	uint64_t words[2];

	for (size_t at = 0, size; (size = words_at(comparison->arch, span, at, words));
	     at += size) {
		struct span rest = span_from(span, at);
		enum cause known;

		if (words[0] == words[1])
			continue;
		if (shifts_explain(comparison->shifts, words[0], words[1]))
			known = CAUSE_ADDRESSES;
		else if (!(known = known_cause(comparison, &rest, size)))
			known = cause_if_new(comparison, words[0], words[1],
					     cause_of_new_read(twins, span, is_one_place));
		cause = worse(cause, known);
	}
	twins->read = worse(twins->read, cause);
	if (cause >= CAUSE_CHANCE)
		note(comparison, DIFFERENCE_READ, cause, 0, span);
}

static void mark(struct comparison *comparison, const struct span *span, size_t at, size_t size,
		 enum cause cause)
{
	for (int side = 0; side < 2; side++)
		causes_set_memory(&comparison->runs[side].causes, span->addrs[side] + at, size,
				  cause);
}

static void compare_write(struct twins *twins, const struct span *span, bool is_one_place)
{
	struct comparison *comparison = twins->comparison;
	uint64_t words[2];
	size_t at = 0;

	for (size_t size; (size = words_at(comparison->arch, span, at, words)); at += size) {
		enum cause cause = cause_of_result(twins, words[0], words[1]);
		struct span rest = span_from(span, at);

		if (cause >= CAUSE_CHANCE)
			note(comparison, DIFFERENCE_WRITE, cause, 0,
			     span->sizes[0] > QBDT_ENTRY_BYTES ? &rest : span);
		/* Equal values in other places leave both places different. */
		if (!is_one_place && !twins->steps[0]->inst.svc)
			cause = worse(cause, result_cause(twins));
		mark(comparison, span, at, size, cause);
	}
	for (int side = 0; side < 2; side++)
		if (at < span->sizes[side])
			causes_set_memory(&comparison->runs[side].causes, span->addrs[side] + at,
					  span->sizes[side] - at, result_cause(twins));
}

static void mark_unmatched(struct twins *twins, int side, const struct qbdt_access *access)
{
	if (access->direction & QBDT_WRITE)
		causes_set_memory(&twins->comparison->runs[side].causes,
				  access->addr & twins->comparison->arch->address_mask,
				  access->size,
				  access->value ? result_cause(twins) : CAUSE_UNKNOWN);
}

static void compare_accesses(struct twins *twins)
{
	const struct qbdt_inst *a = &twins->steps[0]->inst, *b = &twins->steps[1]->inst;
	const uint64_t mask = twins->comparison->arch->address_mask;

	for (size_t i = 0; i < a->access_count || i < b->access_count; i++) {
		const struct qbdt_access *of_a = i < a->access_count ? &a->accesses[i] : NULL;
		const struct qbdt_access *of_b = i < b->access_count ? &b->accesses[i] : NULL;
		struct span span;
		bool is_one_place;

		if (!of_a || !of_b || of_a->direction != of_b->direction || !of_a->value ||
		    !of_b->value) {
			if (of_a)
				mark_unmatched(twins, 0, of_a);
			if (of_b)
				mark_unmatched(twins, 1, of_b);
			continue;
		}
		span = (struct span){ { of_a->addr & mask, of_b->addr & mask },
				      { of_a->size, of_b->size },
				      { of_a->value, of_b->value } };
		is_one_place =
			shifts_learn(twins->comparison->shifts, span.addrs[0], span.addrs[1]);
		if (of_a->direction == (QBDT_READ | QBDT_WRITE) && of_a->old_value &&
		    of_b->old_value) {
			struct span old = span;

			old.values[0] = of_a->old_value;
			old.values[1] = of_b->old_value;
			compare_read(twins, &old, is_one_place);
		}
		if (of_a->direction == QBDT_READ)
			compare_read(twins, &span, is_one_place);
		else
			compare_write(twins, &span, is_one_place);
	}
}

static uint64_t reg_after(const struct step *step, unsigned int slot)
{
	return slot_after(&step->inst, slot, step->before->regs[slot]);
}

static const struct qbdt_vector *vector_after(const struct step *step, unsigned int number)
{
	const uint32_t bit = UINT32_C(1) << number, mask = step->inst.vector_mask;

	return mask & bit ? &step->inst.vectors[__builtin_popcount(mask & (bit - 1))] :
			    &step->before->vectors[number];
}

/* x86-64's syscall keeps the pc and the flags in two registers, which are no results of the call. */
static enum cause cause_of_saved_state(const struct twins *twins)
{
	struct registers flags = {};

	registers_add_flags(twins->comparison->arch, &flags);
	return worse(cause_of_registers(twins, flags), CAUSE_ADDRESSES);
}

/* A result may replace a source of the next result, so causes are set only when all are known. */
static void compare_registers(struct twins *twins)
{
	struct comparison *comparison = twins->comparison;
	const struct step *a = twins->steps[0], *b = twins->steps[1];
	struct registers by_cause[CAUSE_INPUT + 1] = {};
	enum cause cause;

	for (uint64_t mask = a->inst.reg_mask | b->inst.reg_mask; mask; mask &= mask - 1) {
		const unsigned int slot = __builtin_ctzll(mask);
		const uint64_t values[2] = { reg_after(a, slot), reg_after(b, slot) };

		if (a->inst.svc && slot != comparison->arch->result_slot && values[0] != values[1])
			cause = cause_of_saved_state(twins);
		else
			cause = cause_of_result(twins, values[0], values[1]);
		by_cause[cause].general |= UINT64_C(1) << slot;
		note_register(comparison, DIFFERENCE_REGISTER, cause, slot, &values[0], &values[1],
			      sizeof(*values));
	}
	for (uint32_t mask = a->inst.vector_mask | b->inst.vector_mask; mask; mask &= mask - 1) {
		const unsigned int number = __builtin_ctz(mask);
		const struct qbdt_vector *x = vector_after(a, number), *y = vector_after(b, number);

		cause = worse(cause_of_result(twins, x->low, y->low),
			      cause_of_result(twins, x->high, y->high));
		by_cause[cause].vectors |= UINT32_C(1) << number;
		note_register(comparison, DIFFERENCE_VECTOR, cause, number, x, y, sizeof(*x));
	}
	if (comparison->arch->has_nzcv &&
	    (a->inst.nzcv != a->before->nzcv || b->inst.nzcv != b->before->nzcv)) {
		cause = cause_of_result(twins, a->inst.nzcv, b->inst.nzcv);
		by_cause[cause].flags = true;
		note_register(comparison, DIFFERENCE_FLAGS, cause, 0, &a->inst.nzcv, &b->inst.nzcv,
			      1);
	}
	for (cause = CAUSE_UNKNOWN; cause <= CAUSE_INPUT; cause++)
		if (by_cause[cause].general || by_cause[cause].vectors || by_cause[cause].flags)
			set_both(comparison, by_cause[cause], cause);
}

static bool may_part(const struct twins *twins)
{
	const struct arch *arch = twins->comparison->arch;
	const struct step *a = twins->steps[0], *b = twins->steps[1];
	struct arch_flow of_a, of_b;

	if (!arch->flow(&a->inst, a->before, &of_a))
		return false;
	if (of_a.has_alternative)
		return true;
	if (!of_a.is_branch || !arch->flow(&b->inst, b->before, &of_b))
		return false;
	return of_a.next - a->inst.pc != of_b.next - b->inst.pc &&
	       (of_a.is_direct || !shifts_explain(twins->comparison->shifts, of_a.next, of_b.next));
}

void compare_values(struct comparison *comparison, const struct step *const steps[2])
{
	struct twins twins = { .comparison = comparison, .steps = steps };

	compare_accesses(&twins);
	comparison->branch_cause = may_part(&twins) ? result_cause(&twins) : CAUSE_UNKNOWN;
	compare_registers(&twins);
}

void compare_late_writes(struct comparison *comparison, const struct step *const steps[2])
{
	const struct site *last = &comparison->last[0];
	const struct qbdt_svc svc = { .number = last->syscall };
	/* As if the system call, or the call of unrecorded code, had made them itself. */
	const struct step maker = { .inst.svc = &svc };
	const struct step *const makers[2] = { &maker, &maker };
	const enum cause cause =
		last->is_syscall ? syscall_cause(comparison->runs[0].trace, &svc) : CAUSE_INPUT;
	struct twins twins = { comparison, makers, .result = cause, .is_new = true };

	for (size_t i = 0; i < steps[0]->write_count || i < steps[1]->write_count; i++) {
		const struct late_write *a =
			i < steps[0]->write_count ? &steps[0]->writes[i] : NULL;
		const struct late_write *b =
			i < steps[1]->write_count ? &steps[1]->writes[i] : NULL;

		if (a && b && a->value && b->value && last->exists &&
		    (last->is_syscall || shifts_learn(comparison->shifts, a->addr, b->addr))) {
			compare_write(&twins,
				      &(struct span){ { a->addr, b->addr },
						      { a->size, b->size },
						      { a->value, b->value } },
				      true);
			continue;
		}
		if (a)
			note_late_write(&comparison->runs[0], a, CAUSE_UNKNOWN);
		if (b)
			note_late_write(&comparison->runs[1], b, CAUSE_UNKNOWN);
	}
}
