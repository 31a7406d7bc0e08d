// SPDX-License-Identifier: MIT
#include "encode.h"

#include <sys/param.h>

#define MAX_TEXT 255
#define CLASS_NAME_ROOM 48

/* Fills @room bytes with @length of @text and then zeros. */
static uint8_t *put_text(uint8_t *at, struct qbdt_bytes text, size_t length, size_t room)
{
	memset(at, 0, room);
	if (length)
		memcpy(at, text.data, length);
	return at + room;
}

static bool is_binary(const uint8_t *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] < ' ' && (text[i] < '\t' || text[i] > '\r'))
			return true;
	return false;
}

static uint8_t *put_capture(uint8_t *at, const struct qbdt_call_string *string)
{
	size_t length = MIN(string->text.size, MAX_TEXT);

	at[0] = string->arg;
	at[1] = length;
	at[2] = (string->truncated || length < string->text.size ? CAPTURE_TRUNCATED : 0) |
		(is_binary(string->text.data, length) ? CAPTURE_BINARY : 0) |
		(string->unreadable ? CAPTURE_UNREADABLE : 0);
	at[3] = 0;
	return put_text(at + CAPTURE_HEAD, string->text, length, text_room(length));
}

static uint8_t *put_call(uint8_t *at, uint64_t pc, const struct qbdt_call *call, bool wide_id)
{
	uint64_t counts = call->arg_count | call->string_count << 8, id = call->function;

	/* The low byte of a larger id would name another function. */
	at = put_head(at, QBDT_CALL,
		      wide_id ? counts | id << 24 : counts << 8 | (id <= UINT8_MAX ? id : 0), pc);
	at = put64(at, call->callee);
	for (int i = 0; i < QBDT_CALL_ARGS; i++)
		at = put64(at, i < call->arg_count ? call->args[i] : 0);
	for (int i = 0; i < call->string_count; i++)
		at = put_capture(at, &call->strings[i]);
	return at;
}

static uint8_t *put_objc(uint8_t *at, uint64_t pc, const struct qbdt_objc *objc, bool has_selector)
{
	size_t length = has_selector ? MIN(objc->selector_name.size, MAX_TEXT) : 0;
	bool truncated = has_selector && length < objc->selector_name.size;

	at = put_head(at, QBDT_OBJC, objc->variant | length << 8 | truncated << 16, pc);
	at = put64(put64(at, objc->receiver), objc->selector);
	at = put_text(at, objc->class_name, MIN(objc->class_name.size, CLASS_NAME_ROOM - 1),
		      CLASS_NAME_ROOM);
	return has_selector ? put_text(at, objc->selector_name, length, text_room(length)) : at;
}

static uint8_t *put_retval(uint8_t *at, uint64_t pc, const struct qbdt_retval *retval)
{
	uint64_t size = retval->has_errno ? RETVAL_WITH_ERRNO_SIZE : RETVAL_SIZE;

	at = put_head(at, QBDT_RETVAL,
		      retval->answers | retval->has_errno << 8 | (retval->id & 0xffff) << 24 |
			      size << 40,
		      retval->id);
	at = put64(put64(put64(at, pc), retval->callee), retval->resume);
	at = put64(put64(at, retval->values[0]), retval->values[1]);
	at = put64(at, (uint64_t)(retval->nzcv & 15) << 28);
	if (!retval->has_errno)
		return at;
	return put64(at, (uint32_t)retval->errno_before | (uint64_t)retval->errno_after << 32);
}

static const char *call_refusal(const struct qbdt_call *call)
{
	if (call->arg_count > QBDT_CALL_ARGS || call->string_count > QBDT_CALL_STRINGS)
		return "a call has at most 8 arguments and 4 strings";
	for (int i = 0; i < call->string_count; i++)
		if (call->strings[i].arg >= QBDT_CALL_ARGS)
			return "a string belongs to one of the arguments 0 to 7";
	return NULL;
}

const char *qbdt_encode_refusal(const struct qbdt_record *record)
{
	switch (record->kind) {
	case QBDT_EVENT:
		if (record->event.type < QBDT_SEQ_ENTRY || record->event.type > QBDT_XFER_RETURN)
			return "the event is of an unknown type";
		return NULL;
	case QBDT_CALL:
		return call_refusal(&record->call);
	case QBDT_RETVAL:
		if (record->retval.answers != QBDT_SVC && record->retval.answers != QBDT_OBJC &&
		    record->retval.answers != QBDT_CALL)
			return "a result answers a system call, a message or a call";
		return NULL;
	case QBDT_OBJC:
		return NULL;
	default:
		return "this kind of record is not appended by itself";
	}
}

uint8_t *qbdt_encode_record(uint8_t *at, const struct qbdt_record *record, uint64_t flags)
{
	const bool call_meta = flags & QBDT_CALL_META;

	switch (record->kind) {
	case QBDT_CALL:
		return put_call(at, record->pc, &record->call, call_meta);
	case QBDT_OBJC:
		return put_objc(at, record->pc, &record->objc, call_meta);
	case QBDT_RETVAL:
		return put_retval(at, record->pc, &record->retval);
	default:
		return put64(put_head(at, QBDT_EVENT, record->event.type, record->event.addr),
			     record->event.site);
	}
}

uint8_t *qbdt_encode_image(uint8_t *at, const struct qbdt_image *image, uint32_t sequence)
{
	const uint64_t length = image->contents.size;

	at = put_head(at, QBDT_IMAGE, (IMAGE_HEAD + length) << 8 | (uint64_t)sequence << 24,
		      image->addr);
	return mempcpy(put64(at, length), image->contents.data, length);
}

/* Takes the first @size bytes off @entry. */
static void trim(struct disk_entry *entry, size_t size)
{
	entry->addr += size;
	entry->size -= size;
	if (entry->flags & ENTRY_VALUE_UNKNOWN)
		return;
	memmove(entry->value, entry->value + size, entry->size);
	memset(entry->value + entry->size, 0, size);
}

/* Finds two entries with one direction and address, and makes the earlier give way. */
static bool resolve_one_clash(struct disk_entry *entries, int *count)
{
	struct disk_entry *end = entries + *count;

	for (struct disk_entry *early = entries; early < end; early++) {
		for (struct disk_entry *late = early + 1; late < end; late++) {
			if (early->addr != late->addr || early->direction != late->direction)
				continue;
			if (early->size > late->size) {
				trim(early, late->size);
			} else {
				memmove(early, early + 1, (end - early - 1) * sizeof(*early));
				--*count;
			}
			return true;
		}
	}
	return false;
}

int qbdt_entries_encode(struct disk_entry *entries, const struct qbdt_access *accesses,
			size_t count, struct qbdt_error *error)
{
	uint64_t lowest_free[QBDT_WRITE + 1] = {};
	bool may_clash = false;
	int used = 0;

	for (const struct qbdt_access *access = accesses; access < accesses + count; access++) {
		uint8_t direction = access->direction;

		if (unlikely(direction != QBDT_READ && direction != QBDT_WRITE))
			return qbdt_fail(error, QBDT_ERROR_USAGE, 0,
					 "an access must be a read or a write");
		for (uint64_t done = 0, size; done < access->size; done += size) {
			struct disk_entry *entry = &entries[used];

			if (unlikely(used++ == QBDT_MAX_ENTRIES))
				return qbdt_fail(error, QBDT_ERROR_LIMIT, 0,
						 "an instruction holds at most %d memory entries",
						 QBDT_MAX_ENTRIES);
			size = access->size - done;
			*entry = (struct disk_entry){ .direction = direction,
						      .addr = access->addr + done };
			if (likely(access->value)) {
				size = size < QBDT_ENTRY_BYTES ? size : QBDT_ENTRY_BYTES;
				entry->size = size;
				put_value(entry, (const uint8_t *)access->value + done, size);
			} else if (size <= UINT16_MAX) {
				entry->size = size;
				entry->flags = ENTRY_VALUE_UNKNOWN;
			} else {
				entry->size = UINT16_MAX;
				entry->flags = ENTRY_VALUE_UNKNOWN | ENTRY_SIZE_IS_MINIMUM;
			}
			/* Entries at rising addresses, which is nearly all, need no search. */
			may_clash |= entry->addr < lowest_free[direction] || !~entry->addr;
			lowest_free[direction] = entry->addr + 1;
		}
	}
	while (unlikely(may_clash))
		may_clash = resolve_one_clash(entries, &used);
	return used;
}
