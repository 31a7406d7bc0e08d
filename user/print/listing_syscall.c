// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/slots.h"
#include "print/event_names.h"
#include "print/listing.h"
#include "uapi/records.h"
#include "util/alloc.h"

/* Without a .meta, a result is known only if the call's instruction changed that register. */
static struct optional find_result(const struct arch *arch, const struct cursor_syscall *call,
				   const struct qbdt_inst *inst)
{
	if (call->line.type || !inst || !(inst->reg_mask >> arch->result_slot & 1))
		return call->line.result;
	return OPTIONAL(slot_after(inst, arch->result_slot, 0));
}

static void print_protection(uint64_t value)
{
	static const struct {
		uint64_t bit;
		const char *name;
	} bits[] = { { PROT_READ, "PROT_READ" },
		     { PROT_WRITE, "PROT_WRITE" },
		     { PROT_EXEC, "PROT_EXEC" } };

	if (!value)
		print(PLAIN, "PROT_NONE");
	for (size_t i = 0; i < ARRAY_SIZE(bits); i++) {
		if (value & bits[i].bit) {
			value &= ~bits[i].bit;
			print(PLAIN, "%s%s", bits[i].name, value ? "|" : "");
		}
	}
	if (value)
		print(PLAIN, "0x%" PRIx64, value);
}

static void print_number(char letter, uint64_t value)
{
	int32_t low = (int32_t)value;

	if (letter == SYSCALL_DIRFD && low == AT_FDCWD)
		print(PLAIN, "AT_FDCWD");
	else if (letter == SYSCALL_SIGNAL && low > 0 && sigabbrev_np(low))
		print(PLAIN, "%s", names_signal(low));
	else if (letter == SYSCALL_INT || letter == SYSCALL_DIRFD || letter == SYSCALL_SIGNAL)
		print(PLAIN, "%" PRId32, low);
	else if (letter == SYSCALL_LONG)
		print(PLAIN, "%" PRId64, (int64_t)value);
	else if (letter == SYSCALL_SIZE)
		print(PLAIN, "%" PRIu64, value);
	else if (letter == SYSCALL_MODE)
		print(PLAIN, "%#" PRIo32, (uint32_t)value);
	else if (letter == SYSCALL_PROT)
		print_protection(value);
	else if (letter != SYSCALL_HEX && !value)
		print(PLAIN, "NULL");
	else
		print(PLAIN, "%#" PRIx64, value);
}

static void list_as_text(const struct arch *arch, const struct cursor_syscall *call, bool has_inst,
			 const struct arch_syscall *known, const uint64_t *result)
{
	const char *letters = known ? known->args : "xxxxxx";

	if (!has_inst)
		print(DIM, "%*" PRIu64, LOCATION_COLUMN - 2, call->index);
	print_tab(LOCATION_COLUMN, 2);
	if (known)
		print(MAGENTA, "%s", known->name);
	else if (arch_syscall_is_foreign(arch, call->svc.number))
		print(MAGENTA, "syscall32_%" PRIu64, call->svc.number % TIPTOE_SYSCALL_FOREIGN);
	else
		print(MAGENTA, "syscall_%" PRId64, (int64_t)call->svc.number);
	print(PLAIN, "(");
	for (size_t i = 0; letters[i]; i++) {
		print(PLAIN, "%s", i ? ", " : "");
		if (!print_string_argument(&call->line.strings, i))
			print_number(letters[i], call->svc.args[i]);
	}
	print(PLAIN, ") = ");
	if (!result)
		print(PLAIN, "?");
	else if (names_error(*result))
		print(RED, "%" PRId64 " %s (%s)", (int64_t)*result, names_error(*result),
		      names_error_meaning(*result));
	else
		print_number(known ? known->result : (char)SYSCALL_HEX, *result);
	if (has_inst && call->line.is_undescribed)
		print(YELLOW, "  (what it wrote to memory is unknown)");
	print_newline();
}

static void list_as_json(const struct listing *listing, const struct cursor_syscall *call,
			 const struct arch_syscall *known, const uint64_t *result)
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

	if (listing->json)
		list_as_json(listing, call, known, result);
	else
		list_as_text(listing->cursor->arch, call, inst, known, result);
}
