// SPDX-License-Identifier: MIT
#include "record/aiming.h"

#include <stdlib.h>

#include "util/tree.h"
#include "record/callees.h"
#include "record/outside.h"

struct aimed_thread {
	uint64_t id;
	struct outside outside;
	struct tiptoe_chunk last_chunk; /* its header, as it was passed on */
	bool is_recorded;
};

struct aimed_process {
	uint64_t id;
	struct loaded loaded;
	struct callees callees;
	bool has_other_code;
	bool has_begun;
	uint64_t held; /* instructions that the module has counted, and we have yet to pass on */
	struct bytes header_map; /* of the module that the trace is to be named for */
	struct bytes arguments;
	struct omitted threads_left_out; /* which count only if some of the process is recorded */
	void *threads;
	struct aimed_thread *last_thread; /* whose records may be held back */
	uint64_t counted; /* by the module */
};

/* One chunk on its way through. */
struct passage {
	struct aiming *aiming;
	const struct tiptoe_chunk *chunk;
	struct aimed_process *process;
	struct aimed_thread *thread;
	bool holds_back;
};

static void free_thread(void *node)
{
	outside_destroy(&((struct aimed_thread *)node)->outside);
	free(node);
}

static void free_process(void *node)
{
	struct aimed_process *process = node;

	tdestroy(process->threads, free_thread);
	loaded_destroy(&process->loaded);
	callees_destroy(&process->callees);
	free(process->header_map.data);
	free(process->arguments.data);
	free(process);
}

static void pass(struct passage *passage, const struct tiptoe_record *record)
{
	struct bytes *out = &passage->aiming->out;

	if (!passage->process->has_begun)
		return;
	if (passage->holds_back) {
		outside_add(&passage->thread->outside, record, out);
		return;
	}
	bytes_append(out, record, record->size);
	chunk_in(out)->instructions += record->type == TIPTOE_RECORD_INSTRUCTION;
}

static void begin(struct passage *passage)
{
	struct aimed_process *process = passage->process;

	if (process->has_begun)
		return;
	bytes_append(&passage->aiming->out, process->header_map.data, process->header_map.size);
	bytes_append(&passage->aiming->out, process->arguments.data, process->arguments.size);
	process->has_begun = true;
}

static void name_trace_for(struct aimed_process *process, const struct tiptoe_map *map)
{
	process->header_map.size = 0;
	((struct tiptoe_map *)bytes_append(&process->header_map, map, map->record.size))
		->record.flags |= MAP_NAMES_TRACE;
}

static void take_map(struct passage *passage, const struct tiptoe_map *original)
{
	struct aimed_process *process = passage->process;
	struct aiming *aiming = passage->aiming;
	struct tiptoe_map *map =
		memcpy(xcalloc(original->record.size, 1), original, original->record.size);
	const struct image *image = image_cache_keep(aiming->images, aiming->source, map);
	const struct loaded_file *file = NULL;

	if (!(map->record.flags & TIPTOE_MAP_ANNOUNCED))
		pass(passage, &map->record);
	else if (original->file || map->record.flags & TIPTOE_MAP_VDSO)
		file = loaded_add(&process->loaded, map, image, &aiming->options->locations);
	if (file)
		planner_note_file(&aiming->planner, file);
	if (file && map->record.flags & TIPTOE_MAP_PROGRAM)
		name_trace_for(process, map);
	process->has_other_code |= !(map->record.flags & (TIPTOE_MAP_ON_DISK | TIPTOE_MAP_VDSO));
	free(map);
}

static int answer(struct passage *passage, struct tiptoe_answer answer)
{
	struct source *source = passage->aiming->source;

	answer.thread = passage->chunk->thread;
	return source->operations->answer(source, &answer);
}

static int answer_with_plan(struct passage *passage)
{
	struct aimed_process *process = passage->process;
	struct plan plan;
	int result;

	if (planner_plan(&passage->aiming->planner, &process->loaded, process->has_other_code,
			 &plan))
		return -1;
	if (plan.scoped)
		name_trace_for(process, plan.scoped->map);
	callees_forget(&process->callees);
	result = answer(passage, (struct tiptoe_answer){ .zones = (uintptr_t)plan.zones,
							 .points = (uintptr_t)plan.points,
							 .zone_count = plan.zone_count,
							 .point_count = plan.point_count,
							 .flags = plan.flags });
	free(plan.zones);
	passage->aiming->plans++;
	return result;
}

static int answer_about_callee(struct passage *passage, const struct tiptoe_leave *leave)
{
	struct callee callee = callees_identify(
		&passage->process->callees, &passage->process->loaded, leave, passage->chunk->pid);

	return answer(
		passage,
		(struct tiptoe_answer){
			.strings = callee.function ? library_call_strings(callee.function) : 0,
			.only_once = callee.is_unbound });
}

static void take_leave(struct passage *passage, const struct tiptoe_leave *original)
{
	struct tiptoe_leave leave = *original;
	struct callee callee = {};

	if (leave.question.record.flags & TIPTOE_LEAVE_CALL)
		callee = callees_identify(&passage->process->callees, &passage->process->loaded,
					  &leave, 0);
	LEAVE_FUNCTION(&leave) = library_call_index(callee.function);
	LEAVE_CALLEE(&leave) = callee.addr;
	LEAVE_IMPORT(&leave) = (uintptr_t)callee.import;
	pass(passage, &leave.question.record);
}

static void take_region(struct passage *passage, const struct tiptoe_region *region)
{
	if (region->kind == TIPTOE_REGION_UNMAPPED)
		loaded_unmap(&passage->process->loaded, region->addr, region->addr + region->size);
	else
		pass(passage, &region->record);
}

/* Returns the question, if the record is one. It is answered once all before it is passed on. */
static const struct tiptoe_question *take(struct passage *passage,
					  const struct tiptoe_record *record)
{
	const struct tiptoe_question *question = (const void *)record;

	switch (record->type) {
	case TIPTOE_RECORD_MAP:
		take_map(passage, (const void *)record);
		return NULL;
	case TIPTOE_RECORD_LEAVE:
		take_leave(passage, (const void *)record);
		return NULL;
	case TIPTOE_RECORD_REGION:
		take_region(passage, (const void *)record);
		return NULL;
	case TIPTOE_RECORD_QUESTION:
		if (question->kind == TIPTOE_ASK_TO_BEGIN) {
			begin(passage);
			pass(passage, record);
		}
		return question->kind == TIPTOE_ASK_ACCESSES ? NULL : question;
	case TIPTOE_RECORD_ARGUMENTS:
		bytes_append(&passage->process->arguments, record, record->size);
		return NULL;
	case TIPTOE_RECORD_LEFT_OUT:
		omissions_add(passage->aiming->omissions, LEFT_OUT_CHILD,
			      ((const struct tiptoe_left_out *)record)->pid);
		return NULL;
	case TIPTOE_RECORD_HIT:
		passage->thread->is_recorded = true;
		begin(passage);
		break;
	case TIPTOE_RECORD_STRING:
	case TIPTOE_RECORD_CALL:
		begin(passage);
		break;
	default:
		break;
	}
	pass(passage, record);
	return NULL;
}

static int answer_question(struct passage *passage, const struct tiptoe_question *question)
{
	if (question->kind == TIPTOE_ASK_PLAN)
		return answer_with_plan(passage);
	if (question->kind == TIPTOE_ASK_CALLEE)
		return answer_about_callee(passage, (const void *)question);
	return answer(passage, (struct tiptoe_answer){});
}

/* Another thread's records come next, and may read what this one wrote. */
static int flush_thread(struct aiming *aiming, struct aimed_process *process,
			struct aimed_thread *thread)
{
	if (outside_is_empty(&thread->outside))
		return 0;
	chunk_begin(&aiming->out, &thread->last_chunk);
	process->held -= thread->outside.held.size > 0;
	outside_flush(&thread->outside, &aiming->out);
	chunk_in(&aiming->out)->space_instructions = process->counted - process->held;
	return aiming->next.consume(aiming->next.context, chunk_in(&aiming->out));
}

static void end_thread(struct aiming *aiming, struct aimed_process *process,
		       struct aimed_thread *thread, const struct tiptoe_chunk *chunk)
{
	const bool is_last = chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE;

	/* After an exec, the new program has its own chance. */
	if (chunk->end != TIPTOE_THREAD_EXECED && !thread->is_recorded)
		omitted_add(&process->threads_left_out, chunk->tid);
	if (is_last && process->has_begun)
		omissions_add_all(aiming->omissions, LEFT_OUT_THREAD, &process->threads_left_out);
	else if (is_last && chunk->end != TIPTOE_THREAD_EXECED)
		omissions_add(aiming->omissions, LEFT_OUT_PROCESS, chunk->pid);
	process->last_thread = NULL;
	tree_remove(&process->threads, thread);
	free_thread(thread);
	if (is_last) {
		tree_remove(&aiming->processes, process);
		free_process(process);
	}
}

static int add_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct aiming *aiming = context;
	struct aimed_process *process =
		tree_get(&aiming->processes, chunk->space, sizeof(*process));
	struct aimed_thread *thread = tree_get(&process->threads, chunk->thread, sizeof(*thread));
	struct passage passage = { aiming, chunk, process, thread,
				   locations_have_scope(&aiming->options->locations) };
	const struct tiptoe_question *question = NULL;
	uint32_t instructions_left = chunk->instructions;
	bool ends = chunk->end != TIPTOE_THREAD_GOES_ON;
	int result = 0;

	if (process->last_thread && process->last_thread != thread &&
	    flush_thread(aiming, process, process->last_thread))
		return -1;
	process->last_thread = thread;
	process->counted = chunk->space_instructions;
	chunk_begin(&aiming->out, chunk);
	if (!outside_is_empty(&thread->outside))
		chunk_in(&aiming->out)->flags |= thread->last_chunk.flags & TIPTOE_CHUNK_OTHERS_RAN;
	thread->last_chunk = *chunk_in(&aiming->out);
	process->held -= thread->outside.held.size > 0;
	for_each_record(record, chunk) {
		if (record->type != TIPTOE_RECORD_INSTRUCTION)
			question = take(&passage, record) ?: question;
		else if (instructions_left--)
			pass(&passage, record);
		else
			break;
	}
	if (ends)
		(chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE ? outside_end : outside_flush)(
			&thread->outside, &aiming->out);
	process->held += thread->outside.held.size > 0;
	chunk_in(&aiming->out)->space_instructions -= process->held;
	if (process->has_begun && (ends || aiming->out.size > sizeof(*chunk) ||
				   (thread->is_recorded && chunk->flags & TIPTOE_CHUNK_OTHERS_RAN)))
		result = aiming->next.consume(aiming->next.context, chunk_in(&aiming->out));
	if (!result && question && !ends)
		result = answer_question(&passage, question);
	if (ends)
		end_thread(aiming, process, thread, chunk);
	return result;
}

void aiming_init(struct aiming *aiming, const struct record_options *options, struct source *source,
		 struct image_cache *images, struct omissions *omissions)
{
	*aiming = (struct aiming){ .options = options,
				   .source = source,
				   .images = images,
				   .omissions = omissions,
				   .next = source->sink,
				   .planner.locations = &options->locations };
	source->sink = (struct chunk_sink){ add_chunk, aiming };
}

void aiming_destroy(struct aiming *aiming)
{
	tdestroy(aiming->processes, free_process);
	planner_destroy(&aiming->planner);
	free(aiming->out.data);
}
