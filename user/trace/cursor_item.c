// SPDX-License-Identifier: MIT
/* What outlasts an item. */
#include <stdlib.h>
#include <string.h>

#include "arch/library_calls.h"
#include "trace/cursor.h"
#include "util/alloc.h"
#include "util/text.h"

struct cursor_inst cursor_copy_inst(const struct cursor *cursor, const struct qbdt_record *record)
{
	struct cursor_inst copy = { record->n, record->tid, record->pc,
				    .module = cursor_module_at(cursor, record->pc),
				    .exists = true };
	const struct qbdt_inst *inst = &record->inst;

	if (record->kind != QBDT_INST)
		return copy;
	copy.code_size = inst->code_size;
	if (inst->code_size)
		memcpy(copy.code, inst->code, inst->code_size);
	if (inst->svc)
		copy.syscall = OPTIONAL(inst->svc->number);
	return copy;
}

struct cursor_syscall cursor_copy_syscall(const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = cursor_item_inst(item);

	return (struct cursor_syscall){
		record->n,  record->syscalls - !!inst,	     record->tid,
		record->pc, inst ? *inst->svc : record->svc, meta_event_copy(item->syscall)
	};
}

/* Version 7 has no room for a wide id, so the callee's symbol names it, or its PLT stub's. */
char *cursor_name_callee(const struct cursor *cursor, const struct qbdt_record *record)
{
	const struct library_call *function = library_call_with_id(record->call.function);
	const struct symbol *symbol = cursor_locate(cursor, record->pc).symbol;

	if (function)
		return xstrdup(function->name);
	if (!symbol || !strstr(symbol->name, "@plt"))
		symbol = cursor_locate(cursor, record->call.callee).symbol;
	return symbol ? xasprintf("%.*s", (int)strcspn(symbol->name, "@"), symbol->name) : NULL;
}

struct meta_strings *cursor_copy_strings(const struct qbdt_call *call)
{
	struct meta_strings *strings;
	size_t room = sizeof(*strings);
	char *at;

	for (size_t i = 0; i < call->string_count; i++)
		room += call->strings[i].text.size * strlen("\\xNN") + 1;
	strings = xcalloc(room, 1);
	at = (char *)(strings + 1);
	for (const struct qbdt_call_string *each = call->strings;
	     each < call->strings + call->string_count; each++) {
		char *text = text_escape(each->text.data, each->text.size);

		if (!each->unreadable)
			strings->list[strings->count++] =
				(struct meta_string){ each->arg, at, each->truncated };
		at = stpcpy(at, text) + 1;
		free(text);
	}
	return strings;
}
