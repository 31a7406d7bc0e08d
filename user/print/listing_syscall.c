// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <string.h>

#include "arch/slots.h"
#include "print/event_names.h"
#include "print/listing.h"
#include "print/syscall_text.h"
#include "uapi/records.h"

/* Without a .meta, a result is known only if the call's instruction changed that register. */
static struct optional find_result(const struct arch *arch, const struct cursor_syscall *call,
				   const struct qbdt_inst *inst)
{
	if (call->line.type || !inst || !(inst->reg_mask >> arch->result_slot & 1))
		return call->line.result;
	return OPTIONAL(slot_after(inst, arch->result_slot, 0));
}

static void list_as_text(const struct listing *listing, const struct cursor_syscall *call,
			 bool has_inst, const struct arch_syscall *known, const uint64_t *result,
			 json_t *decoded)
{
	const struct arch *arch = listing->cursor->arch;
	const json_t *argument;
	size_t i;

	if (!has_inst || listing->numbers_syscalls)
		print(DIM, "%*" PRIu64, LOCATION_COLUMN - 2,
		      listing->numbers_syscalls ? call->n : call->index);
	print_tab(LOCATION_COLUMN, 2);
	if (known)
		print(MAGENTA, "%s", known->name);
	else if (arch_syscall_is_foreign(arch, call->svc.number))
		print(MAGENTA, "syscall32_%" PRIu64, call->svc.number % TIPTOE_SYSCALL_FOREIGN);
	else
		print(MAGENTA, "syscall_%" PRId64, (int64_t)call->svc.number);
	print(PLAIN, "(");
	json_array_foreach(json_object_get(decoded, "decoded"), i, argument) {
		print(PLAIN, "%s", i ? ", " : "");
		print(*json_string_value(argument) == '"' ? GREEN : PLAIN, "%s",
		      json_string_value(argument));
	}
	print(PLAIN, ") = ");
	if (!result)
		print(PLAIN, "?");
	else if (names_error(*result))
		print(RED, "%" PRId64 " %s (%s)", (int64_t)*result, names_error(*result),
		      names_error_meaning(*result));
	else if (known && known->result == SYSCALL_LONG)
		print(PLAIN, "%" PRId64, (int64_t)*result);
	else
		print(PLAIN, known && known->result == SYSCALL_MODE ? "%#" PRIo64 : "%#" PRIx64,
		      *result);
	if (has_inst && call->line.is_undescribed)
		print(YELLOW, "  (what it wrote to memory is unknown)");
	print_newline();
}

static void list_as_json(const struct listing *listing, const struct cursor_syscall *call,
			 const struct arch_syscall *known, const uint64_t *result, json_t *decoded)
{
	const struct meta_event *line = &call->line;
	json_t *object = listing_object("syscall", call->n, call->tid), *args = json_array();

	json_put(object, "index", json_count(call->index));
	listing_put_pc(object, cursor_module_at(listing->cursor, call->pc), call->pc);
	json_put(object, "nr", json_count(call->svc.number));
	json_put(object, "name", known ? json_string(known->name) : json_null());
	for (size_t i = 0; i < QBDT_SVC_ARGS; i++)
		json_array_append_new(args, json_hex(call->svc.args[i]));
	json_put(object, "args", args);
	json_put(object, "strings", listing_strings_json(&line->strings, true));
	if (line->paths.count)
		json_put(object, "paths", listing_strings_json(&line->paths, true));
	json_object_update(object, decoded);
	if (result)
		json_put(object, "result", json_hex(*result));
	if (result && names_error(*result))
		json_put(object, "error", json_string(names_error(*result)));
	if (line->time_ns.has)
		json_put(object, "time_ns", json_count(line->time_ns.value));
	if (line->duration_ns.has)
		json_put(object, "duration_ns", json_count(line->duration_ns.value));
	if (line->is_undescribed)
		json_put(object, "undescribed", json_true());
	print_json(object);
}

void listing_syscall(const struct listing *listing, const struct cursor_syscall *call,
		     const struct qbdt_inst *inst)
{
	const struct arch_syscall *known =
		trace_known_syscall(listing->cursor->trace, call->svc.number);
	const struct optional found = find_result(listing->cursor->arch, call, inst);
	const uint64_t *result = found.has ? &found.value : NULL;
	json_t *decoded = syscall_decode(listing->cursor, call, inst, found, listing->data_size);

	if (listing->json)
		list_as_json(listing, call, known, result, decoded);
	else
		list_as_text(listing, call, inst, known, result, decoded);
	json_decref(decoded);
}

void listing_syscall_of(const struct listing *listing, const struct cursor_item *item)
{
	struct cursor_syscall call = cursor_copy_syscall(item);

	listing_syscall(listing, &call, &item->record->inst);
	meta_event_clear(&call.line);
}

void listing_put_descriptor(const struct cursor *cursor, json_t *object,
			    const struct cursor_item *item)
{
	const struct meta_strings *paths = &item->syscall->paths;
	const struct qbdt_svc *svc = item->record->inst.svc;
	const struct arch_syscall *known =
		svc ? trace_known_syscall(cursor->trace, svc->number) : NULL;

	if (!known || *known->args != SYSCALL_FD)
		return;
	json_put(object, "fd", json_count((uint32_t)svc->args[0]));
	if (paths->count && !paths->list->arg)
		json_put(object, "path", json_string(paths->list->text));
}
