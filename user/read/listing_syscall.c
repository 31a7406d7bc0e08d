// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/slots.h"
#include "common/alloc.h"
#include "read/listing.h"
#include "read/names.h"
#include "uapi.h"

/* Without a .meta, a result is known only if the call's instruction changed that register. */
static bool find_result(const struct arch *arch, const struct listed_syscall *call,
			uint64_t *result)
{
	uint64_t bit = UINT64_C(1) << arch->result_slot;

	*result = meta_get_number(call->meta, "result");
	if (call->meta)
		return meta_has(call->meta, "result");
	if (!call->inst || !(call->inst->reg_mask & bit))
		return false;
	*result = slot_after(call->inst, arch->result_slot, 0);
	return true;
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
		print(PLAIN, "%s", signal_name(low));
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

static void print_argument(const struct listed_syscall *call, size_t index, char letter)
{
	const json_t *string;
	size_t i;

	json_array_foreach(json_object_get(call->meta, "strings"), i, string) {
		if (meta_get_number(string, "arg") == index) {
			print_quoted(meta_get_text(string, "text"),
				     meta_get_flag(string, "truncated"));
			return;
		}
	}
	print_number(letter, call->svc.args[index]);
}

static void list_as_text(const struct arch *arch, const struct listed_syscall *call,
			 const struct arch_syscall *known, const uint64_t *result)
{
	const char *letters = known ? known->args : "xxxxxx";

	if (!call->inst)
		print(DIM, "%*" PRIu64, PLACE_COLUMN - 2, call->index);
	print_tab(PLACE_COLUMN, 2);
	if (known)
		print(MAGENTA, "%s", known->name);
	else if (arch_syscall_is_foreign(arch, call->svc.number))
		print(MAGENTA, "syscall32_%" PRIu64, call->svc.number % TIPTOE_CALL_FOREIGN);
	else
		print(MAGENTA, "syscall_%" PRId64, (int64_t)call->svc.number);
	print(PLAIN, "(");
	for (size_t i = 0; letters[i]; i++) {
		print(PLAIN, "%s", i ? ", " : "");
		print_argument(call, i, letters[i]);
	}
	print(PLAIN, ") = ");
	if (!result)
		print(PLAIN, "?");
	else if (error_name(*result))
		print(RED, "%" PRId64 " %s (%s)", (int64_t)*result, error_name(*result),
		      error_meaning(*result));
	else
		print_number(known ? known->result : (char)SYSCALL_HEX, *result);
	if (call->inst && meta_get_flag(call->meta, "undescribed"))
		print(YELLOW, "  (what it wrote to memory is unknown)");
	print_newline();
}

static void list_as_json(const struct listing *listing, const struct listed_syscall *call,
			 const struct arch_syscall *known, const uint64_t *result)
{
	static const char *const copied[] = { "time_ns", "duration_ns", "undescribed" };
	json_t *object = listed_object("syscall", call->n, call->tid), *args = json_array();
	json_t *strings = json_object_get(call->meta, "strings");

	json_put(object, "index", json_count(call->index));
	listed_pc(listing, object, call->pc);
	json_put(object, "nr", json_count(call->svc.number));
	json_put(object, "name", known ? json_string(known->name) : json_null());
	for (size_t i = 0; i < QBDT_SVC_ARGS; i++)
		json_array_append_new(args, json_hex(call->svc.args[i]));
	json_put(object, "args", args);
	json_put(object, "strings", json_is_array(strings) ? json_incref(strings) : json_array());
	if (result)
		json_put(object, "result", json_hex(*result));
	if (result && error_name(*result))
		json_put(object, "error", json_string(error_name(*result)));
	for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
		if (meta_has(call->meta, copied[i]))
			json_object_set(object, copied[i], json_object_get(call->meta, copied[i]));
	print_json(object);
}

void list_syscall(const struct listing *listing, const struct listed_syscall *call)
{
	const struct arch_syscall *known = replay_known_syscall(listing->trace, call->svc.number);
	uint64_t value;
	const uint64_t *result = find_result(listing->trace->arch, call, &value) ? &value : NULL;

	if (listing->json)
		list_as_json(listing, call, known, result);
	else
		list_as_text(listing->trace->arch, call, known, result);
}
