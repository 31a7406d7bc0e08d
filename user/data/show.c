// SPDX-License-Identifier: MIT
#include "data/show.h"

#include "read/disassemble.h"

void show_instruction(const struct listing *listing, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;

	list_inst(listing, item);
	if (record->inst.svc && !listing->json)
		list_syscall(listing, &(struct listed_syscall){ .svc = *record->inst.svc,
								.meta = item->syscall,
								.inst = &record->inst });
}

void put_instruction(const struct listing *listing, json_t *object,
		     const struct qbdt_record *record)
{
	const struct arch *arch = listing->trace->arch;
	const struct qbdt_inst *inst = &record->inst;
	const struct arch_syscall *call =
		inst->svc ? replay_known_syscall(listing->trace, inst->svc->number) : NULL;

	json_put(object, "tid", json_count(record->tid));
	listed_pc(listing, object, record->pc);
	json_put(object, "text",
		 json_string(disassemble(arch, record->pc, inst->code, inst->code_size)->text));
	if (call)
		json_put(object, "syscall", json_string(call->name));
}

void print_place_of(const json_t *object)
{
	print(DIM, "  %s", meta_get_text(object, meta_has(object, "loc") ? "loc" : "pc"));
	if (meta_has(object, "symbol"))
		print(DIM, " <%s>", meta_get_text(object, "symbol"));
}
