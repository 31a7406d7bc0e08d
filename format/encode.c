// SPDX-License-Identifier: MIT
#include "encode.h"

#define MAX_TEXT 255
#define CLASS_NAME_ROOM 48

static size_t kept_length(struct qbdt_bytes text, size_t most)
{
	return text.size < most ? text.size : most;
}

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
	size_t length = kept_length(string->text, MAX_TEXT);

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
	size_t length = has_selector ? kept_length(objc->selector_name, MAX_TEXT) : 0;
	bool truncated = has_selector && length < objc->selector_name.size;

	at = put_head(at, QBDT_OBJC, objc->variant | length << 8 | truncated << 16, pc);
	at = put64(put64(at, objc->receiver), objc->selector);
	at = put_text(at, objc->class_name, kept_length(objc->class_name, CLASS_NAME_ROOM - 1),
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
