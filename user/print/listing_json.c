// SPDX-License-Identifier: MIT
/* Pieces of JSON that several commands share. */
#include "print/event_names.h"
#include "print/listing.h"

json_t *listing_object(const char *type, uint64_t n, uint64_t tid)
{
	json_t *object = json_object();

	json_put(object, "type", json_string_nocheck(type));
	json_put(object, "n", json_count(n));
	json_put(object, "tid", json_count(tid));
	return object;
}

json_t *listing_put_pc(json_t *object, const struct module *module, uint64_t pc)
{
	const struct location location = location_in(module, pc);

	json_put(object, "pc", json_hex(pc));
	location_to_json(&location, object);
	return object;
}

void listing_put_inst(const struct cursor *cursor, json_t *object, const struct cursor_inst *inst)
{
	const struct arch_syscall *call =
		inst->syscall.has ? trace_known_syscall(cursor->trace, inst->syscall.value) : NULL;

	json_put(object, "tid", json_count(inst->tid));
	listing_put_pc(object, inst->module, inst->pc);
	json_put(
		object, "text",
		json_string(disassemble(cursor->disassembler, inst->pc, inst->code, inst->code_size)
				    ->text));
	if (call)
		json_put(object, "syscall", json_string(call->name));
}

void print_location_of(const json_t *object, const char *before, enum colour colour,
		       enum colour symbol_colour)
{
	print(colour, "%s%s", before,
	      json_get_text(object, json_has(object, "loc") ? "loc" : "pc"));
	if (json_has(object, "symbol"))
		print(symbol_colour, " <%s>", json_get_text(object, "symbol"));
}

json_t *listing_event_json(const struct cursor *cursor, const struct meta_event *event)
{
	json_t *object = meta_to_json(event);
	const struct location location = cursor_locate(cursor, json_get_number(object, "pc"));

	if (json_has(object, "signal"))
		json_put(object, "signal_name",
			 json_string(names_signal(json_get_number(object, "signal"))));
	if (json_has(object, "pc"))
		location_to_json(&location, object);
	return object;
}

json_t *listing_problem_json(const struct cursor *cursor)
{
	const struct qbdt_error *error = cursor_error(cursor);
	const char *kind = error->code == QBDT_ERROR_TRUNCATED ? "truncated" :
			   error->code == QBDT_ERROR_DAMAGED   ? "damaged" :
								 "unreadable";

	if (!error->code)
		return NULL;
	return json_pack("{ss ss so}", "kind", kind, "message", error->message, "offset",
			 json_count(error->offset));
}
