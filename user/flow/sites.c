// SPDX-License-Identifier: MIT
/*
 * After a changed instruction, the unchanged ones up to the next branch get sites of their own.
 * Otherwise two versions of a function would be drawn as sharing their last instruction.
 */
#include "flow/sites.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "read/output.h"

static bool has_code(const struct site *site, const struct qbdt_inst *inst)
{
	if (site->code_size != inst->code_size)
		return false;
	if (inst->code_size == sizeof(uint32_t))
		return !memcmp(site->code, inst->code, sizeof(uint32_t));
	return !inst->code_size || !memcmp(site->code, inst->code, inst->code_size);
}

static struct site *add_site(struct sites *sites, const struct replay *trace,
			     const struct qbdt_record *record, struct module *module)
{
	const struct qbdt_inst *inst = &record->inst;
	struct site *site = xcalloc(1, sizeof(*site));

	site->pc = inst->pc;
	site->code_size = inst->code_size;
	if (inst->code_size)
		memcpy(site->code, inst->code, inst->code_size);
	site->control = trace->arch->control(inst->pc, inst->code, inst->code_size).kind;
	site->index = sites->count;
	site->first_n = record->n;
	site->module = module;
	sites->list = xgrow(sites->list, &sites->capacity, sites->count + 1, sizeof(void *));
	return sites->list[sites->count++] = site;
}

static void **variant_slot(struct sites *sites, const struct qbdt_inst *inst,
			   const struct module *module, const struct site *after)
{
	uint64_t words[2] = {}, key = map_mix(inst->pc, (uintptr_t)after ^ (uintptr_t)module);

	if (inst->code_size)
		memcpy(words, inst->code, inst->code_size);
	for (key = map_mix(map_mix(map_mix(key, words[0]), words[1]), 0);; key++) {
		void **slot = map_slot(&sites->variants, key);
		const struct site *site = *slot;

		if (!site || (site->pc == inst->pc && site->module == module &&
			      site->after == after && has_code(site, inst)))
			return slot;
	}
}

/* @before fell through to it, or is NULL. */
static struct site *find_site(struct sites *sites, const struct replay *trace, struct site *before,
			      const struct qbdt_record *record)
{
	const struct qbdt_inst *inst = &record->inst;
	struct module *module = ranges_get(&trace->places.mapped, inst->pc);
	struct site *first = map_get(&sites->by_pc, inst->pc), *after = NULL, *site;
	bool is_changed;
	void **slot;

	if (!first) {
		site = *map_slot(&sites->by_pc, inst->pc) = add_site(sites, trace, record, module);
		site->variant_count = 1;
		return site;
	}
	is_changed = first->module != module || !has_code(first, inst);
	if (!is_changed && before)
		after = before->is_changed ? before : before->after;
	if (!is_changed && !after) {
		/* A jump lands in the copy that was last fallen into. */
		site = before || first->variant_count == 1 ? NULL :
							     map_get(&sites->last_copies, inst->pc);
		return site ? site : first;
	}
	slot = variant_slot(sites, inst, module, after);
	if (!*slot) {
		site = *slot = add_site(sites, trace, record, module);
		site->is_changed = is_changed;
		site->after = after;
		site->variant = first->variant_count++;
	}
	return *slot;
}

struct site *sites_visit(struct sites *sites, const struct replay *trace, struct site *before,
			 const struct qbdt_record *record)
{
	struct site *site;

	if (before && (site_is_branch(before) || !site_precedes(before, record->pc))) {
		if (before->control == CONTROL_REPEAT && before->pc == record->pc) {
			before->count++;
			return before;
		}
		before = NULL;
	}
	site = before ? before->next : NULL;
	if (!site || !has_code(site, &record->inst))
		site = find_site(sites, trace, before, record);
	if (before && !before->next)
		before->next = site;
	if (before && !site->is_changed && site->variant_count != 1)
		*map_slot(&sites->last_copies, site->pc) = site;
	site->count++;
	return site;
}

void sites_link(struct sites *sites, struct site *from, struct site *to, enum edge_kind kind)
{
	void **slot;

	if (kind == EDGE_NEXT && from->next == to) {
		from->next_count++;
		return;
	}
	/* An index has 21 bits, so the key is exact. */
	slot = map_slot(&sites->links_by_ends, (uint64_t)from->index << 32 | to->index << 4 | kind);
	if (!*slot) {
		sites->links = xgrow(sites->links, &sites->link_capacity, sites->link_count + 1,
				     sizeof(*sites->links));
		sites->links[sites->link_count] = (struct link){ from, to, 0, kind };
		*slot = (void *)++sites->link_count;
	}
	sites->links[(uintptr_t)*slot - 1].count++;
}

int sites_report_too_many(const struct replay *trace)
{
	output_flush();
	report_error("%s has over %d different instructions and jumps", trace->path, SITES_MAX);
	return report_hint("take a part of it with --module, --tid, or --from and --count");
}

bool site_has_variants(const struct sites *sites, const struct site *site)
{
	return ((const struct site *)map_get(&sites->by_pc, site->pc))->variant_count > 1;
}

void sites_free(struct sites *sites)
{
	for (size_t i = 0; i < sites->count; i++)
		free(sites->list[i]);
	free(sites->list);
	free(sites->links);
	map_free(&sites->by_pc, NULL);
	map_free(&sites->variants, NULL);
	map_free(&sites->last_copies, NULL);
	map_free(&sites->links_by_ends, NULL);
}
