// SPDX-License-Identifier: MIT
#include "trace/discontinuity.h"

/* Without a .meta, only an anchor where the last instruction cannot lead betrays a signal. */
static bool may_lead_to(const struct arch *arch, const struct cursor_thread *thread,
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

void discont_note_record(const struct arch *arch, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	struct cursor_thread *thread = item->thread;

	if (record->kind == QBDT_ANCHOR) {
		if (!thread->discont && !may_lead_to(arch, thread, record))
			thread->discont = DISCONT_GAP;
	} else if (record->kind == QBDT_EVENT && record->event.type >= QBDT_XFER_CALL) {
		thread->discont |= DISCONT_UNTRACED;
	}
}

static unsigned int discont_by(unsigned int causes)
{
	const unsigned int by_kernel = RESUME_RESTART | RESUME_RSEQ | RESUME_DEBUGGER;
	const unsigned int after_gap =
		RESUME_TRIGGER | RESUME_DEBUGGER_STEPS | RESUME_OUTSIDE | RESUME_UNSTEPPED;

	return (causes & RESUME_SIGNAL ? DISCONT_SIGNAL : 0) |
	       (causes & RESUME_SIGRETURN ? DISCONT_SIGRETURN : 0) |
	       (causes & by_kernel ? DISCONT_KERNEL : 0) |
	       (causes & RESUME_VSYSCALL ? DISCONT_UNTRACED : 0) |
	       (causes & after_gap || !causes ? DISCONT_GAP : 0);
}

void discont_note_event(const struct cursor_item *item)
{
	if (item->event->type == META_RESUME)
		item->thread->discont |= discont_by(item->event->resume.causes);
	else if (item->event->type == META_THREAD_END)
		item->thread->discont = DISCONT_START;
}
