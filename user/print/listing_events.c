// SPDX-License-Identifier: MIT
/* The lines between instructions. Each is made as JSON, and its text is made from that. */
#include <inttypes.h>
#include <stdlib.h>

#include "print/event_names.h"
#include "print/listing.h"
#include "uapi/records.h"

/* Takes over @object. Returns true if it was printed, and otherwise begins a line of text. */
static bool listed_as_json(const struct listing *listing, json_t *object)
{
	if (listing->json) {
		print_json(object);
		return true;
	}
	json_decref(object);
	print_tab(LOCATION_COLUMN, 0);
	print(DIM, "--- ");
	return false;
}

void listing_thread_switch(const struct listing *listing, uint64_t n, uint64_t tid)
{
	if (listed_as_json(listing, listing_object("thread", n, tid)))
		return;
	print_line(BOLD, "thread %" PRIu64, tid);
}

void listing_ending(const struct listing *listing)
{
	char *text;

	if (listed_as_json(listing, listing_event_json(listing->cursor, listing->cursor->ending)))
		return;
	text = names_describe_ending(listing->cursor);
	print_line(BOLD, "end: %s", text);
	free(text);
}

static void print_at_pc(const struct listing *listing, const char *before, uint64_t pc)
{
	char *location = cursor_describe(listing->cursor, pc);

	print(PLAIN, "%s%s", before, location);
	free(location);
}

static void print_signal(const struct listing *listing, const struct meta_event *line)
{
	print(RED, "%s", names_signal(line->signal.number));
	print_at_pc(listing, " at ", line->signal.pc);
	print(PLAIN, ", code %d", (int)line->signal.code);
	if (line->signal.addr.has)
		print(PLAIN, ", address 0x%" PRIx64, line->signal.addr.value);
	print(PLAIN, "%s", line->signal.is_handled ? ", handled" : ", no handler");
}

static void print_write(const struct meta_event *line)
{
	const bool is_read = line->type == META_READ;
	size_t size;
	uint8_t *bytes = meta_written_bytes(line, &size);

	if (line->write.by.has)
		print(PLAIN, "instruction %" PRIu64 " also %s ", line->write.by.value,
		      is_read ? "read" : "wrote");
	else
		print(PLAIN, "an earlier call %s ", is_read ? "read" : "wrote");
	print_access(&(struct qbdt_access){ .addr = line->write.addr,
					    .size = size,
					    .value = bytes,
					    .direction = is_read ? QBDT_READ : QBDT_WRITE });
	free(bytes);
}

static void print_cause(enum colour colour, const struct meta_event *line)
{
	char *cause = meta_describe_cause(line);

	print(colour, " (%s)", cause);
	free(cause);
}

static void print_meta_event(const struct listing *listing, const struct meta_event *line)
{
	switch (line->type) {
	case META_SIGNAL:
		print_signal(listing, line);
		break;
	case META_RESUME:
		print_at_pc(listing, "resumes at ", line->resume.pc);
		print_cause(PLAIN, line);
		break;
	case META_WRITE:
	case META_READ:
		print_write(line);
		break;
	case META_HIT:
		print(BOLD, "hit %" PRIu64, line->hit.number);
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
		if (line->region.size >= TIPTOE_ALL_MEMORY)
			print(DIM, "all bytes");
		else
			print(DIM, "%" PRIu64 " bytes at 0x%" PRIx64, line->region.size,
			      line->region.addr);
		print(DIM,
		      line->type == META_CLOBBER ? " are now unknown" : " can change at any time");
		print_cause(DIM, line);
	}
}

static void add_call(const struct cursor *cursor, json_t *object, const struct qbdt_record *record)
{
	const struct qbdt_call *call = &record->call;
	struct meta_strings *strings = cursor_copy_strings(call);
	char *name = cursor_name_callee(cursor, record);
	json_t *args = json_array();

	for (size_t i = 0; i < call->arg_count; i++)
		json_array_append_new(args, json_hex(call->args[i]));
	json_put(object, "name", json_string(name));
	json_put(object, "function", json_count(call->function));
	json_put(object, "callee", json_hex(call->callee));
	json_put(object, "args", args);
	json_put(object, "strings", listing_strings_json(strings, false));
	free(strings);
	free(name);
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
	json_t *object = listing_object(type, record->n, record->tid);
	const uint64_t pc = is_event ? record->event.addr : record->pc;

	listing_put_pc(object, cursor_module_at(listing->cursor, pc), pc);
	if (record->kind == QBDT_CALL) {
		add_call(listing->cursor, object, record);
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
		if (json_has(json, "name"))
			print(BOLD, "calls %s(", json_get_text(json, "name"));
		else
			print(PLAIN, "calls library function %u at %s with (",
			      record->call.function, json_get_text(json, "callee"));
		for (i = 0; i < record->call.arg_count; i++)
			print(PLAIN, "%s0x%" PRIx64, i ? ", " : "", record->call.args[i]);
		print(PLAIN, ")");
		json_array_foreach(json_object_get(json, "strings"), i, string) {
			print(PLAIN, " arg%" PRIu64 "=", json_get_number(string, "arg"));
			print_quoted(json_get_text(string, "text"),
				     json_get_flag(string, "truncated"));
		}
		break;
	case QBDT_RETVAL:
		print_at_pc(listing, "the call at ", record->pc);
		print(PLAIN, " returned %s", json_get_text(json, "result"));
		break;
	case QBDT_OBJC:
		print(PLAIN, "sends [%s %s] to %s", json_get_text(json, "class"),
		      json_get_text(json, "selector"), json_get_text(json, "receiver"));
		break;
	default:
		print_at_pc(listing,
			    record->event.type == QBDT_XFER_CALL ? "leaves for untraced code at " :
								   "comes back at ",
			    record->event.addr);
	}
}

bool listing_has_event(const struct cursor_item *item)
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

static void put_unpacked(json_t *object, const struct meta_event *line)
{
	size_t size;
	uint8_t *bytes = meta_written_bytes(line, &size);

	json_object_del(object, "packed");
	json_object_del(object, "in_log");
	json_put(object, "value", json_hex_bytes(bytes, size));
	free(bytes);
}

void listing_event(const struct listing *listing, const struct cursor_item *item)
{
	json_t *object = item->event ? listing_event_json(listing->cursor, item->event) :
				       record_json(listing, item->record);

	if (listing->json && item->event && meta_has_bytes(item->event) &&
	    meta_write_is_packed(item->event))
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
