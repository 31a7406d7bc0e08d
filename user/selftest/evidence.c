// SPDX-License-Identifier: MIT
#include "selftest/evidence.h"

#include <stdlib.h>
#include <string.h>

#include "common/alloc.h"
#include "selftest/routines.h"

static struct seen_access see_access(const struct qbdt_access *access, uintptr_t shift)
{
	struct seen_access seen = {
		.addr = access->addr - shift,
		.size = access->size,
		.direction = access->direction,
		.has_value = access->value && access->size <= sizeof(seen.value),
	};

	if (seen.has_value)
		memcpy(seen.value, access->value, access->size);
	return seen;
}

static void add_inst(struct evidence *evidence, const struct replay_item *item, json_t *signal)
{
	const struct qbdt_record *record = item->record;
	struct seen_inst *seen;

	evidence->insts = xgrow(evidence->insts, &evidence->inst_capacity, evidence->inst_count + 1,
				sizeof(*seen));
	seen = &evidence->insts[evidence->inst_count++];
	*seen = (struct seen_inst){
		.pc = record->pc - evidence->shift,
		.n = record->n,
		.tid = record->tid,
		.arrival = item->arrival,
		.access_count = record->inst.access_count,
		.signal = item->arrival & ARRIVED_IN_HANDLER ? json_incref(signal) : NULL,
	};
	if (record->before)
		seen->before = *record->before;
	for (size_t i = 0; i < seen->access_count && i < SEEN_ACCESSES; i++)
		seen->accesses[i] = see_access(&record->inst.accesses[i], evidence->shift);
}

static void add_call(struct evidence *evidence, const struct replay_item *item)
{
	evidence->calls = xgrow(evidence->calls, &evidence->call_capacity, evidence->call_count + 1,
				sizeof(*evidence->calls));
	evidence->calls[evidence->call_count++] =
		(struct seen_call){ item->record->svc, json_incref(item->syscall) };
}

int evidence_gather(struct evidence *evidence, const char *path, uintptr_t shift)
{
	const struct replay_item *item;
	json_t *signal = NULL;
	struct replay *trace;

	*evidence = (struct evidence){ .path = path, .shift = shift };
	if (verify(path, &evidence->verdict))
		return -1;
	trace = replay_open(path, 0);
	if (!trace) {
		verdict_free(&evidence->verdict);
		return -1;
	}
	while ((item = replay_next(trace))) {
		uintptr_t pc = item->record ? item->record->pc - shift : 0;
		bool is_ours = pc >= (uintptr_t)routines_start && pc < (uintptr_t)routines_end;

		if (item->event && item->event->type == META_SIGNAL) {
			json_decref(signal);
			signal = json_incref(item->event->json);
		}
		if (!item->record)
			continue;
		if (item->record->kind == QBDT_INST &&
		    (is_ours || item->arrival & ARRIVED_IN_HANDLER))
			add_inst(evidence, item, signal);
		else if (item->record->kind == QBDT_SVC && pc == (uintptr_t)routine_call_site)
			add_call(evidence, item);
	}
	json_decref(signal);
	replay_close(trace);
	return 0;
}

void evidence_free(struct evidence *evidence)
{
	for (size_t i = 0; i < evidence->inst_count; i++)
		json_decref(evidence->insts[i].signal);
	for (size_t i = 0; i < evidence->call_count; i++)
		json_decref(evidence->calls[i].line);
	free(evidence->insts);
	free(evidence->calls);
	verdict_free(&evidence->verdict);
}
