// SPDX-License-Identifier: MIT
/*
 * Each word of a register or of memory has a tag, or 0 until it needs one. Words with one id in
 * their tags differ by a constant.
 */
#include "analysis/taint/pointers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/slots.h"
#include "util/alloc.h"
#include "util/map.h"
#include "util/text.h"

#define WORD 8
#define MAX_STORES 64
#define MAX_ADDENDS 8
#define MAX_FLOWS_TOLD_APART 24
#define MAX_ALIGNMENT 0x10000 /* also the lowest address */
#define MAX_ADDRESS (UINT64_C(1) << 52)
#define NEAR 128
#define ENTRY_FILTER 4096

/* The low bits of a tag. */
enum {
	NEGATED = 1,
	HALF = 2, /* it says nothing of the upper four bytes */
	LOW_BITS = 4, /* in place of an id it has a number, and is computed from that alone */
	ID_SHIFT = 3,
};

struct pointers {
	const struct cursor *cursor;
	struct memory_values *values;
	struct offsets *offsets;
	bool follows_addresses;
	enum sp_inputs sp_inputs;
	struct map allocators; /* from an entry point to its symbol */
	bool may_be_allocator[ENTRY_FILTER];

	/* Of the instruction at hand. */
	struct pointer_registers *registers;
	const struct qbdt_record *record;
	struct flows *flows;
	size_t count; /* of its own flows */
	struct {
		uint64_t loc, tag;
	} stores[MAX_STORES];
	size_t store_count;
};

static bool is_allocator(const char *name)
{
	const char *alias = strstr(name, "__libc_");

	return text_is_one_of(alias ? alias + strlen("__libc_") : name,
			      "malloc calloc realloc memalign aligned_alloc valloc _mid_memalign");
}

struct pointers *pointers_create(const struct cursor *cursor, struct memory_values *values,
				 bool follows_addresses, enum sp_inputs sp_inputs)
{
	struct pointers *pointers = xcalloc(1, sizeof(*pointers));
	struct symbol *symbol;

	pointers->cursor = cursor;
	pointers->values = values;
	pointers->offsets = offsets_create();
	pointers->follows_addresses = follows_addresses;
	pointers->sp_inputs = sp_inputs;
	SLIST_FOREACH(symbol, &cursor->trace->modules.symbols, link)
	{
		const uint64_t pc = symbol->addr + symbol->module->slide;

		if (follows_addresses || !is_allocator(symbol->name))
			continue;
		*map_slot(&pointers->allocators, pc) = symbol;
		pointers->may_be_allocator[pc / 4 % ENTRY_FILTER] = true;
	}
	return pointers;
}

void pointers_destroy(struct pointers *pointers)
{
	map_free(&pointers->allocators, NULL);
	free(pointers->offsets);
	free(pointers);
}

/* NULL for a location that begins no word with a tag. */
static inline uint64_t *register_tag(struct pointer_registers *registers, uint64_t loc)
{
	const uint64_t at = loc - TAINT_VECTORS;

	if (loc % WORD)
		return NULL;
	if (loc < TAINT_FLAGS)
		return &registers->general[loc / WORD];
	if (at >= TAINT_PREDICATES - TAINT_VECTORS ||
	    at % MAX_VECTOR_BYTES >= POINTERS_IN_VECTOR * WORD)
		return NULL;
	return &registers->vectors[at / MAX_VECTOR_BYTES][at % MAX_VECTOR_BYTES / WORD];
}

static inline uint64_t *tag_at(struct pointers *p, uint64_t loc)
{
	const uint64_t addr = loc - TAINT_MEMORY;

	if (loc < TAINT_MEMORY || loc % WORD)
		return register_tag(p->registers, loc);
	return &values_block(p->values, addr)->pointers[addr % RADIX_PAGE_BYTES / WORD];
}

/* The tag of a word that another is about to be derived from. */
static inline uint64_t tag_of(struct pointers *p, uint64_t loc)
{
	uint64_t *tag = tag_at(p, loc);

	if (tag && (!*tag || *tag & LOW_BITS))
		*tag = offsets_new_root(p->offsets) << ID_SHIFT;
	return tag ? *tag : 0;
}

static inline void set_tag(struct pointers *p, uint64_t loc, uint64_t tag)
{
	/* Memory has a tag only for a whole word. */
	if (p->store_count == MAX_STORES || !tag || (loc >= TAINT_FLAGS && tag & HALF))
		return;
	p->stores[p->store_count].loc = loc;
	p->stores[p->store_count++].tag = tag;
}

static inline uint64_t value_of(struct pointers *p, uint64_t loc)
{
	uint64_t value = 0;

	if (loc < TAINT_FLAGS)
		return p->record->before->regs[loc / WORD];
	if (loc >= TAINT_MEMORY)
		values_get(p->values, loc - TAINT_MEMORY, WORD, &value);
	return value;
}

static inline bool may_be_address(const struct pointers *p, uint64_t value)
{
	return (value & p->cursor->arch->address_mask) - MAX_ALIGNMENT < MAX_ADDRESS;
}

static bool is_address(struct pointers *p, uint64_t value)
{
	return may_be_address(p, value) &&
	       values_are_near(p->values, value & p->cursor->arch->address_mask);
}

static inline bool is_data(const struct flow *f)
{
	return f->kind < FLOW_ADDRESS;
}

static inline bool overlap(const struct flow *f, uint64_t to, uint64_t size)
{
	return f->to < to + size && to < f->to + f->size;
}

/* The word at @to is @tag's plus whatever else flows there, other than from the word at @from. */
static void derive(struct pointers *p, const struct flow *base, uint64_t to, uint64_t size,
		   uint64_t tag)
{
	struct flow addends[MAX_ADDENDS];
	size_t count = 0;

	for (const struct flow *f = p->flows->list; f < p->flows->list + p->count; f++) {
		if (f == base || !is_data(f) || !overlap(f, to, size) ||
		    (base->size < size && f->from - f->to == base->from - base->to))
			continue;
		if (count == MAX_ADDENDS || f->to < to || f->to + f->size > to + WORD)
			return;
		addends[count++] = *f;
	}
	if (count) {
		const uint64_t value = value_of(p, base->from - base->from % WORD);
		const uint64_t *old = tag_at(p, base->from - base->from % WORD);
		const uint64_t addr = old && *old & NEGATED ? -value : value;

		/* Plain numbers have no need of this, and there are many more of them. */
		if (!may_be_address(p, addr) || (addr <= UINT32_MAX && !is_address(p, addr)))
			return;
		tag = offsets_new_child(p->offsets, tag >> ID_SHIFT, addends, count, p->flows)
			      << ID_SHIFT |
		      tag % (1 << ID_SHIFT);
	}
	set_tag(p, to, size < WORD ? tag | HALF : tag);
}

static void copy(struct pointers *p, const struct flow *f, bool is_alone)
{
	const uint64_t size = f->size == WORD / 2 ? f->size : WORD;

	if ((f->to | f->from) % WORD || f->size > MAX_VECTOR_BYTES ||
	    (size < WORD && f->to >= TAINT_FLAGS))
		return;
	for (uint64_t at = 0; at + size <= f->size; at += size) {
		const uint64_t tag = tag_of(p, f->from + at);

		if (is_alone)
			set_tag(p, f->to + at, size < WORD && tag ? tag | HALF : tag);
		else if (tag && p->count <= MAX_FLOWS_TOLD_APART)
			derive(p, f, f->to + at, size, tag);
	}
}

static bool is_term(const struct flow *f)
{
	return f->detail == DETAIL_ADDED || f->detail == DETAIL_SUBTRACTED;
}

static bool is_negative(const struct flow *f, uint64_t tag)
{
	return (f->detail == DETAIL_SUBTRACTED) != (tag & NEGATED);
}

/* Makes a difference or a comparison come from the offsets alone. Returns false if it is neither. */
static bool cancel(struct pointers *p, const struct flow *first, const struct flow *second)
{
	const struct flow a = *first, b = *second;
	const uint64_t *tag = tag_at(p, a.from), left = tag ? *tag : 0;
	const uint64_t right = left && (tag = tag_at(p, b.from)) ? *tag : 0;
	uint64_t locs[MAX_OFFSET_LOCS];
	bool sets_flags;
	int count;

	if (!right || (left | right) & LOW_BITS ||
	    is_negative(&a, left) == is_negative(&b, right) || a.from_size < WORD / 2 ||
	    ((left | right) & HALF && a.from_size == WORD))
		return false;
	count = offsets_between(p->offsets, left >> ID_SHIFT, right >> ID_SHIFT, locs);
	if (count < 0)
		return false;
	/* Between other numbers, the flags also say whether a sum has wrapped around. */
	sets_flags = is_address(p, value_of(p, a.from)) || is_address(p, value_of(p, b.from));
	for (struct flow *f = p->flows->list; f < p->flows->list + p->count; f++) {
		const bool is_flags = f->to - TAINT_FLAGS < FLAG_COUNT;

		if (!is_term(f) || (is_flags && !sets_flags))
			continue;
		for (int i = 0; i < count && f->from == a.from; i++)
			flow(p->flows, MAX(f->kind, FLOW_CARRY), f->to, f->size, locs[i],
			     f->from_size);
		*f = (struct flow){ .to = f->to,
				    .size = f->size,
				    .kind = count ? FLOW_ADDRESS : FLOW_CONSTANT };
	}
	return true;
}

/* Of two operands, the larger is the pointer. */
static uint64_t magnitude(struct pointers *p, const struct flow *f)
{
	const uint64_t *tag = tag_at(p, f->from), value = tag ? value_of(p, f->from) : 0;
	const uint64_t addr = tag && *tag & NEGATED ? -value : value;

	return may_be_address(p, addr) ? addr & p->cursor->arch->address_mask : 0;
}

static void sum(struct pointers *p, const struct flow *first)
{
	const struct flow *second = first + 1, *end = p->flows->list + p->count, *base = first;
	uint64_t tag;

	while (second < end && (!is_term(second) || second->to != first->to))
		second++;
	if (second < end) {
		if (!p->follows_addresses && cancel(p, first, second))
			return;
		if (first->to - TAINT_FLAGS < FLAG_COUNT)
			return;
		base = magnitude(p, second) > magnitude(p, first) ? second : first;
	}
	if (base->to % WORD || (base->to >= TAINT_FLAGS && base->to < TAINT_MEMORY) ||
	    base->size < WORD / 2)
		return;
	tag = tag_of(p, base->from);
	if (tag)
		derive(p, base, base->to, base->size,
		       base->detail == DETAIL_SUBTRACTED ? tag ^ NEGATED : tag);
}

/* An address that is rounded keeps its id. @f is the flow into a register's third byte. */
static bool round_address(struct pointers *p, const struct flow *f)
{
	const uint64_t to = f->to - f->to % WORD, from = f->from - f->from % WORD;
	uint64_t old, new;

	if (f->kind > FLOW_BYTEWISE || f->from >= TAINT_FLAGS || (f->to - f->from) % WORD)
		return false;
	old = value_of(p, from);
	new = slot_after(&p->record->inst, to / WORD, value_of(p, to));
	if ((old ^ new) >= MAX_ALIGNMENT || !is_address(p, old))
		return false;
	derive(p, f, to, WORD, tag_of(p, from));
	return true;
}

/* The number that the register at @loc was computed from, or its own. */
static uint32_t low_bits_of(struct pointers *p, uint64_t loc)
{
	const uint64_t tag = p->registers->general[loc / WORD];

	return tag & LOW_BITS ? tag >> ID_SHIFT : value_of(p, loc);
}

/*
 * String functions read an aligned vector and shift out what precedes the string. That count is
 * an address, even after a mask or a multiplication.
 */
static bool is_alignment(struct pointers *p, const struct flow *f)
{
	return f->kind == FLOW_MIX && f->from_size == 1 && f->from < TAINT_FLAGS &&
	       f->from % WORD == 0 && p->registers->last_read >= MAX_ALIGNMENT &&
	       low_bits_of(p, f->from) - (uint32_t)p->registers->last_read + NEAR < 2 * NEAR;
}

/* For an instruction that is no plain copy and no sum. */
static void compute(struct pointers *p)
{
	uint64_t to = TAINT_ZERO, from = TAINT_ZERO;
	bool has_one_input = true, shifts = false;

	for (struct flow *f = p->flows->list; f < p->flows->list + p->count; f++) {
		if (!is_data(f) || f->to >= TAINT_FLAGS)
			continue;
		if (shifts && is_alignment(p, f)) {
			f->kind = FLOW_ADDRESS;
			continue;
		}
		if (f->to % WORD <= 2 && f->to % WORD + f->size > 2 && round_address(p, f))
			return;
		has_one_input &= f->from < TAINT_FLAGS &&
				 (from == TAINT_ZERO ||
				  (from == f->from / WORD * WORD && to == f->to / WORD * WORD));
		to = f->to / WORD * WORD;
		from = f->from / WORD * WORD;
		shifts = f->kind == FLOW_BYTEWISE || (shifts && f->kind == FLOW_MIX);
	}
	if (has_one_input && from != TAINT_ZERO && !p->store_count)
		set_tag(p, to, (uint64_t)low_bits_of(p, from) << ID_SHIFT | LOW_BITS);
}

static bool stays_on_stack(struct pointers *p, uint64_t sp)
{
	const uint64_t old = p->registers->general[sp / WORD];

	for (size_t i = 0; i < p->store_count && old; i++)
		if (p->stores[i].loc == sp && !((p->stores[i].tag | old) & LOW_BITS))
			return offsets_root(p->offsets, p->stores[i].tag >> ID_SHIFT) ==
			       offsets_root(p->offsets, old >> ID_SHIFT);
	return false;
}

static void isolate_sp(struct pointers *p, uint64_t sp)
{
	if (p->sp_inputs == SP_TAKES_ALL ||
	    (p->sp_inputs == SP_TAKES_NEW_STACKS && !stays_on_stack(p, sp)))
		return;
	for (struct flow *f = p->flows->list; f < p->flows->list + p->count; f++)
		if (f->to - sp < WORD && f->from - sp >= WORD && !is_source(f->kind))
			*f = (struct flow){
				TAINT_STACK, 1, f->from, f->from_size, MAX(f->kind, FLOW_MIX),
				DETAIL_NONE
			};
	flow(p->flows, FLOW_CARRY, sp, WORD, sp, WORD);
}

static void follow_allocator(struct pointers *p)
{
	const struct qbdt_inst *inst = &p->record->inst;
	const struct arch *arch = p->cursor->arch;
	const uint64_t sp = p->record->before->regs[arch->sp_slot];
	const struct symbol *symbol = p->may_be_allocator[inst->pc / 4 % ENTRY_FILTER] ?
					      map_get(&p->allocators, inst->pc) :
					      NULL;

	if (symbol && sp >= p->registers->allocator_sp &&
	    cursor_locate(p->cursor, inst->pc).module == symbol->module)
		p->registers->allocator_sp = sp;
	if (sp != p->registers->allocator_sp || !sp ||
	    arch->control(inst->pc, inst->code, inst->code_size).kind != CONTROL_RETURN)
		return;
	p->registers->allocator_sp = 0;
	if (p->record->before->regs[arch->result_slot])
		flow_new(p->flows, FLOW_ALLOCATOR, reg_loc(arch->result_slot), WORD);
}

void pointers_overwrite(struct pointer_registers *registers, const struct flows *flows)
{
	for (const struct flow *f = flows->list; f < flows->list + flows->count; f++) {
		const uint64_t end = MIN(f->to + f->size, TAINT_PREDICATES);

		if (f->kind == FLOW_ADDRESS || f->detail == DETAIL_UNCERTAIN)
			continue;
		for (uint64_t loc = f->to - f->to % WORD, *tag; loc < end; loc += WORD)
			if ((tag = register_tag(registers, loc)))
				*tag = 0;
	}
}

void pointers_rewrite(struct pointers *p, struct pointer_registers *registers,
		      const struct qbdt_record *record, struct flows *flows)
{
	const uint64_t sp = reg_loc(p->cursor->arch->sp_slot);
	const struct flow *term = NULL;
	bool only_copies = true, moves_sp = false;

	p->registers = registers;
	p->record = record;
	p->flows = flows;
	p->count = flows->count;
	for (const struct flow *f = flows->list; f < flows->list + p->count; f++) {
		only_copies &= f->kind == FLOW_COPY || !is_data(f);
		moves_sp |= f->to - sp < WORD && f->from - sp >= WORD && is_data(f);
		if (is_term(f) && !term)
			term = f;
		if (is_data(f) && f->from >= TAINT_MEMORY && f->to < TAINT_MEMORY)
			registers->last_read = f->from - TAINT_MEMORY;
	}
	for (const struct flow *f = flows->list; f < flows->list + p->count; f++)
		if (f->kind == FLOW_COPY)
			copy(p, f, only_copies);
	if (term)
		sum(p, term);
	else if (!p->store_count)
		compute(p);
	if (moves_sp)
		isolate_sp(p, sp);
	follow_allocator(p);
	pointers_overwrite(registers, flows);
}

void pointers_store(struct pointers *p)
{
	for (size_t i = 0; i < p->store_count; i++) {
		uint64_t *tag = tag_at(p, p->stores[i].loc);

		if (tag)
			*tag = p->stores[i].tag;
	}
	p->store_count = 0;
}
