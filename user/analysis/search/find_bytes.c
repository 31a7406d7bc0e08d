// SPDX-License-Identifier: MIT
/* --bytes and --string: a match is reported by the access that completes it in rebuilt memory. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utf8proc.h>

#include "analysis/search/find.h"
#include "analysis/search/memo.h"
#include "state/memory.h"
#include "state/staleness.h"
#include "util/alloc.h"
#include "util/text.h"

#define MAX_PATTERN 1024
#define PIECE 4096 /* of an effect, at a time */
#define REACH (2 * MAX_PATTERN) /* the longest pattern, in UTF-16 */
#define STRIDE 16

struct pattern {
	const char *encoding; /* or NULL */
	uint8_t bytes[REACH];
	size_t size;
};

struct bytes_search {
	struct pattern patterns[2];
	size_t pattern_count, longest;
	bool occurs[UINT8_MAX + 1]; /* in a pattern */
	struct memory *memory;
	struct staleness *staleness;
	struct memo fetched[MEMOS]; /* the code that is in it already */

	bool is_code;
	uint8_t old[PIECE], old_states[PIECE];
	uint8_t window[REACH + PIECE + REACH], states[REACH + PIECE + REACH];
};

static int report_length(const char *option)
{
	report_error("%s takes from 1 to %d bytes", option, MAX_PATTERN);
	return report_hint("search for a distinctive part of it");
}

static int begin_search(struct search *search)
{
	struct bytes_search *state = search->state;

	for (size_t i = 0; i < state->pattern_count; i++) {
		state->longest = MAX(state->longest, state->patterns[i].size);
		for (size_t at = 0; at < state->patterns[i].size; at++)
			state->occurs[state->patterns[i].bytes[at]] = true;
	}
	search->cursor->wants_reads = true;
	state->memory = memory_create(search->cursor);
	state->staleness = staleness_create(search->cursor);
	return 0;
}

static int begin_bytes(struct search *search)
{
	struct bytes_search *state = search->state;
	struct pattern *pattern = &state->patterns[state->pattern_count++];

	for (const char *text = search->what; *text;) {
		if (isspace((unsigned char)*text) || strchr(",:-", *text)) {
			text++;
		} else if (strchr("0\\", *text) && tolower((unsigned char)text[1]) == 'x') {
			text += 2;
		} else if (text_hex_byte(text) < 0) {
			report_error("--bytes: '%s' is not a pair of hexadecimal digits", text);
			return report_hint(
				"give bytes in address order, such as deadbeef or 'de ad'");
		} else if (pattern->size == MAX_PATTERN) {
			return report_length("--bytes");
		} else {
			pattern->bytes[pattern->size++] = text_hex_byte(text);
			text += 2;
		}
	}
	return pattern->size ? begin_search(search) : report_length("--bytes");
}

static void add_unit(struct pattern *pattern, unsigned int unit)
{
	pattern->bytes[pattern->size++] = unit;
	pattern->bytes[pattern->size++] = unit >> 8;
}

static bool to_utf16(const struct pattern *from, struct pattern *to)
{
	for (utf8proc_ssize_t at = 0, length; at < (utf8proc_ssize_t)from->size; at += length) {
		utf8proc_int32_t point;

		length = utf8proc_iterate(from->bytes + at, from->size - at, &point);
		if (length <= 0)
			return false;
		if (point > UINT16_MAX)
			add_unit(to, 0xd800 + ((point - 0x10000) >> 10));
		add_unit(to, point > UINT16_MAX ? 0xdc00 + point % 0x400 : point);
	}
	return true;
}

static int begin_string(struct search *search)
{
	struct bytes_search *state = search->state;
	struct pattern *plain = &state->patterns[0], *wide = &state->patterns[1];

	plain->size = strlen(search->what);
	if (!plain->size || plain->size > MAX_PATTERN)
		return report_length("--string");
	memcpy(plain->bytes, search->what, plain->size);
	plain->encoding = "utf-8";
	wide->encoding = "utf-16le";
	/* In UTF-16, one letter is also any small number. */
	state->pattern_count = plain->size > 1 && to_utf16(plain, wide) ? 2 : 1;
	return begin_search(search);
}

static void give_match(struct search *search, const struct cursor_item *item,
		       const struct effect *effect, const struct pattern *pattern, uint64_t addr,
		       bool is_stale)
{
	static const char *const operations[] = { "image", "read", "write" };
	const struct bytes_search *state = search->state;
	struct find_match match = {
		MATCH_BYTES,
		item,
		.bytes = { addr, pattern->size, state->is_code ? "fetch" : operations[effect->kind],
			   pattern->encoding, is_stale },
	};

	if (!search->is_selected)
		return;
	if (cursor_item_inst(item))
		match.inst = cursor_copy_inst(search->cursor, item->record);
	match.inst.n = item->record ? item->record->n : item->event->write.by.value;
	match.inst.tid = item->record ? item->record->tid : item->event->tid;
	find_give(search, &match);
}

/* Fills the window outwards from @edge while a match could go on. Returns how far it got. */
static size_t widen(struct bytes_search *state, const struct effect *effect, bool upwards)
{
	size_t most = state->longest - 1, edge = REACH + (upwards ? effect->size : 0), done = 0;

	if (!state->occurs[effect->value[upwards ? effect->size - 1 : 0]])
		return 0;
	for (most = upwards ? most : MIN(most, effect->addr); done < most; done++) {
		size_t at = upwards ? edge + done : edge - done - 1;

		if (done % STRIDE == 0) {
			size_t size = MIN(STRIDE, most - done),
			       start = upwards ? at : at + 1 - size;

			memory_read(state->memory, effect->addr + start - REACH, size,
				    state->window + start, state->states + start);
		}
		if (state->states[at] == BYTE_UNKNOWN || !state->occurs[state->window[at]])
			break;
	}
	return done;
}

/* Whether the effect made the match at @at in the window, and did not merely repeat a part of it. */
static bool is_new(const struct bytes_search *state, const struct effect *effect, size_t at,
		   size_t size)
{
	for (size_t i = MAX(at, REACH) - REACH; i < effect->size && i + REACH < at + size; i++)
		if (state->old_states[i] == BYTE_UNKNOWN || state->old[i] != effect->value[i])
			return true;
	return false;
}

static void take_piece(struct search *search, const struct cursor_item *item,
		       const struct effect *effect)
{
	struct bytes_search *state = search->state;
	const uint8_t *start, *end;

	memory_read(state->memory, effect->addr, effect->size, state->old, state->old_states);
	if (!memory_apply_effect(state->memory, effect))
		return;
	memcpy(state->window + REACH, effect->value, effect->size);
	memset(state->states + REACH, BYTE_KNOWN, effect->size);
	start = state->window + REACH - widen(state, effect, false);
	end = state->window + REACH + effect->size + widen(state, effect, true);
	for (const struct pattern *p = state->patterns; p < state->patterns + state->pattern_count;
	     p++) {
		for (const uint8_t *hit = start; (hit = memmem(hit, end - hit, p->bytes, p->size));
		     hit++) {
			size_t at = hit - state->window;

			if (is_new(state, effect, at, p->size))
				give_match(search, item, effect, p, effect->addr + at - REACH,
					   memchr(state->states + at, BYTE_STALE, p->size));
		}
	}
}

static bool could_matter(const struct bytes_search *state, const struct effect *effect)
{
	for (size_t i = 0; i < effect->size; i++)
		if (state->occurs[effect->value[i]])
			return true;
	return false;
}

static void take_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct search *search = context;
	struct bytes_search *state = search->state;
	struct effect piece = *effect;

	if (!effect->value)
		memory_apply_effect(state->memory, effect);
	for (size_t at = 0; effect->value && at < effect->size; at += PIECE) {
		piece.addr = effect->addr + at;
		piece.value = effect->value + at;
		piece.size = MIN(effect->size - at, PIECE);
		if (could_matter(state, &piece)) {
			take_piece(search, item, &piece);
			continue;
		}
		/* Bytes that are no part of any match may as well be unknown, and take no room. */
		piece.value = NULL;
		memory_apply_effect(state->memory, &piece);
	}
}

static void take_item(struct search *search, const struct cursor_item *item)
{
	struct bytes_search *state = search->state;
	const struct qbdt_inst *inst = cursor_item_inst(item);

	if (inst)
		memo_of(state->fetched, inst, &state->is_code);
	if (inst && state->is_code)
		take_effect(search, item,
			    &(struct effect){ .kind = EFFECT_SEEN,
					      .addr = inst->pc,
					      .size = inst->code_size,
					      .value = inst->code });
	state->is_code = false;
	if (!inst || inst->svc)
		effects_visit_kernel_reads(search->cursor, item, take_effect, search);
	staleness_visit(state->staleness, item, take_effect, search);
}

static void end_search(struct search *search)
{
	struct bytes_search *state = search->state;

	staleness_destroy(state->staleness);
	search->has_failed |= memory_has_failed(state->memory);
	memory_destroy(state->memory);
}

const struct finder find_by_bytes = { sizeof(struct bytes_search), true, begin_bytes, take_item,
				      .end = end_search };
const struct finder find_by_string = { sizeof(struct bytes_search), true, begin_string, take_item,
				       .end = end_search };
