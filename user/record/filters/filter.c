// SPDX-License-Identifier: MIT
#include "record/filters/filter.h"

#include <stdlib.h>

#include "record/filters/callees.h"
#include "record/filters/outside_writes.h"
#include "util/map.h"

struct filtered_thread {
	uint64_t id;
	struct outside_writes outside;
	struct tiptoe_chunk last_chunk; /* its header, as it was passed on */
	bool is_recorded;
};

struct filtered_process {
	uint64_t id;
	struct loaded loaded;
	struct callees callees;
	bool has_other_code;
	bool has_begun;
	uint64_t held; /* instructions that the module has counted, and we have yet to pass on */
	struct bytes header_map; /* of the module that the trace is to be named for */
	struct bytes arguments;
	struct omitted threads_left_out; /* which count only if some of the process is recorded */
	struct map threads;
	struct filtered_thread *last_thread; /* whose records may be held back */
	uint64_t counted; /* by the module */
};

/* One chunk on its way through. */
struct filtering {
	struct filter *filter;
	const struct tiptoe_chunk *chunk;
	struct filtered_process *process;
	struct filtered_thread *thread;
	bool holds_back;
};

static void free_thread(void *node)
{
	outside_destroy(&((struct filtered_thread *)node)->outside);
	free(node);
}

static void free_process(void *node)
{
	struct filtered_process *process = node;

	map_free(&process->threads, free_thread);
	loaded_destroy(&process->loaded);
	callees_destroy(&process->callees);
	free(process->header_map.data);
	free(process->arguments.data);
	free(process);
}

static void pass(struct filtering *filtering, const struct tiptoe_record *record)
{
	struct bytes *out = &filtering->filter->out;

	if (!filtering->process->has_begun)
		return;
	if (filtering->holds_back) {
		outside_add(&filtering->thread->outside, record, out);
		return;
	}
	bytes_append(out, record, record->size);
	chunk_in(out)->instructions += record_instructions(record);
}

static void pass_part(struct filtering *filtering, const struct tiptoe_record *whole,
		      uint32_t count)
{
	struct tiptoe_run *run = xmemdup(whole, whole->size);

	run->kept = count;
	pass(filtering, &run->record);
	free(run);
}

static void begin(struct filtering *filtering)
{
	struct filtered_process *process = filtering->process;

	if (process->has_begun)
		return;
	bytes_append(&filtering->filter->out, process->header_map.data, process->header_map.size);
	bytes_append(&filtering->filter->out, process->arguments.data, process->arguments.size);
	process->has_begun = true;
}

static void name_trace_for(struct filtered_process *process, const struct stage_map *map)
{
	process->header_map.size = 0;
	((struct stage_map *)bytes_append(&process->header_map, map, map->record.size))
		->names_trace = true;
}

static void take_map(struct filtering *filtering, const struct tiptoe_map *original)
{
	struct filtered_process *process = filtering->process;
	struct filter *filter = filtering->filter;
	struct stage_map *map =
		image_cache_read_map(filter->images, filter->source, &original->record, true);
	const struct loaded_file *file = NULL;

	if (!(original->record.flags & TIPTOE_MAP_ANNOUNCED))
		pass(filtering, &map->record);
	else if (original->file || map->is_vdso)
		file = loaded_add(&process->loaded, map, &filter->options->locations);
	if (file)
		filter_builder_note_file(&filter->builder, file);
	if (file && map->is_program)
		name_trace_for(process, map);
	process->has_other_code |= !map->is_on_disk && !map->is_vdso;
	free(map);
}

static int reply(struct filtering *filtering, struct tiptoe_reply reply)
{
	struct source *source = filtering->filter->source;

	reply.thread = filtering->chunk->thread;
	return source->operations->reply(source, &reply);
}

static int reply_with_table(struct filtering *filtering)
{
	struct filtered_process *process = filtering->process;
	struct filter_table table;
	int result;

	if (filter_builder_build(&filtering->filter->builder, &process->loaded,
				 process->has_other_code, &table))
		return -1;
	if (table.scoped)
		name_trace_for(process, table.scoped->map);
	callees_forget(&process->callees);
	result = reply(filtering, (struct tiptoe_reply){ .zones = (uintptr_t)table.zones,
							 .points = (uintptr_t)table.points,
							 .zone_count = table.zone_count,
							 .point_count = table.point_count,
							 .flags = table.flags });
	free(table.zones);
	filtering->filter->tables++;
	return result;
}

static int reply_about_callee(struct filtering *filtering, const struct tiptoe_leave *leave)
{
	struct callee callee =
		callees_identify(&filtering->process->callees, &filtering->process->loaded, leave,
				 filtering->chunk->pid);

	return reply(filtering,
		     (struct tiptoe_reply){
			     .strings = callee.function ? library_call_strings(callee.function) : 0,
			     .only_once = callee.is_unbound });
}

static void take_leave(struct filtering *filtering, const struct tiptoe_leave *original)
{
	struct stage_leave leave = { { STAGE_RECORD_LEAVE, 0, sizeof(leave) },
				     original->site,
				     original->target,
				     original->return_addr,
				     .sp = original->sp };

	memcpy(leave.args, original->args, sizeof(leave.args));
	if (original->upcall.record.flags & TIPTOE_LEAVE_CALL)
		leave.callee = callees_identify(&filtering->process->callees,
						&filtering->process->loaded, original, 0);
	pass(filtering, &leave.record);
}

static void take_region(struct filtering *filtering, const struct tiptoe_region *region)
{
	if (region->kind == TIPTOE_REGION_UNMAPPED)
		loaded_unmap(&filtering->process->loaded, region->addr,
			     region->addr + region->size);
	else
		pass(filtering, &region->record);
}

/* Returns the upcall, if the record is one. The reply is sent once all before it is passed on. */
static const struct tiptoe_upcall *take(struct filtering *filtering,
					const struct tiptoe_record *record)
{
	const struct tiptoe_upcall *upcall = (const void *)record;

	switch (record->type) {
	case TIPTOE_RECORD_MAP:
		take_map(filtering, (const void *)record);
		return NULL;
	case TIPTOE_RECORD_LEAVE:
		take_leave(filtering, (const void *)record);
		return NULL;
	case TIPTOE_RECORD_REGION:
		take_region(filtering, (const void *)record);
		return NULL;
	case TIPTOE_RECORD_UPCALL:
		if (upcall->kind == TIPTOE_UPCALL_BEGIN) {
			begin(filtering);
			pass(filtering, record);
		}
		return upcall->kind == TIPTOE_UPCALL_DECODE ? NULL : upcall;
	case TIPTOE_RECORD_ARGUMENTS:
		bytes_append(&filtering->process->arguments, record, record->size);
		return NULL;
	case TIPTOE_RECORD_LEFT_OUT:
		omissions_add(filtering->filter->omissions, LEFT_OUT_CHILD,
			      ((const struct tiptoe_left_out *)record)->pid);
		return NULL;
	case TIPTOE_RECORD_HIT:
		filtering->thread->is_recorded = true;
		begin(filtering);
		break;
	case TIPTOE_RECORD_STRING:
	case TIPTOE_RECORD_SYSCALL:
		begin(filtering);
		break;
	default:
		break;
	}
	pass(filtering, record);
	return NULL;
}

static int reply_to_upcall(struct filtering *filtering, const struct tiptoe_upcall *upcall)
{
	if (upcall->kind == TIPTOE_UPCALL_FILTER)
		return reply_with_table(filtering);
	if (upcall->kind == TIPTOE_UPCALL_CALLEE)
		return reply_about_callee(filtering, (const void *)upcall);
	return reply(filtering, (struct tiptoe_reply){});
}

/* Another thread's records come next, and may read what this one wrote. */
static int flush_thread(struct filter *filter, struct filtered_process *process,
			struct filtered_thread *thread)
{
	if (outside_is_empty(&thread->outside))
		return 0;
	chunk_begin(&filter->out, &thread->last_chunk);
	process->held -= outside_instructions(&thread->outside);
	outside_flush(&thread->outside, &filter->out);
	chunk_in(&filter->out)->space_instructions = process->counted - process->held;
	return filter->next.consume(filter->next.context, chunk_in(&filter->out));
}

static void end_thread(struct filter *filter, struct filtered_process *process,
		       struct filtered_thread *thread, const struct tiptoe_chunk *chunk)
{
	const bool is_last = chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE;

	/* After an exec, the new program has its own chance. */
	if (chunk->end != TIPTOE_THREAD_EXECED && !thread->is_recorded)
		omitted_add(&process->threads_left_out, chunk->tid);
	if (is_last && process->has_begun)
		omissions_add_all(filter->omissions, LEFT_OUT_THREAD, &process->threads_left_out);
	else if (is_last && chunk->end != TIPTOE_THREAD_EXECED)
		omissions_add(filter->omissions, LEFT_OUT_PROCESS, chunk->pid);
	process->last_thread = NULL;
	free_thread(map_take(&process->threads, thread->id));
	if (is_last)
		free_process(map_take(&filter->processes, process->id));
}

static int add_chunk(void *context, const struct tiptoe_chunk *chunk)
{
	struct filter *filter = context;
	struct filtered_process *process =
		map_get_or_add(&filter->processes, chunk->space, sizeof(*process));
	struct filtered_thread *thread =
		map_get_or_add(&process->threads, chunk->thread, sizeof(*thread));
	struct filtering filtering = { filter, chunk, process, thread,
				       locations_have_scope(&filter->options->locations) };
	const struct tiptoe_upcall *upcall = NULL;
	uint32_t instructions_left = chunk->instructions;
	bool ends = chunk->end != TIPTOE_THREAD_GOES_ON;
	int result = 0;

	if (process->last_thread && process->last_thread != thread &&
	    flush_thread(filter, process, process->last_thread))
		return -1;
	process->last_thread = thread;
	process->counted = chunk->space_instructions;
	chunk_begin(&filter->out, chunk);
	if (!outside_is_empty(&thread->outside))
		chunk_in(&filter->out)->flags |= thread->last_chunk.flags & TIPTOE_CHUNK_OTHERS_RAN;
	thread->last_chunk = *chunk_in(&filter->out);
	process->held -= outside_instructions(&thread->outside);
	for_each_record(record, chunk) {
		const uint32_t count = record_instructions(record);

		if (count > instructions_left) {
			if (instructions_left)
				pass_part(&filtering, record, instructions_left);
			break;
		}
		if (count)
			pass(&filtering, record);
		else
			upcall = take(&filtering, record) ?: upcall;
		instructions_left -= count;
	}
	if (ends)
		(chunk->flags & TIPTOE_CHUNK_LAST_OF_SPACE ? outside_end : outside_flush)(
			&thread->outside, &filter->out);
	process->held += outside_instructions(&thread->outside);
	chunk_in(&filter->out)->space_instructions -= process->held;
	if (process->has_begun && (ends || filter->out.size > sizeof(*chunk) ||
				   (thread->is_recorded && chunk->flags & TIPTOE_CHUNK_OTHERS_RAN)))
		result = filter->next.consume(filter->next.context, chunk_in(&filter->out));
	if (!result && upcall && !ends)
		result = reply_to_upcall(&filtering, upcall);
	if (ends)
		end_thread(filter, process, thread, chunk);
	return result;
}

void filter_init(struct filter *filter, const struct record_options *options, struct source *source,
		 struct image_cache *images, struct omissions *omissions)
{
	*filter = (struct filter){ .options = options,
				   .source = source,
				   .images = images,
				   .omissions = omissions,
				   .next = source->sink,
				   .builder.locations = &options->locations };
	source->sink = (struct chunk_sink){ add_chunk, filter };
}

void filter_destroy(struct filter *filter)
{
	map_free(&filter->processes, free_process);
	filter_builder_destroy(&filter->builder);
	free(filter->out.data);
}
