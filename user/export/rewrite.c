// SPDX-License-Identifier: MIT
/* QBDT again, or its log. Where --module leaves code out, the file is as a scoped recording's would be. */
#include <string.h>

#include "export/cut_meta.h"
#include "trace/trace_output.h"

#define WORKERS 2
#define FIRST_WITH_VECTORS 7
#define FIRST_WITH_RESULTS 8
#define FIRST_WITH_IMAGES 9

struct rewrite {
	struct trace_output output;
	uint32_t version;
	struct cut_meta *meta;
	uint64_t vector_changes, old_values, function_ids, results, image_bytes; /* left out */
};

struct rewritten_thread {
	struct cut_thread cut; /* first, for cut_meta.c */
	bool has_begun, is_outside;
	bool had_anchor; /* so its registers may have changed between two instructions */
	uint64_t last_pc;
};

static int checked(const struct export_job *job, int result)
{
	const struct qbdt_error *error =
		TRACE_OUTPUT(&((struct rewrite *)job->state)->output, error);

	if (result >= 0)
		return 0;
	report_error("cannot write %s: %s", job->options->output, error->message);
	return report_hint("give -o another name, in a writable directory with room");
}

static int append(struct export_job *job, uint64_t tid, const struct qbdt_record *record)
{
	struct rewrite *rewrite = job->state;

	if (record->kind != QBDT_IMAGE &&
	    checked(job, TRACE_OUTPUT(&rewrite->output, switch_thread, tid)))
		return -1;
	return checked(job, TRACE_OUTPUT(&rewrite->output, append_record, record));
}

static int cross_scope(struct export_job *job, const struct cursor_item *item, bool leaves)
{
	struct rewritten_thread *thread = item->thread->data;
	const struct qbdt_event event = { leaves ? QBDT_XFER_CALL : QBDT_XFER_RETURN,
					  item->record->pc, leaves ? thread->last_pc : 0 };

	if (!thread->has_begun || thread->is_outside == leaves)
		return 0;
	thread->is_outside = leaves;
	return append(job, item->thread->tid,
		      &(struct qbdt_record){ .kind = QBDT_EVENT, .event = event });
}

/* Other writers' accesses may be of kinds that ours does not make. Returns how many it made. */
static size_t copy_accesses(struct rewrite *rewrite, const struct qbdt_inst *inst,
			    struct qbdt_access *copies)
{
	struct qbdt_access *copy = copies;

	for (size_t i = 0; i < inst->access_count; i++) {
		struct qbdt_access access = inst->accesses[i];

		access.size += access.size_is_minimum && access.size == UINT16_MAX;
		if (access.direction == (QBDT_READ | QBDT_WRITE) && access.old_value)
			*copy++ = (struct qbdt_access){ .addr = access.addr,
							.size = access.size,
							.value = access.old_value,
							.direction = QBDT_READ };
		else
			rewrite->old_values += access.old_value != NULL;
		access.direction = access.direction & QBDT_WRITE ? QBDT_WRITE : QBDT_READ;
		*copy++ = access;
	}
	return copy - copies;
}

static int copy_inst(struct export_job *job, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	struct rewritten_thread *thread = item->thread->data;
	struct rewrite *rewrite = job->state;
	struct qbdt_access accesses[2 * QBDT_MAX_ENTRIES];
	struct qbdt_inst inst = record->inst;
	const struct qbdt_state *written;
	const bool is_back = thread->is_outside;

	if (!inst.code_size)
		return export_refuse_without_code(job, record);
	if (cross_scope(job, item, false) ||
	    checked(job, TRACE_OUTPUT(&rewrite->output, switch_thread, record->tid)))
		return -1;
	written = TRACE_OUTPUT(&rewrite->output, state);
	if (!written || is_back || item->discont ||
	    (thread->had_anchor &&
	     memcmp(written, record->before, offsetof(struct qbdt_state, nzcv) + 1) != 0))
		TRACE_OUTPUT(&rewrite->output, set_state, record->before);
	thread->has_begun = true;
	thread->had_anchor = false;
	thread->last_pc = inst.pc;
	inst.access_count = copy_accesses(rewrite, &inst, accesses);
	inst.accesses = accesses;
	rewrite->vector_changes += inst.vector_mask && rewrite->version < FIRST_WITH_VECTORS;
	return checked(job, TRACE_OUTPUT(&rewrite->output, append, &inst));
}

/* An image shows memory before instruction 0, and is no truth about a later start. */
static int copy_image(struct export_job *job, const struct qbdt_record *record)
{
	struct rewrite *rewrite = job->state;

	if (rewrite->version >= FIRST_WITH_IMAGES && !job->instructions)
		return append(job, 0, record);
	rewrite->image_bytes += record->image.contents.size;
	return 0;
}

static int copy_other(struct export_job *job, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	struct rewritten_thread *thread = item->thread->data;
	struct rewrite *rewrite = job->state;

	if (record->flaw)
		return 0;
	if (record->kind == QBDT_EVENT && record->event.type >= QBDT_XFER_CALL)
		thread->is_outside = record->event.type == QBDT_XFER_CALL;
	if (rewrite->version < FIRST_WITH_RESULTS) {
		rewrite->results += record->kind == QBDT_RETVAL;
		rewrite->function_ids += record->kind == QBDT_CALL && record->call.function > 255;
	}
	return append(job, record->tid, record);
}

static int take(struct export_job *job, const struct cursor_item *item, bool chosen)
{
	struct rewrite *rewrite = job->state;

	if (rewrite->meta)
		cut_meta_take(rewrite->meta, item, chosen);
	if (item->event) {
		if (item->event->type == META_THREAD_END) {
			TRACE_OUTPUT(&rewrite->output, forget_thread, item->thread->tid);
			((struct rewritten_thread *)item->thread->data)->has_begun = false;
		}
		return 0;
	}
	switch (item->record->kind) {
	case QBDT_INST:
		return chosen ? copy_inst(job, item) : cross_scope(job, item, true);
	case QBDT_ANCHOR:
		((struct rewritten_thread *)item->thread->data)->had_anchor = true;
		return 0;
	case QBDT_IMAGE:
		return chosen ? copy_image(job, item->record) : 0;
	case QBDT_THREAD:
	case QBDT_CODE:
	case QBDT_SVC:
		return 0;
	default:
		return chosen ? copy_other(job, item) : 0;
	}
}

static int take_lone_syscall(struct export_job *job, const struct cursor_syscall *call)
{
	struct rewrite *rewrite = job->state;

	if (rewrite->meta)
		cut_meta_take_syscall(rewrite->meta, call);
	if (checked(job, TRACE_OUTPUT(&rewrite->output, switch_thread, call->tid)))
		return -1;
	return checked(job, TRACE_OUTPUT(&rewrite->output, append_svc, call->pc, &call->svc));
}

static uint32_t usual_version(const struct cursor *cursor)
{
	if (!trace_can(cursor->trace, TRACE_IS_QBDT))
		return FIRST_WITH_VECTORS;
	return cursor->trace->header.version == 6 ? 5 : cursor->trace->header.version;
}

static int begin(struct export_job *job)
{
	const struct cursor *cursor = job->cursor;
	struct rewrite *rewrite = job->state;
	struct qbdt_writer_options options = {
		.version = job->options->qbdt_version ?: usual_version(cursor),
		.arch = cursor->arch->qbdt_id,
		.os = cursor->trace->header.os,
		.workers = WORKERS,
		.module = cursor->trace->header.module,
		.lacking = ~cursor->trace->header.flags,
	};
	struct qbdt_error error;

	if (!options.arch) {
		report_error("QBDT has no layout for %s, which %s is of", cursor->arch->name,
			     cursor->trace->path);
		return report_hint(
			"every command reads it as it is; to cut it, use --format x64dbg");
	}
	rewrite->version = options.version;
	if (job->options->format == &export_log)
		rewrite->output.log =
			log_writer_open(fileno(job->file->stream), &options, true, &error);
	else
		rewrite->output.qbdt =
			qbdt_writer_open(fileno(job->file->stream), &options, &error);
	if (!rewrite->output.log && !rewrite->output.qbdt)
		return report_error("cannot write %s: %s", job->options->output, error.message);
	return cut_meta_open(job, rewrite->output.log, &rewrite->meta);
}

static int end(struct export_job *job)
{
	struct rewrite *rewrite = job->state;
	const bool invents_vectors = rewrite->version == FIRST_WITH_VECTORS &&
				     !(job->cursor->trace->header.flags & QBDT_HAS_FPR);

	if (checked(job, TRACE_OUTPUT(&rewrite->output, finish)))
		return -1;
	if (rewrite->meta)
		cut_meta_finish(rewrite->meta, TRACE_OUTPUT(&rewrite->output, totals).file_size);
	json_put(job->summary, "version", json_count(rewrite->version));
	export_admit(job, "filled_in", invents_vectors ? job->instructions : 0,
		     "instructions whose unknown vector registers were filled in with zeros");
	export_admit(job, "vector_changes_left_out", rewrite->vector_changes,
		     "instructions whose changes to vectors were left out (they need version 7)");
	export_admit(job, "old_values_left_out", rewrite->old_values,
		     "writes whose old value was left out");
	export_admit(job, "function_ids_left_out", rewrite->function_ids,
		     "function ids left out (they need version 8)");
	export_admit(job, "results_left_out", rewrite->results,
		     "results of calls left out (they need version 8)");
	export_admit(job, "image_bytes_left_out", rewrite->image_bytes,
		     "bytes of the snapshot left out (it needs version 9)");
	return 0;
}

static void release(struct export_job *job)
{
	struct rewrite *rewrite = job->state;

	cut_meta_close(rewrite->meta);
	TRACE_OUTPUT(&rewrite->output, close);
}

#define REWRITE(format)                                                                            \
	{                                                                                          \
		.name = (format), .state_size = sizeof(struct rewrite),                            \
		.thread_data_size = sizeof(struct rewritten_thread), .begin = begin, .take = take, \
		.take_lone_syscall = take_lone_syscall, .end = end, .release = release,            \
	}

const struct export_format export_qbdt = REWRITE("qbdt"), export_log = REWRITE("log");
