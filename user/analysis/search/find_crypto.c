// SPDX-License-Identifier: MIT
/* --crypto: the signs of algorithms in each instruction. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "analysis/search/crypto_locations.h"
#include "analysis/search/memo.h"
#include "analysis/search/signatures.h"
#include "arch/disassemble.h"
#include "util/alloc.h"
#include "util/text.h"

#define FILTER_BITS 20
#define GUESSES 256
#define MAX_BYTE_TABLES 2

struct word {
	uint64_t value;
	uint16_t signature, index;
};

/* A loaded byte says where a table would have to begin to hold it. */
struct byte_table {
	size_t signature;
	uint8_t index_of[256];
	struct guess {
		uint64_t base;
		unsigned int support;
		uint64_t seen[256 / 64];
	} guesses[GUESSES];
};

struct crypto_search {
	struct disassembler *disassembler;
	const struct qbdt_record *record;
	struct crypto_locations *locations;
	struct word *words; /* in order */
	size_t word_count, word_capacity;
	uint8_t filter[(1 << FILTER_BITS) / 8];
	struct byte_table tables[MAX_BYTE_TABLES];
	size_t table_count;
	struct memo memos[MEMOS]; /* a signature's number, plus 1 */
	struct memo restores[MEMOS];
};

static size_t filter_bit(uint64_t value)
{
	return value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FILTER_BITS);
}

static void add_word(struct crypto_search *state, struct word word)
{
	ARRAY_ADD(state->words, state->word_count, state->word_capacity) = word;
	state->filter[filter_bit(word.value) / 8] |= 1U << filter_bit(word.value) % 8;
}

static int by_value(const void *left, const void *right)
{
	const struct word *a = left, *b = right;

	return COMPARE(a->value, b->value);
}

static int begin_crypto(struct search *search)
{
	struct crypto_search *state = search->state;
	uint64_t words[MAX_SIGNATURE_WORDS];
	uint8_t bytes[256];

	state->disassembler = search->cursor->disassembler;
	state->locations = crypto_locations_new(search);
	for (size_t i = 0; i < signature_count; i++) {
		for (size_t at = signature_words(&signatures[i], words); at--;) {
			add_word(state, (struct word){ words[at], i, at });
			if (signatures[i].sightings & NEGATED_TOO)
				add_word(state, (struct word){ (uint32_t)-words[at], i, at });
		}
		if (!signatures[i].byte_table || state->table_count == MAX_BYTE_TABLES)
			continue;
		signatures[i].byte_table(bytes, signatures[i].parameter);
		for (unsigned int at = 0; at < sizeof(bytes); at++)
			state->tables[state->table_count].index_of[bytes[at]] = at;
		state->tables[state->table_count++].signature = i;
	}
	qsort(state->words, state->word_count, sizeof(*state->words), by_value);
	return 0;
}

/* What comes from a fixed location on the stack was saved there, by code that has counted already. */
static bool is_restoring(struct crypto_search *state)
{
	const struct qbdt_inst *inst = &state->record->inst;
	const struct disassembly *text;
	struct memo *memo;
	bool is_new;

	memo = memo_of(state->restores, inst, &is_new);
	if (!is_new)
		return memo->value;
	text = disassemble(state->disassembler, inst->pc, inst->code, inst->code_size);
	memo->value = !strncmp(text->mnemonic, "pop", strlen("pop")) ||
		      ((strstr(text->operands, "[sp") || strstr(text->operands, "[rsp")) &&
		       inst->access_count && inst->accesses->direction == QBDT_READ &&
		       !strstr(text->operands, "[sp, x") && !strstr(text->operands, "[sp, w") &&
		       !strstr(text->operands, "[rsp + r"));
	return memo->value;
}

/* Returns whether @value is in any signature. */
static bool see_word(struct crypto_search *state, uint64_t value, enum sighting where)
{
	const struct word *word, *end = state->words + state->word_count;

	if (!(state->filter[filter_bit(value) / 8] >> filter_bit(value) % 8 & 1))
		return false;
	word = bsearch(&(struct word){ .value = value }, state->words, state->word_count,
		       sizeof(*word), by_value);
	if (!word)
		return false;
	if (where != IN_CODE && is_restoring(state))
		return true;
	while (word > state->words && word[-1].value == value)
		word--;
	for (; word < end && word->value == value; word++)
		if (signatures[word->signature].sightings & where)
			crypto_locations_add(state->locations, state->record, word->signature,
					     word->index);
	return true;
}

static void see_lane(struct crypto_search *state, uint64_t lane, enum sighting where)
{
	if (lane > UINT32_MAX && see_word(state, lane, where))
		return;
	/* SHA-512's constants begin with SHA-256's, so an upper half counts only in a pair. */
	if (see_word(state, (uint32_t)lane, where) && lane > UINT32_MAX)
		see_word(state, lane >> 32, where);
}

static void see_byte(struct crypto_search *state, struct byte_table *table, uint64_t addr,
		     uint8_t value)
{
	unsigned int index = table->index_of[value], different = 0;
	struct guess *guess = &table->guesses[filter_bit(addr - index) % GUESSES];

	if (guess->base != addr - index) {
		if (!guess->support || !--guess->support)
			*guess = (struct guess){ .base = addr - index };
		return;
	}
	guess->support = MIN(guess->support + 1, GUESSES);
	guess->seen[index / 64] |= UINT64_C(1) << index % 64;
	for (size_t i = 0; i < ARRAY_SIZE(guess->seen); i++)
		different += __builtin_popcountll(guess->seen[i]);
	if (different >= signatures[table->signature].needed / 2)
		crypto_locations_add(state->locations, state->record, table->signature, index);
}

static void see_access(struct crypto_search *state, const struct qbdt_access *access)
{
	const uint8_t *value = access->direction == QBDT_READ ? access->value : NULL;

	for (size_t i = 0; value && access->size == 1 && i < state->table_count; i++)
		see_byte(state, &state->tables[i], access->addr, *value);
	for (size_t at = 0; value && at + sizeof(uint32_t) <= access->size;
	     at += sizeof(uint64_t)) {
		uint64_t lane = 0;

		memcpy(&lane, value + at, MIN(access->size - at, sizeof(lane)));
		see_lane(state, lane, IN_MEMORY);
	}
}

static int signature_of(struct disassembler *disassembler, const struct qbdt_inst *inst)
{
	const struct disassembly *text =
		disassemble(disassembler, inst->pc, inst->code, inst->code_size);

	/* The narrow pmull has other uses. */
	if (!strncmp(text->mnemonic, "pmull", strlen("pmull")) && !strstr(text->operands, ".1q"))
		return 0;
	for (size_t i = 0; i < signature_count; i++)
		if (signatures[i].mnemonics &&
		    text_is_one_of(text->mnemonic, signatures[i].mnemonics))
			return i + 1;
	return 0;
}

/* Only these instructions are worth disassembling. */
static bool may_be_special(const struct arch *arch, const struct qbdt_inst *inst, uint32_t word)
{
	if (arch != &arch_arm64)
		return inst->code_size >= sizeof(word);
	return (word & 0x0e000000) == 0x0e000000 || (word & 0x7fe0e000) == 0x1ac04000 ||
	       word >> 24 == 0x45;
}

/* Its immediate is one lane. The upper half alone would pass SHA-512's constants for SHA-256's. */
static bool is_movabs(const struct qbdt_inst *inst, uint32_t word)
{
	return inst->code_size == 2 + sizeof(uint64_t) && (word & 0xf8f8) == 0xb848;
}

static void see_code(struct crypto_search *state, const struct arch *arch,
		     const struct qbdt_inst *inst, uint32_t word)
{
	struct memo *memo;
	bool is_new;

	for (size_t at = 1; arch != &arch_arm64 && at + sizeof(word) <= inst->code_size; at++) {
		uint64_t lane = 0;

		memcpy(&lane, (const uint8_t *)inst->code + at, MIN(inst->code_size - at, 8));
		if (at == 2 || !is_movabs(inst, word))
			see_lane(state, lane, IN_CODE);
	}
	if (!may_be_special(arch, inst, word))
		return;
	memo = memo_of(state->memos, inst, &is_new);
	if (is_new)
		memo->value = signature_of(state->disassembler, inst);
	if (memo->value)
		crypto_locations_add(state->locations, state->record, memo->value - 1, -1);
}

static void take_crypto(struct search *search, const struct cursor_item *item)
{
	const struct arch *arch = search->cursor->arch;
	const struct qbdt_inst *inst = cursor_item_inst(item);
	struct crypto_search *state = search->state;
	enum sighting where = IN_REGISTER;
	uint32_t word = 0;

	/* What the kernel read in is data, and no sign of what ran. */
	if (!inst || inst->svc)
		return;
	state->record = item->record;
	if (inst->code_size >= sizeof(word))
		memcpy(&word, inst->code, sizeof(word));
	see_code(state, arch, inst, word);
	if (arch == &arch_arm64 && (word & 0x1f800000) == 0x12800000) /* movz, movn, movk */
		where |= IN_CODE;
	for (int i = 0; i < __builtin_popcountll(inst->reg_mask); i++)
		see_lane(state, inst->regs[i], where);
	for (int i = 0; i < __builtin_popcount(inst->vector_mask); i++) {
		see_lane(state, inst->vectors[i].low, IN_REGISTER);
		see_lane(state, inst->vectors[i].high, IN_REGISTER);
	}
	for (size_t i = 0; i < inst->access_count; i++)
		see_access(state, &inst->accesses[i]);
}

static void end_crypto(struct search *search)
{
	struct crypto_search *state = search->state;

	crypto_locations_finish(state->locations);
	free(state->words);
}

const struct finder find_by_crypto = { sizeof(struct crypto_search), false, begin_crypto,
				       take_crypto, .end = end_crypto };
