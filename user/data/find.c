// SPDX-License-Identifier: MIT
/* The pass itself, and the finders that look at one item at a time. */
#include "data/find.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/alloc.h"
#include "read/disassemble.h"
#include "read/effects.h"
#include "read/loc.h"
#include "read/numbers.h"

#define MAX_TOKENS 48
#define MAX_TOKEN 32

bool find_count(struct search *search)
{
	return search->found++ < search->limit;
}

static void show_match(struct search *search, const struct replay_item *item)
{
	if (!find_count(search))
		return;
	if (item->record)
		show_instruction(&search->listing, item);
	else
		list_event(&search->listing, item);
}

struct verdict *verdict_on(struct verdict *table, const struct qbdt_inst *inst, bool *is_new)
{
	struct verdict *verdict = &table[(inst->pc ^ inst->pc >> 2) % VERDICTS];

	*is_new = verdict->pc != inst->pc || verdict->code_size != inst->code_size ||
		  (inst->code_size && memcmp(verdict->code, inst->code, inst->code_size) != 0);
	if (*is_new) {
		*verdict = (struct verdict){ .pc = inst->pc, .code_size = inst->code_size };
		if (inst->code_size)
			memcpy(verdict->code, inst->code, inst->code_size);
	}
	return verdict;
}

/* --insn */

/* Words and numbers, in lower case and in hexadecimal. Punctuation is left out. */
struct tokens {
	char list[MAX_TOKENS][MAX_TOKEN];
	size_t count;
};

struct insn_search {
	struct tokens wanted;
	struct verdict verdicts[VERDICTS];
};

static bool is_in_token(char c, bool has_wildcards)
{
	return isalnum((unsigned char)c) || c == '.' || c == '_' ||
	       (has_wildcards && (c == '*' || c == '?'));
}

/* Returns false if @text has too many, or one that is too long. */
static bool tokenize(const char *text, bool has_wildcards, struct tokens *tokens)
{
	for (tokens->count = 0; *text;) {
		char *token = tokens->list[tokens->count], *end;
		size_t length = 0;
		unsigned long long number;

		if (!is_in_token(*text, has_wildcards)) {
			text++;
			continue;
		}
		for (; is_in_token(*text, has_wildcards); text++) {
			if (length == MAX_TOKEN - 1 || tokens->count == MAX_TOKENS)
				return false;
			token[length++] = tolower((unsigned char)*text);
		}
		token[length] = '\0';
		number = strtoull(token, &end, strncmp(token, "0x", 2) ? 10 : 16);
		if (!*end)
			snprintf(token, MAX_TOKEN, "0x%llx", number);
		tokens->count++;
	}
	return true;
}

/* Among the operands, v0 also means v0.16b. */
static bool token_matches(const char *wanted, const char *token, bool is_operand)
{
	size_t length = strlen(wanted);

	return !fnmatch(wanted, token, 0) ||
	       (is_operand && !strncmp(wanted, token, length) && token[length] == '.');
}

static bool text_matches(const struct tokens *wanted, const char *text)
{
	struct tokens tokens;

	tokenize(text, false, &tokens);
	for (size_t start = 0; start + wanted->count <= tokens.count; start++) {
		size_t i = 0;

		while (i < wanted->count &&
		       token_matches(wanted->list[i], tokens.list[start + i], start + i))
			i++;
		if (i == wanted->count)
			return true;
	}
	return false;
}

static int begin_insn(struct search *search)
{
	struct insn_search *state = search->state;

	if (tokenize(search->what, true, &state->wanted) && state->wanted.count)
		return 0;
	report_error("--insn: '%s' is not a part of an instruction", search->what);
	return report_hint("give a mnemonic such as svc or 'aes*', or text such as 'ldr x0'");
}

static void take_insn(struct search *search, const struct replay_item *item, bool is_selected)
{
	const struct qbdt_inst *inst = inst_of(item);
	struct insn_search *state = search->state;
	struct verdict *verdict;
	bool is_new;

	if (!inst || !is_selected)
		return;
	verdict = verdict_on(state->verdicts, inst, &is_new);
	if (is_new && inst->code_size)
		verdict->value =
			text_matches(&state->wanted, disassemble(search->trace->arch, inst->pc,
								 inst->code, inst->code_size)
							     ->text);
	if (verdict->value)
		show_match(search, item);
}

const struct finder insn_finder = { sizeof(struct insn_search), false, begin_insn, take_insn,
				    NULL };

/* --value */

struct value_search {
	uint64_t value;
	bool is_negative;
	bool is_found;
};

static int begin_value(struct search *search)
{
	struct value_search *state = search->state;
	char *copy = xstrdup(search->what), *text = trim(copy);
	bool is_valid;

	state->is_negative = *text == '-';
	text += state->is_negative;
	errno = 0;
	if (*text && !text[strspn(text, "0123456789")]) {
		state->value = strtoull(text, NULL, 10);
		is_valid = !errno;
	} else {
		is_valid = parse_hex(text, &state->value);
	}
	free(copy);
	if (state->is_negative)
		state->value = -state->value;
	if (is_valid)
		return 0;
	report_error("--value: '%s' is not a number of up to 64 bits", search->what);
	return report_hint("write it as 42, -1 or 0x2a; --bytes and --string find longer things");
}

/* As the whole, as a lane of 8 bytes or, if it is not a small number, as one of 4. */
static bool holds_value(const struct value_search *state, const void *bytes, size_t size)
{
	bool fits_half = state->is_negative ? (int64_t)state->value >= INT32_MIN :
					      state->value <= UINT32_MAX;
	bool is_small = state->value + 0x10000 < 0x20000;

	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t lane = 0;

		memcpy(&lane, (const uint8_t *)bytes + at, MIN(size - at, sizeof(lane)));
		if (lane == state->value || (fits_half && lane == (uint32_t)state->value))
			return true;
		if (fits_half && !is_small &&
		    ((uint32_t)lane == (uint32_t)state->value ||
		     lane >> 32 == (uint32_t)state->value))
			return true;
	}
	return false;
}

static void take_value_effect(void *context, const struct replay_item *item,
			      const struct effect *effect)
{
	struct value_search *state = context;

	(void)item;
	state->is_found |= effect->value && holds_value(state, effect->value, effect->size);
}

static void take_value(struct search *search, const struct replay_item *item, bool is_selected)
{
	const struct qbdt_inst *inst = inst_of(item);
	struct value_search *state = search->state;

	state->is_found = false;
	if (item->event)
		effects_visit(search->trace, item, take_value_effect, state);
	for (size_t i = 0; inst && i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];

		state->is_found |=
			(access->value && holds_value(state, access->value, access->size)) ||
			(access->direction & QBDT_READ && access->old_value &&
			 holds_value(state, access->old_value, access->size));
	}
	if (inst)
		state->is_found |=
			holds_value(state, inst->regs, __builtin_popcountll(inst->reg_mask) * 8L) ||
			holds_value(state, inst->vectors,
				    __builtin_popcount(inst->vector_mask) * 16L);
	if (state->is_found && is_selected)
		show_match(search, item);
}

const struct finder value_finder = { sizeof(struct value_search), false, begin_value, take_value,
				     NULL };

/* --addr */

struct addr_search {
	struct loc loc;
	bool is_found;
};

static int begin_addr(struct search *search)
{
	struct loc *loc = &((struct addr_search *)search->state)->loc;

	if (loc_parse_sized(search->trace, search->what, INT64_MAX, loc))
		return -1;
	loc->size = MAX(loc->size, 1);
	return 0;
}

static bool overlaps(const struct loc *loc, uint64_t addr, uint64_t size)
{
	return addr - loc->addr < loc->size || loc->addr - addr < size;
}

static void take_addr_effect(void *context, const struct replay_item *item,
			     const struct effect *effect)
{
	struct addr_search *state = context;

	(void)item;
	state->is_found |=
		effect->kind == EFFECT_WRITE && overlaps(&state->loc, effect->addr, effect->size);
}

static void take_addr(struct search *search, const struct replay_item *item, bool is_selected)
{
	const struct qbdt_inst *inst = inst_of(item);
	struct addr_search *state = search->state;
	uint64_t mask = search->trace->arch->address_mask;

	state->is_found = inst && overlaps(&state->loc, inst->pc, inst->code_size);
	if (item->event)
		effects_visit(search->trace, item, take_addr_effect, state);
	for (size_t i = 0; inst && i < inst->access_count; i++)
		state->is_found |= overlaps(&state->loc, inst->accesses[i].addr & mask,
					    inst->accesses[i].size);
	if (state->is_found && is_selected)
		show_match(search, item);
}

static void end_addr(struct search *search)
{
	if (!search->found)
		loc_hint_at_miss(&((struct addr_search *)search->state)->loc);
}

const struct finder addr_finder = { sizeof(struct addr_search), false, begin_addr, take_addr,
				    end_addr };

/* --switches */

static void take_switch(struct search *search, const struct replay_item *item, bool is_selected)
{
	const struct replay_thread **last = search->state, *from = *last;
	json_t *object;

	if (!inst_of(item) || item->thread == from)
		return;
	*last = item->thread;
	if (!from || !is_selected || !find_count(search))
		return;
	object = listed_object("thread", item->record->n, item->record->tid);
	json_put(object, "from_tid", json_count(from->tid));
	put_instruction(&search->listing, object, item->record);
	if (search->json) {
		print_json(object);
		return;
	}
	print(DIM, "%*" PRIu64, PLACE_COLUMN - 2, item->record->n);
	print(PLAIN, "  thread %" PRIu64 " to %" PRIu64, from->tid, item->thread->tid);
	print_place_of(object);
	print_newline();
	json_decref(object);
}

const struct finder switch_finder = { sizeof(struct replay_thread *), true, NULL, take_switch,
				      NULL };

static bool is_done(const struct search *search)
{
	return search->found >= search->limit || output_failed();
}

/* Returns whether it came to the end of the trace. */
static bool scan(struct search *search)
{
	const struct finder *finder = search->finder;
	struct selection *selection = &search->selection;
	const struct replay_item *item;

	while (!is_done(search)) {
		bool is_selected = true;

		item = finder->needs_everything ? replay_next(search->trace) :
						  selection_next(selection, search->trace);
		if (!item)
			return !selection_is_full(selection);
		if (finder->needs_everything)
			is_selected = selection_takes(selection, search->trace, item);
		if (!is_selected && inst_of(item) && selection_is_full(selection))
			break;
		finder->take(search, item, is_selected);
	}
	return false;
}

int64_t find_all(const char *path, struct search *search)
{
	const struct finder *finder = search->finder;
	int result = -1;

	search->trace = replay_open(path, 0);
	if (!search->trace)
		return -1;
	search->state = xcalloc(1, finder->state_size);
	listing_init(&search->listing, search->trace, search->json, false);
	if (!selection_begin(&search->selection, search->trace) &&
	    (!finder->begin || !finder->begin(search))) {
		bool has_ended = scan(search);

		if (finder->end)
			finder->end(search);
		result = has_ended ? selection_end(&search->selection, search->trace) : 0;
	}
	free(search->state);
	replay_close(search->trace);
	return result ? -1 : (int64_t)search->found;
}
