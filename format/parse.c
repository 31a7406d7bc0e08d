// SPDX-License-Identifier: MIT
#include "parse.h"

#include <inttypes.h>

#define EVENT_SIZE 24
#define OBJC_SIZE 80
#define CALL_SIZE 88
#define PREFETCH_DISTANCE 512

/* Each parse_*() returns the record's size, or 0 on failure. See parse_other() for @at. */
static size_t refuse(struct qbdt_parser *parser, enum qbdt_error_code code, const char *cause)
{
	if (parser->source.context)
		qbdt_fail(&parser->error, code, parser->record.offset,
			  "%s, at byte %" PRIu64 " of the decompressed records", cause,
			  source_tell(&parser->source).stream_offset);
	else
		qbdt_fail(&parser->error, code, parser->record.offset, "%s", cause);
	return 0;
}

static __attribute__((noinline)) const uint8_t *load(struct qbdt_parser *parser, size_t size)
{
	struct qbdt_source *source = &parser->source;
	int result = qbdt_source_load(source, size, &parser->error);

	if (!result)
		refuse(parser, source->context ? QBDT_ERROR_DAMAGED : QBDT_ERROR_TRUNCATED,
		       "the last record is cut short");
	return result > 0 ? source->at : NULL;
}

/* The record's first @size bytes, or NULL. They may have moved since the last call. */
static inline const uint8_t *need(struct qbdt_parser *parser, size_t size)
{
	const struct qbdt_source *source = &parser->source;

	return likely((size_t)(source->end - source->at) >= size) ? source->at : load(parser, size);
}

/* Writers differ on whether the flags are in bits 31-28 or 3-0. */
static uint8_t nzcv_from_slot(uint64_t value)
{
	return value >> 28 & 15 ? value >> 28 & 15 : value & 15;
}

/* Moves the items that @mask names, each at its own index, to the front of @items. */
static inline void pack(void *items, size_t size, uint64_t mask)
{
	for (char *to = items; mask; mask &= mask - 1, to += size)
		memmove(to, (char *)items + __builtin_ctzll(mask) * size, size);
}

static __attribute__((noinline)) void parse_unordered_reg_diffs(struct qbdt_parser *parser,
								const uint8_t *at, size_t count)
{
	struct qbdt_record *record = &parser->record;
	uint64_t mask = 0;

	for (; count--; at += REG_DIFF_SIZE) {
		if (at[0] >= parser->slots.count || at[0] == parser->slots.pc) {
			record->flaw = "it changes a slot that is not a register";
			continue;
		}
		if (mask >> at[0] & 1)
			record->flaw = "it lists a register twice";
		mask |= UINT64_C(1) << at[0];
		parser->regs[at[0]] = get64(at + 8);
	}
	record->inst.reg_mask = mask & parser->slots.general;
	pack(parser->regs, sizeof(parser->regs[0]), record->inst.reg_mask);
}

/* Most writers list general registers in rising order, and then they are packed already. */
static void parse_reg_diffs(struct qbdt_parser *parser, const uint8_t *at, size_t count)
{
	uint64_t mask = 0;

	for (size_t i = 0; i < count; i++) {
		unsigned int slot = at[i * REG_DIFF_SIZE];

		if (unlikely(slot >= QBDT_MAX_SLOTS || !(parser->slots.general >> slot & 1) ||
			     mask >> slot)) {
			parse_unordered_reg_diffs(parser, at, count);
			return;
		}
		mask |= UINT64_C(1) << slot;
		parser->regs[i] = get64(at + i * REG_DIFF_SIZE + 8);
	}
	parser->record.inst.reg_mask = mask;
}

static __attribute__((noinline)) void parse_vector_diffs(struct qbdt_parser *parser,
							 const uint8_t *at, size_t count)
{
	struct qbdt_record *record = &parser->record;

	for (; count--; at += VECTOR_DIFF_SIZE) {
		if (at[0] >= QBDT_VECTORS) {
			record->flaw = "it changes a vector register that does not exist";
			continue;
		}
		record->inst.vector_mask |= UINT32_C(1) << at[0];
		parser->vectors[at[0]] = (struct qbdt_vector){ get64(at + 8), get64(at + 16) };
	}
	pack(parser->vectors, sizeof(parser->vectors[0]), record->inst.vector_mask);
}

static void parse_entry(struct qbdt_parser *parser, const struct disk_entry *entry)
{
	struct qbdt_record *record = &parser->record;
	struct qbdt_access *access = &parser->accesses[record->inst.access_count++];
	bool fits = entry->size && entry->size <= QBDT_ENTRY_BYTES;
	bool has_old = parser->source.flags & QBDT_OLD_VALUE && entry->direction & QBDT_WRITE &&
		       !(entry->flags & ENTRY_OLD_VALUE_UNKNOWN);

	*access = (struct qbdt_access){
		.addr = entry->addr,
		.size = entry->size,
		.value = fits && !(entry->flags & ENTRY_VALUE_UNKNOWN) ? entry->value : NULL,
		.direction = entry->direction & (QBDT_READ | QBDT_WRITE),
		.size_is_minimum = entry->flags & (ENTRY_SIZE_UNKNOWN | ENTRY_SIZE_IS_MINIMUM),
		.old_value = fits && has_old ? entry + 1 : NULL,
	};
	if (!fits && !entry->flags)
		record->flaw = "an access claims a value, but is not of 1 to 16 bytes";
	if (!access->direction || access->direction != entry->direction)
		record->flaw = "an access is neither a read nor a write";
	for (const struct qbdt_access *other = parser->accesses; other < access; other++)
		if (other->addr == access->addr && other->direction == access->direction)
			record->flaw = "it lists an access twice";
}

static size_t parse_inst(struct qbdt_parser *parser)
{
	const uint64_t flags = parser->source.flags;
	const size_t head = inst_head_size(flags);
	const size_t entry_size =
		sizeof(struct disk_entry) + (flags & QBDT_OLD_VALUE ? QBDT_ENTRY_BYTES : 0);
	const uint8_t *at = need(parser, head);
	size_t vectors, vectors_at, entries_at, size;

	if (!at)
		return 0;
	vectors = flags & QBDT_HAS_FPR ? at[flags & QBDT_PC_DELTA ? 6 : 16] : 0;
	vectors_at = head + (size_t)at[2] * REG_DIFF_SIZE;
	entries_at = vectors_at + vectors * VECTOR_DIFF_SIZE;
	size = entries_at + at[3] * entry_size;
	at = need(parser, size);
	if (!at)
		return 0;
	parser->record.pc =
		flags & QBDT_PC_DELTA ? (uint64_t)(int16_t)get16(at + 4) : get64(at + 8);
	parser->record.inst = (struct qbdt_inst){
		.nzcv = at[1] & 15,
		.hint = flags & QBDT_BRANCH_HINT ? at[1] >> 4 : 0,
		.regs = parser->regs,
		.vectors = parser->vectors,
		.accesses = parser->accesses,
	};
	parse_reg_diffs(parser, at + head, at[2]);
	if (vectors)
		parse_vector_diffs(parser, at + vectors_at, vectors);
	for (size_t offset = entries_at; offset < size; offset += entry_size)
		parse_entry(parser, (const struct disk_entry *)(at + offset));
	return size;
}

static size_t parse_anchor(struct qbdt_parser *parser, const uint8_t *at)
{
	const struct slots *slots = &parser->slots;
	const size_t regs_size = slots->count * sizeof(uint64_t);
	const size_t vectors_size = parser->source.flags & QBDT_HAS_FPR ? VECTOR_BLOCK_SIZE : 0;
	struct qbdt_state *state = &parser->anchor;
	const uint8_t *halves;

	at = need(parser, RECORD_HEAD + regs_size + vectors_size);
	if (!at)
		return 0;
	parser->record.pc = get64(at + 8);
	parser->record.anchor = state;
	memcpy(state->regs, at + RECORD_HEAD, regs_size);
	if (state->regs[slots->pc] != parser->record.pc)
		parser->record.flaw = "the anchor's two pcs differ";
	state->regs[slots->pc] = 0;
	if (slots->nzcv != NO_SLOT) {
		state->nzcv = nzcv_from_slot(state->regs[slots->nzcv]);
		state->regs[slots->nzcv] = 0;
	} else {
		state->nzcv = nzcv_from_rflags(state->regs[RFLAGS_SLOT]);
	}
	halves = at + RECORD_HEAD + regs_size;
	for (size_t i = 0; vectors_size && i < QBDT_VECTORS; i++)
		state->vectors[i] =
			(struct qbdt_vector){ get64(halves + 8 * i),
					      get64(halves + vectors_size / 2 + 8 * i) };
	return RECORD_HEAD + regs_size + vectors_size;
}

static size_t parse_thread(struct qbdt_parser *parser, const uint8_t *at)
{
	parser->record.tid = get64(at + 8);
	return RECORD_HEAD;
}

static size_t parse_event(struct qbdt_parser *parser, const uint8_t *at)
{
	parser->record.event = (struct qbdt_event){ at[1], get64(at + 8), get64(at + 16) };
	if (at[1] < QBDT_SEQ_ENTRY || at[1] > QBDT_XFER_RETURN)
		parser->record.flaw = "the event is of an unknown type";
	return EVENT_SIZE;
}

static size_t parse_svc(struct qbdt_parser *parser, const uint8_t *at)
{
	parser->record.pc = get64(at + 8);
	memcpy(&parser->record.svc, at + RECORD_HEAD, sizeof(parser->record.svc));
	return SVC_SIZE;
}

static size_t parse_objc(struct qbdt_parser *parser, const uint8_t *at)
{
	const bool has_selector = parser->source.flags & QBDT_CALL_META;
	size_t size = OBJC_SIZE + (has_selector ? text_room(at[2]) : 0);

	at = need(parser, size);
	if (!at)
		return 0;
	parser->record.pc = get64(at + 8);
	parser->record.objc = (struct qbdt_objc){
		.variant = at[1],
		.receiver = get64(at + 16),
		.selector = get64(at + 24),
		.class_name = { at + 32, strnlen((const char *)at + 32, OBJC_SIZE - 32) },
		.selector_name = { at + OBJC_SIZE, has_selector ? at[2] : 0 },
	};
	return size;
}

static size_t parse_code(struct qbdt_parser *parser, const uint8_t *at)
{
	at = need(parser, RECORD_HEAD + at[1]);
	if (!at)
		return 0;
	parser->record.pc = get64(at + 8);
	parser->record.code = (struct qbdt_bytes){ at + RECORD_HEAD, at[1] };
	if (!at[1] || at[1] > QBDT_MAX_CODE)
		parser->record.flaw = "its code is not of 1 to 15 bytes";
	return RECORD_HEAD + at[1];
}

static size_t parse_call(struct qbdt_parser *parser, const uint8_t *at)
{
	const bool wide_id = parser->source.flags & QBDT_CALL_META;
	struct qbdt_call *call = &parser->record.call;
	size_t size = CALL_SIZE, starts[QBDT_CALL_STRINGS], count;

	parser->record.pc = get64(at + 8);
	count = at[wide_id ? 2 : 3];
	*call = (struct qbdt_call){ .function = wide_id ? get16(at + 4) : at[1],
				    .arg_count = at[wide_id ? 1 : 2],
				    .string_count = count,
				    .callee = get64(at + 16) };
	memcpy(call->args, at + 24, sizeof(call->args));
	if (call->arg_count > QBDT_CALL_ARGS || count > QBDT_CALL_STRINGS)
		return refuse(parser, QBDT_ERROR_DAMAGED, "a call has too many arguments");
	for (size_t i = 0; i < count; i++) {
		starts[i] = size;
		at = need(parser, size + CAPTURE_HEAD);
		if (!at)
			return 0;
		size += CAPTURE_HEAD + text_room(at[size + 1]);
	}
	at = need(parser, size);
	if (!at)
		return 0;
	for (size_t i = 0; i < count; i++) {
		const uint8_t *capture = at + starts[i];

		call->strings[i] = (struct qbdt_call_string){
			.arg = capture[0],
			.truncated = capture[2] & CAPTURE_TRUNCATED,
			.unreadable = capture[2] & CAPTURE_UNREADABLE,
			.text = { capture + CAPTURE_HEAD, capture[1] },
		};
	}
	return size;
}

static size_t parse_retval(struct qbdt_parser *parser, const uint8_t *at)
{
	struct qbdt_retval *retval = &parser->record.retval;
	size_t size = get16(at + 6);

	if (size < RETVAL_SIZE)
		return refuse(parser, QBDT_ERROR_DAMAGED, "a return record is too short");
	at = need(parser, size);
	if (!at)
		return 0;
	parser->record.pc = get64(at + 16);
	*retval = (struct qbdt_retval){
		.answers = at[1],
		.nzcv = get32(at + 56) >> 28,
		.has_errno = at[2] & 1 && size >= RETVAL_WITH_ERRNO_SIZE,
		.id = get64(at + 8),
		.callee = get64(at + 24),
		.resume = get64(at + 32),
		.values = { get64(at + 40), get64(at + 48) },
	};
	if (retval->has_errno) {
		retval->errno_before = (int32_t)get32(at + 64);
		retval->errno_after = (int32_t)get32(at + 68);
	}
	return size;
}

static size_t parse_image(struct qbdt_parser *parser, const uint8_t *at)
{
	size_t size = get16(at + 2);

	if (size != (size_t)IMAGE_HEAD + get32(at + 16))
		return refuse(parser, QBDT_ERROR_DAMAGED, "a memory image's two sizes differ");
	at = need(parser, size);
	if (!at)
		return 0;
	parser->record.image =
		(struct qbdt_image){ get64(at + 8), { at + IMAGE_HEAD, size - IMAGE_HEAD } };
	if (parser->record.n)
		parser->record.flaw = "a memory image comes after an instruction";
	return size;
}

/* Loads as much as every record of that kind has, and hands it to the kind's parser. */
static size_t parse_other(struct qbdt_parser *parser, uint8_t kind)
{
	static const struct {
		size_t (*parse)(struct qbdt_parser *parser, const uint8_t *at);
		size_t least_size;
		uint64_t needs;
	} kinds[] = {
		[QBDT_ANCHOR] = { parse_anchor, RECORD_HEAD, 0 },
		[QBDT_THREAD] = { parse_thread, RECORD_HEAD, 0 },
		[QBDT_EVENT] = { parse_event, EVENT_SIZE, 0 },
		[QBDT_SVC] = { parse_svc, SVC_SIZE, 0 },
		[QBDT_OBJC] = { parse_objc, OBJC_SIZE, 0 },
		[QBDT_CODE] = { parse_code, RECORD_HEAD, 0 },
		[QBDT_CALL] = { parse_call, CALL_SIZE, 0 },
		[QBDT_RETVAL] = { parse_retval, RETVAL_SIZE, QBDT_CALL_META },
		[QBDT_IMAGE] = { parse_image, IMAGE_HEAD, QBDT_MEMIMG },
	};
	const uint8_t *at;

	if (kind > QBDT_IMAGE || !kinds[kind].parse || kinds[kind].needs & ~parser->source.flags)
		return refuse(parser, QBDT_ERROR_DAMAGED, "a record is of an unknown kind");
	at = need(parser, kinds[kind].least_size);
	return at ? kinds[kind].parse(parser, at) : 0;
}

bool qbdt_parse(struct qbdt_parser *parser)
{
	struct qbdt_record *record = &parser->record;
	uint8_t kind = *parser->source.at;
	size_t size;

	record->kind = kind;
	record->offset = source_offset(&parser->source);
	record->pc = 0;
	record->flaw = NULL;
	__builtin_prefetch(parser->source.at + PREFETCH_DISTANCE);
	size = likely(kind == QBDT_INST) ? parse_inst(parser) : parse_other(parser, kind);
	parser->source.at += size;
	return size;
}
