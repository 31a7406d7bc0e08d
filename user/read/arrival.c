// SPDX-License-Identifier: MIT
#include "read/arrival.h"

#include "common/alloc.h"

/* Without a .meta, only an anchor where the last instruction cannot lead betrays a signal. */
static bool may_lead_to(const struct arch *arch, const struct replay_thread *thread,
			const struct qbdt_record *anchor)
{
	const struct qbdt_inst last = { .pc = thread->last_pc,
					.code = thread->last_code,
					.code_size = thread->last_code_size };
	struct arch_control control = arch->control(last.pc, last.code, last.code_size);
	struct arch_flow flow;

	/* The registers are those after it, and these two may have changed what they tested. */
	if (control.kind == CONTROL_CONDITIONAL)
		return anchor->pc == control.target || anchor->pc == last.pc + last.code_size;
	if (!anchor->before || !arch->flow(&last, anchor->before, &flow))
		return true;
	return arch_flow_allows(&flow, anchor->pc) ||
	       (control.kind == CONTROL_CALL && flow.next == last.pc + last.code_size);
}

void arrival_note_record(const struct arch *arch, const struct replay_item *item)
{
	const struct qbdt_record *record = item->record;
	struct replay_thread *thread = item->thread;

	if (record->kind == QBDT_ANCHOR) {
		if (!thread->arrival && !may_lead_to(arch, thread, record))
			thread->arrival = ARRIVED_AFTER_GAP;
	} else if (record->kind == QBDT_EVENT && record->event.type >= QBDT_XFER_CALL) {
		thread->arrival |= ARRIVED_FROM_UNTRACED;
	}
}

static unsigned int arrival_by(const json_t *resume)
{
	static const struct {
		const char *cause;
		enum arrival arrival;
	} causes[] = {
		{ "signal", ARRIVED_IN_HANDLER },	 { "sigreturn", ARRIVED_BY_SIGRETURN },
		{ "restart", ARRIVED_BY_KERNEL },	 { "rseq", ARRIVED_BY_KERNEL },
		{ "debugger", ARRIVED_BY_KERNEL },	 { "trigger", ARRIVED_AFTER_GAP },
		{ "debugger-steps", ARRIVED_AFTER_GAP }, { "outside", ARRIVED_AFTER_GAP },
		{ "unstepped", ARRIVED_AFTER_GAP },	 { "vsyscall", ARRIVED_FROM_UNTRACED },
	};
	unsigned int arrival = 0;

	for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
		if (meta_lists(resume, "causes", causes[i].cause))
			arrival |= causes[i].arrival;
	return arrival ? arrival : ARRIVED_AFTER_GAP;
}

void arrival_note_event(const struct replay_item *item)
{
	if (item->event->type == META_RESUME)
		item->thread->arrival |= arrival_by(item->event->json);
	else if (item->event->type == META_THREAD_END)
		item->thread->arrival = ARRIVED_AT_START;
}
