// SPDX-License-Identifier: MIT
/*
 * After a changed instruction, the unchanged ones up to the next branch get instructions of their own.
 * Otherwise two versions of a function would be drawn as sharing their last instruction.
 */
#include "analysis/graphs/insn_table.h"

#include <stdlib.h>
#include <string.h>

#include "util/alloc.h"

static bool has_code(const struct insn *insn, const struct qbdt_inst *inst)
{
	if (insn->code_size != inst->code_size)
		return false;
	if (inst->code_size == sizeof(uint32_t))
		return !memcmp(insn->code, inst->code, sizeof(uint32_t));
	return !inst->code_size || !memcmp(insn->code, inst->code, inst->code_size);
}

static struct insn *add_insn(struct insn_table *insns, const struct cursor *cursor,
			     const struct qbdt_record *record, const struct module *module)
{
	const struct qbdt_inst *inst = &record->inst;
	struct insn *insn = xcalloc(1, sizeof(*insn));

	insn->pc = inst->pc;
	insn->code_size = inst->code_size;
	if (inst->code_size)
		memcpy(insn->code, inst->code, inst->code_size);
	insn->control = cursor->arch->control(inst->pc, inst->code, inst->code_size).kind;
	insn->index = insns->count;
	insn->first_n = record->n;
	insn->module = module;
	return ARRAY_ADD(insns->list, insns->count, insns->capacity) = insn;
}

static void **variant_slot(struct insn_table *insns, const struct qbdt_inst *inst,
			   const struct module *module, const struct insn *after)
{
	uint64_t words[2] = {}, key = map_mix(inst->pc, (uintptr_t)after ^ (uintptr_t)module);

	if (inst->code_size)
		memcpy(words, inst->code, inst->code_size);
	for (key = map_mix(map_mix(map_mix(key, words[0]), words[1]), 0);; key++) {
		void **slot = map_slot(&insns->variants, key);
		const struct insn *insn = *slot;

		if (!insn || (insn->pc == inst->pc && insn->module == module &&
			      insn->after == after && has_code(insn, inst)))
			return slot;
	}
}

/* @before fell through to it, or is NULL. */
static struct insn *find_insn(struct insn_table *insns, const struct cursor *cursor,
			      struct insn *before, const struct qbdt_record *record)
{
	const struct qbdt_inst *inst = &record->inst;
	const struct module *module = cursor_module_at(cursor, inst->pc);
	struct insn *first = map_get(&insns->by_pc, inst->pc), *after = NULL, *insn;
	bool is_changed;
	void **slot;

	if (!first) {
		insn = *map_slot(&insns->by_pc, inst->pc) = add_insn(insns, cursor, record, module);
		insn->variant_count = 1;
		return insn;
	}
	is_changed = first->module != module || !has_code(first, inst);
	if (!is_changed && before)
		after = before->is_changed ? before : before->after;
	if (!is_changed && !after) {
		/* A jump lands in the copy that was last fallen into. */
		insn = before || first->variant_count == 1 ? NULL :
							     map_get(&insns->last_copies, inst->pc);
		return insn ? insn : first;
	}
	slot = variant_slot(insns, inst, module, after);
	if (!*slot) {
		insn = *slot = add_insn(insns, cursor, record, module);
		insn->is_changed = is_changed;
		insn->after = after;
		insn->variant = first->variant_count++;
	}
	return *slot;
}

struct insn *insn_table_visit(struct insn_table *insns, const struct cursor *cursor,
			      struct insn *before, const struct qbdt_record *record)
{
	struct insn *insn;

	if (before && (insn_is_branch(before) || !insn_precedes(before, record->pc))) {
		if (before->control == CONTROL_REPEAT && before->pc == record->pc) {
			before->count++;
			return before;
		}
		before = NULL;
	}
	insn = before ? before->next : NULL;
	if (!insn || !has_code(insn, &record->inst))
		insn = find_insn(insns, cursor, before, record);
	if (before && !before->next)
		before->next = insn;
	if (before && !insn->is_changed && insn->variant_count != 1)
		*map_slot(&insns->last_copies, insn->pc) = insn;
	insn->count++;
	return insn;
}

void insn_table_link(struct insn_table *insns, struct insn *from, struct insn *to,
		     enum edge_kind kind)
{
	void **slot;

	if (kind == EDGE_NEXT && from->next == to) {
		from->next_count++;
		return;
	}
	/* An index has 21 bits, so the key is exact. */
	slot = map_slot(&insns->links_by_ends, (uint64_t)from->index << 32 | to->index << 4 | kind);
	if (!*slot) {
		insns->links = xgrow(insns->links, &insns->link_capacity, insns->link_count + 1,
				     sizeof(*insns->links));
		insns->links[insns->link_count] = (struct insn_link){ from, to, 0, kind };
		*slot = (void *)++insns->link_count;
	}
	insns->links[(uintptr_t)*slot - 1].count++;
}

int insn_table_report_full(const struct cursor *cursor)
{
	report_error("%s has over %d different instructions and jumps", cursor->trace->path,
		     INSN_TABLE_MAX);
	return report_hint("take a part of it with --module, --tid, or --from and --count");
}

bool insn_has_variants(const struct insn_table *insns, const struct insn *insn)
{
	return ((const struct insn *)map_get(&insns->by_pc, insn->pc))->variant_count > 1;
}

void insn_table_free(struct insn_table *insns)
{
	for (size_t i = 0; i < insns->count; i++)
		free(insns->list[i]);
	free(insns->list);
	free(insns->links);
	map_free(&insns->by_pc, NULL);
	map_free(&insns->variants, NULL);
	map_free(&insns->last_copies, NULL);
	map_free(&insns->links_by_ends, NULL);
}
