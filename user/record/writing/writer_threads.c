// SPDX-License-Identifier: MIT
/* What a trace says of its threads: their starts and ends, and the order of their chunks. */
#include <stdlib.h>
#include <sys/wait.h>

#include "record/writing/trace_writer.h"
#include "util/map.h"

#define CHUNK_LINE_INTERVAL_NS 100000000

void trace_writer_forget_strings(struct writer_thread *thread)
{
	for (int i = 0; i < TIPTOE_SYSCALL_ARGS; i++) {
		free(thread->strings[i]);
		thread->strings[i] = NULL;
	}
}

void trace_writer_free_thread(void *node)
{
	trace_writer_forget_strings(node);
	free(((struct writer_thread *)node)->early_reads.data);
	free(((struct writer_thread *)node)->observer_data);
	free(node);
}

static struct writer_thread *get_thread(struct trace_writer *writer,
					const struct tiptoe_chunk *chunk)
{
	struct writer_thread *thread = map_get(&writer->threads, chunk->thread);

	if (thread)
		return thread;
	thread = map_get_or_add(&writer->threads, chunk->thread, sizeof(*thread));
	thread->tid = chunk->tid;
	trace_writer_event(writer, thread,
			   &(struct meta_event){ META_THREAD, .time_ns = OPTIONAL(trace_writer_time(
								      writer, chunk->start_ns)) });
	return thread;
}

static void end_thread(struct trace_writer *writer, struct writer_thread *thread,
		       const struct tiptoe_chunk *chunk)
{
	/* An exec kills the other threads, and one thread let go means that the process went on. */
	if (writer->end == TIPTOE_THREAD_GOES_ON || writer->end == TIPTOE_THREAD_EXITED) {
		writer->end = chunk->end;
		writer->wait_status = chunk->wait_status;
	}
	if (chunk->end == TIPTOE_THREAD_EXITED && WIFSIGNALED(chunk->wait_status) &&
	    thread->last_signal.number == (int)WTERMSIG(chunk->wait_status)) {
		writer->fatal_signal = thread->last_signal;
		writer->fatal_tid = thread->tid;
	}
	trace_writer_event(writer, thread,
			   &(struct meta_event){
				   META_THREAD_END,
				   .time_ns = OPTIONAL(trace_writer_time(writer, chunk->end_ns)) });
	TRACE_OUTPUT(&writer->output, forget_thread, thread->tid);
	trace_writer_free_thread(map_take(&writer->threads, thread->id));
}

/* The first instruction that was not known to be complete when @chunk began. */
static uint64_t concurrent_since(const struct trace_writer *writer,
				 const struct writer_thread *thread,
				 const struct tiptoe_chunk *chunk)
{
	uint64_t since = writer->n;

	for (uint64_t back = 1; back <= writer->chunks; back++) {
		size_t index = (writer->chunks - back) % RECENT_CHUNKS;

		if (back > RECENT_CHUNKS)
			return thread->last_n;
		if (writer->recent[index].sequence < chunk->since)
			break;
		since = writer->recent[index].n;
	}
	return since;
}

static void note_chunk(struct trace_writer *writer, const struct writer_thread *thread,
		       const struct tiptoe_chunk *chunk)
{
	uint64_t since = writer->context->options->parallel ?
				 concurrent_since(writer, thread, chunk) :
				 writer->n;
	size_t index = writer->chunks++ % RECENT_CHUNKS;

	writer->recent[index].sequence = chunk->sequence;
	writer->recent[index].n = writer->n;
	if (since == writer->n && thread->id == writer->last_thread &&
	    chunk->end_ns - writer->last_chunk_line_ns < CHUNK_LINE_INTERVAL_NS)
		return;
	writer->last_thread = thread->id;
	writer->last_chunk_line_ns = chunk->end_ns;
	trace_writer_event(
		writer, thread,
		&(struct meta_event){ META_CHUNK, .since = optional_if(since < writer->n, since),
				      .chunk = { chunk->instructions,
						 trace_writer_time(writer, chunk->start_ns),
						 trace_writer_time(writer, chunk->end_ns) } });
}

static void note_other_threads(struct trace_writer *writer, const struct writer_thread *thread,
			       const struct tiptoe_chunk *chunk)
{
	const bool ran = chunk->flags & TIPTOE_CHUNK_OTHERS_RAN;

	/* Only a chunk with instructions speaks for the time in which the recorded threads ran. */
	if (ran == writer->others_run || (!ran && !chunk->instructions))
		return;
	writer->others_run = ran;
	trace_writer_event(writer, thread,
			   &(struct meta_event){ .type = ran ? META_UNRECORDED_THREADS :
							       META_UNRECORDED_THREADS_END });
	if (ran)
		omissions_add(writer->context->omissions, GAP_UNRECORDED_THREADS, writer->pid);
}

int trace_writer_add_chunk(struct trace_writer *writer, const struct tiptoe_chunk *chunk)
{
	struct writer_thread *thread;

	writer->unflushed = true;
	writer->counted = chunk->space_instructions - writer->dropped;
	writer->end_ns = chunk->end_ns;
	writer->has_unseen_threads = chunk->flags & TIPTOE_CHUNK_LEAVES_UNSEEN_THREADS;
	if (!chunk->thread) {
		writer->wait_status = chunk->wait_status;
		return 0;
	}
	thread = get_thread(writer, chunk);
	/* Nothing is known before a process's first chunk, and nothing follows its last syscall. */
	if (chunk->end == TIPTOE_THREAD_GOES_ON ?
		    chunk->instructions || writer->n :
		    chunk->instructions > (chunk->end == TIPTOE_THREAD_EXITED ||
					   chunk->end == TIPTOE_THREAD_EXECED))
		note_other_threads(writer, thread, chunk);
	if (chunk->instructions)
		note_chunk(writer, thread, chunk);
	if (trace_writer_add_records(writer, thread, chunk))
		return -1;
	thread->paused_n = writer->n;
	if (chunk->end != TIPTOE_THREAD_GOES_ON)
		end_thread(writer, thread, chunk);
	return ferror(writer->meta.stream) ? trace_writer_meta_failed(writer) : 0;
}
