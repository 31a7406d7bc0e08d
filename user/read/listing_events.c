// SPDX-License-Identifier: MIT
/* The lines between instructions. Each is made as JSON, and its text is made from that. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "read/listing.h"
#include "read/names.h"
#include "uapi.h"

json_t *listed_object(const char *type, uint64_t n, uint64_t tid)
{
	json_t *object = json_object();

	json_put(object, "type", json_string_nocheck(type));
	json_put(object, "n", json_count(n));
	json_put(object, "tid", json_count(tid));
	return object;
}

void listed_pc(const struct listing *listing, json_t *object, uint64_t pc)
{
	struct place place = places_find(&listing->trace->places, pc);

	json_put(object, "pc", json_hex(pc));
	place_to_json(&place, object);
}

/* Takes over @object. Returns true if it was printed, and otherwise begins a line of text. */
static bool listed_as_json(const struct listing *listing, json_t *object)
{
	if (listing->json) {
		print_json(object);
		return true;
	}
	json_decref(object);
	print_tab(PLACE_COLUMN, 0);
	print(DIM, "--- ");
	return false;
}

void list_thread_switch(const struct listing *listing, uint64_t n, uint64_t tid)
{
	if (listed_as_json(listing, listed_object("thread", n, tid)))
		return;
	print(BOLD, "thread %" PRIu64, tid);
	print_newline();
}

void list_ending(const struct listing *listing)
{
	char *text;

	if (listed_as_json(listing, with_names(listing->trace, listing->trace->ending)))
		return;
	text = describe_ending(listing->trace);
	print(BOLD, "end: %s", text);
	print_newline();
	free(text);
}

static void print_at_pc(const struct listing *listing, const char *before, const json_t *object)
{
	char *place = places_describe(&listing->trace->places, meta_get_number(object, "pc"));

	print(PLAIN, "%s%s", before, place);
	free(place);
}

/* Prints the strings of @array with commas between. */
static void print_list(const json_t *array)
{
	const json_t *item;
	size_t i;

	json_array_foreach(array, i, item)
		print(PLAIN, "%s%s", i ? ", " : "",
		      json_is_string(item) ? json_string_value(item) : "?");
}

static void print_signal(const struct listing *listing, const json_t *signal)
{
	print(RED, "%s", signal_name(meta_get_number(signal, "signal")));
	print_at_pc(listing, " at ", signal);
	print(PLAIN, ", code %d", (int)meta_get_number(signal, "code"));
	if (meta_has(signal, "addr"))
		print(PLAIN, ", address 0x%" PRIx64, meta_get_number(signal, "addr"));
	print(PLAIN, "%s", meta_get_flag(signal, "handled") ? ", handled" : ", no handler");
}

static void print_write(const struct meta_line *line)
{
	size_t size;
	uint8_t *bytes = meta_written_bytes(line, &size);

	if (meta_has(line->json, "by"))
		print(PLAIN, "instruction %" PRIu64 " also wrote ",
		      meta_get_number(line->json, "by"));
	else
		print(PLAIN, "an earlier call wrote ");
	print_access(&(struct qbdt_access){ .addr = meta_get_number(line->json, "addr"),
					    .size = size,
					    .value = bytes,
					    .direction = QBDT_WRITE });
	free(bytes);
}

static void print_meta_event(const struct listing *listing, const struct meta_line *line)
{
	const json_t *json = line->json;

	switch (line->type) {
	case META_SIGNAL:
		print_signal(listing, json);
		break;
	case META_RESUME:
		print_at_pc(listing, "resumes at ", json);
		print(PLAIN, " (");
		print_list(json_object_get(json, "causes"));
		print(PLAIN, ")");
		break;
	case META_WRITE:
		print_write(line);
		break;
	case META_HIT:
		print(BOLD, "hit %" PRIu64, meta_get_number(json, "number"));
		break;
	case META_UNRECORDED_THREADS:
		print(DIM, "from here on, threads that are not recorded may write any memory");
		break;
	case META_UNRECORDED_THREADS_END:
		print(DIM, "from here on, only recorded threads run");
		break;
	case META_THREAD_END:
		print(BOLD, "thread %" PRIu64 " ends", line->tid);
		break;
	default:
		if (meta_get_number(json, "size") >= TIPTOE_ALL_MEMORY)
			print(DIM, "all bytes");
		else
			print(DIM, "%" PRIu64 " bytes at 0x%" PRIx64, meta_get_number(json, "size"),
			      meta_get_number(json, "addr"));
		print(DIM, " %s (%s)",
		      line->type == META_CLOBBER ? "are now unknown" : "can change at any time",
		      meta_get_text(json, "cause"));
	}
}

static json_t *name_of_callee(const struct listing *listing, const struct qbdt_record *record)
{
	char *name = places_name_callee(&listing->trace->places, record);
	json_t *string = json_string(name);

	free(name);
	return string;
}

static void add_call(json_t *object, const struct qbdt_call *call)
{
	json_t *args = json_array(), *strings = json_array();

	for (size_t i = 0; i < call->arg_count; i++)
		json_array_append_new(args, json_hex(call->args[i]));
	for (size_t i = 0; i < call->string_count; i++) {
		const struct qbdt_call_string *string = &call->strings[i];

		if (!string->unreadable)
			json_array_append_new(
				strings,
				json_pack("{si so sb}", "arg", string->arg, "text",
					  json_from_bytes(string->text.data, string->text.size),
					  "truncated", string->truncated));
	}
	json_put(object, "function", json_count(call->function));
	json_put(object, "callee", json_hex(call->callee));
	json_put(object, "args", args);
	json_put(object, "strings", strings);
}

static json_t *record_json(const struct listing *listing, const struct qbdt_record *record)
{
	static const char *const types[] = {
		[QBDT_OBJC] = "objc", [QBDT_CALL] = "call", [QBDT_RETVAL] = "return"
	};
	const struct qbdt_objc *objc = &record->objc;
	bool is_event = record->kind == QBDT_EVENT;
	const char *type = !is_event				? types[record->kind] :
			   record->event.type == QBDT_XFER_CALL ? "leave" :
								  "enter";
	json_t *object = listed_object(type, record->n, record->tid);

	listed_pc(listing, object, is_event ? record->event.addr : record->pc);
	if (record->kind == QBDT_CALL) {
		json_object_set_new(object, "name", name_of_callee(listing, record));
		add_call(object, &record->call);
	} else if (record->kind == QBDT_RETVAL) {
		json_put(object, "result", json_hex(record->retval.values[0]));
	} else if (record->kind == QBDT_OBJC) {
		json_put(object, "receiver", json_hex(objc->receiver));
		json_put(object, "class",
			 json_from_bytes(objc->class_name.data, objc->class_name.size));
		json_put(object, "selector",
			 objc->selector_name.size ? json_from_bytes(objc->selector_name.data,
								    objc->selector_name.size) :
						    json_hex(objc->selector));
	}
	return object;
}

static void print_record(const struct listing *listing, const struct qbdt_record *record,
			 const json_t *json)
{
	const json_t *string;
	size_t i;

	switch (record->kind) {
	case QBDT_CALL:
		if (meta_has(json, "name"))
			print(BOLD, "calls %s(", meta_get_text(json, "name"));
		else
			print(PLAIN, "calls library function %u at %s with (",
			      record->call.function, meta_get_text(json, "callee"));
		print_list(json_object_get(json, "args"));
		print(PLAIN, ")");
		json_array_foreach(json_object_get(json, "strings"), i, string) {
			print(PLAIN, " arg%" PRIu64 "=", meta_get_number(string, "arg"));
			print_quoted(meta_get_text(string, "text"),
				     meta_get_flag(string, "truncated"));
		}
		break;
	case QBDT_RETVAL:
		print_at_pc(listing, "the call at ", json);
		print(PLAIN, " returned %s", meta_get_text(json, "result"));
		break;
	case QBDT_OBJC:
		print(PLAIN, "sends [%s %s] to %s", meta_get_text(json, "class"),
		      meta_get_text(json, "selector"), meta_get_text(json, "receiver"));
		break;
	default:
		print_at_pc(listing,
			    record->event.type == QBDT_XFER_CALL ? "leaves for untraced code at " :
								   "comes back at ",
			    json);
	}
}

bool is_listed_event(const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;

	if (item->event)
		return item->event->type != META_THREAD && item->event->type != META_CHUNK &&
		       item->event->type != META_THREAD_NAME;
	if (record->kind == QBDT_EVENT)
		return record->event.type == QBDT_XFER_CALL ||
		       record->event.type == QBDT_XFER_RETURN;
	return record->kind == QBDT_OBJC || record->kind == QBDT_CALL ||
	       record->kind == QBDT_RETVAL;
}

static void put_unpacked(json_t *object, const struct meta_line *line)
{
	size_t size;
	uint8_t *bytes = meta_written_bytes(line, &size);

	json_object_del(object, "packed");
	json_put(object, "value", json_hex_bytes(bytes, size));
	free(bytes);
}

void list_event(const struct listing *listing, const struct replay_item *item)
{
	json_t *object = item->event ? with_names(listing->trace, item->event->json) :
				       record_json(listing, item->record);

	if (listing->json && item->event && item->event->data_length)
		put_unpacked(object, item->event);
	if (!listed_as_json(listing, json_incref(object))) {
		if (item->event)
			print_meta_event(listing, item->event);
		else
			print_record(listing, item->record, object);
		print_newline();
	}
	json_decref(object);
}
