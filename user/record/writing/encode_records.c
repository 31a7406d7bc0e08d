// SPDX-License-Identifier: MIT
/* Turns the kernel's records into QBDT and .meta lines. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "isa/common/isa_miss.h"
#include "record/syscalls/output_buffers.h"
#include "record/writing/layout_lines.h"
#include "record/writing/trace_writer.h"
#include "util/alloc.h"

static const struct {
	enum tiptoe_cause from;
	enum meta_resume_cause to;
} resume_causes[] = {
	{ TIPTOE_CAUSE_SIGNAL, RESUME_SIGNAL },
	{ TIPTOE_CAUSE_SIGRETURN, RESUME_SIGRETURN },
	{ TIPTOE_CAUSE_RESTART, RESUME_RESTART },
	{ TIPTOE_CAUSE_RSEQ, RESUME_RSEQ },
	{ TIPTOE_CAUSE_DEBUGGER, RESUME_DEBUGGER },
	{ TIPTOE_CAUSE_DEBUGGER_STEPS, RESUME_DEBUGGER_STEPS },
	{ TIPTOE_CAUSE_TRIGGER, RESUME_TRIGGER },
	{ TIPTOE_CAUSE_UNSTEPPED, RESUME_UNSTEPPED },
	{ TIPTOE_CAUSE_VSYSCALL, RESUME_VSYSCALL },
};

static const struct {
	enum meta_type type;
	enum meta_cause cause;
} region_lines[] = {
	[TIPTOE_REGION_SIGNAL_FRAME] = { META_CLOBBER, META_CAUSE_SIGNAL_FRAME },
	[TIPTOE_REGION_REMAPPED] = { META_CLOBBER, META_CAUSE_MAPPING },
	[TIPTOE_REGION_DISCARDED] = { META_CLOBBER, META_CAUSE_DISCARDED },
	[TIPTOE_REGION_SHARED] = { META_VOLATILE, META_CAUSE_SHARED },
	[TIPTOE_REGION_KERNEL] = { META_VOLATILE, META_CAUSE_KERNEL },
	[TIPTOE_REGION_FREED] = { META_VOLATILE, META_CAUSE_FREED },
	[TIPTOE_REGION_FILE] = { META_VOLATILE, META_CAUSE_FILE },
	[TIPTOE_REGION_SYSCALL] = { META_CLOBBER, META_CAUSE_SYSCALL },
	[TIPTOE_REGION_UNRECORDED] = { META_CLOBBER, META_CAUSE_UNRECORDED },
};

/* Strings stay with the thread, as a syscall that is restarted does not send them again. */
static void keep_string(struct writer_thread *thread, const struct tiptoe_string *string)
{
	if (string->arg >= TIPTOE_SYSCALL_ARGS)
		return;
	free(thread->strings[string->arg]);
	thread->strings[string->arg] = memcpy(xcalloc(sizeof(*string) + string->length + 1, 1),
					      string, sizeof(*string) + string->length);
}

static void list_strings(const struct trace_writer *writer, const struct writer_thread *thread,
			 struct meta_event *line)
{
	const struct tiptoe_syscall *call = &thread->syscall;
	unsigned int wanted = arch_syscall_strings(writer->context->arch, call->nr);
	unsigned int descriptors = arch_syscall_descriptors(writer->context->arch, call->nr);

	for (int arg = 0; arg < TIPTOE_SYSCALL_ARGS; arg++) {
		const struct tiptoe_string *string = thread->strings[arg];
		const bool is_path =
			string && string->record.flags & TIPTOE_STRING_NAMES_DESCRIPTOR;
		struct meta_strings *strings = is_path ? &line->paths : &line->strings;

		if (string && (is_path ? descriptors : wanted) & 1U << arg &&
		    string->addr == call->args[arg])
			strings->list[strings->count++] = (struct meta_string){
				arg, string->text, string->record.flags & TIPTOE_STRING_TRUNCATED
			};
	}
}

/* For what the thread's last syscall did to memory, if other threads have run since it began. */
static struct optional syscall_since(const struct trace_writer *writer,
				     const struct writer_thread *thread)
{
	const bool is_over = thread->has_run && thread->last_n > thread->last_syscall.n;
	const bool has_instruction = thread->has_run && thread->last_n == thread->last_syscall.n;

	return optional_if(thread->last_syscall.since && !is_over &&
				   writer->context->source->has_instructions &&
				   thread->last_syscall.since - 1 + has_instruction < writer->n,
			   thread->last_syscall.since - 1);
}

/* Writes the line for the thread's pending syscall, and returns its SVC record. */
static __attribute__((noinline)) struct qbdt_svc
take_syscall(struct trace_writer *writer, struct writer_thread *thread, bool wrote)
{
	struct tiptoe_syscall *call = &thread->syscall;
	bool returned = call->record.flags & TIPTOE_SYSCALL_RETURNED;
	bool undescribed = writer->context->source->has_instructions && !syscall_is_described(call);
	struct qbdt_svc svc = { .number = (uint32_t)call->nr };
	struct meta_event line = {
		META_SYSCALL,
		.time_ns = OPTIONAL(trace_writer_time(writer, call->enter_ns)),
		.index = writer->syscalls++,
		.nr = OPTIONAL(svc.number),
		.result = optional_if(returned, call->result),
		.duration_ns = optional_if(returned, call->exit_ns - call->enter_ns),
		.offset = optional_if(call->record.flags & TIPTOE_SYSCALL_HAS_OFFSET, call->offset),
		.is_undescribed = undescribed,
		.is_refused = call->record.flags & TIPTOE_SYSCALL_REFUSED,
		.is_alone = call->record.flags & TIPTOE_SYSCALL_ALONE,
	};

	memcpy(svc.args, call->args, sizeof(svc.args));
	thread->last_syscall.n = writer->n;
	thread->last_syscall.since =
		1 + MAX(thread->paused_n, thread->has_run ? thread->last_n + 1 : 0);
	if (undescribed)
		omissions_add(writer->context->omissions, GAP_UNDESCRIBED, svc.number);
	if (wrote || undescribed)
		line.since = syscall_since(writer, thread);
	list_strings(writer, thread, &line);
	trace_writer_event(writer, thread, &line);
	if (!(call->record.flags & TIPTOE_SYSCALL_RESTARTS))
		trace_writer_forget_strings(thread);
	call->record.size = 0;
	return svc;
}

static void add_read(struct trace_writer *writer, const struct writer_thread *thread,
		     const struct tiptoe_memory *memory)
{
	const struct meta_event line = {
		META_READ, .n = writer->n, .tid = thread->tid,
		.write = { memory->addr, .by = optional_if(thread->has_run, thread->last_n) }
	};

	meta_write_memory(&writer->meta, &line, memory->bytes, memory->size);
}

static __attribute__((noinline)) void add_early_reads(struct trace_writer *writer,
						      struct writer_thread *thread, bool are_wanted)
{
	const struct tiptoe_memory *memory;

	for (size_t at = 0; are_wanted && at < thread->early_reads.size;
	     at += memory->record.size) {
		memory = (const void *)(thread->early_reads.data + at);
		add_read(writer, thread, memory);
	}
	thread->early_reads.size = 0;
}

/* A signal's handler may make other calls first. */
static bool runs_program(uint64_t nr)
{
	return nr == SYS_execve || nr == SYS_execveat;
}

static int add_syscall(struct trace_writer *writer, struct writer_thread *thread,
		       const struct tiptoe_syscall *call)
{
	struct qbdt_record record = { .kind = QBDT_SVC, .pc = call->pc };

	thread->syscall = *call;
	if (call->nr == SYS_munmap && call->record.flags & TIPTOE_SYSCALL_RETURNED && !call->result)
		modules_unmap(&writer->modules, call->args[0], call->args[1]);
	if (writer->context->source->has_instructions &&
	    !(call->record.flags & TIPTOE_SYSCALL_ALONE))
		return 0;
	record.svc = take_syscall(writer, thread, false);
	add_early_reads(writer, thread, runs_program(record.svc.number));
	return trace_writer_append(writer, thread, &record);
}

/* An entry of the file has 16 bits for its size. The last piece takes what is left. */
static __attribute__((noinline)) size_t split_long_stage(struct qbdt_access *accesses, size_t count)
{
	const struct qbdt_access whole[] = { accesses[0], accesses[count - 1] };
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		struct qbdt_access rest = whole[i];

		for (; rest.size > UINT16_MAX && used + 1 < (i + 1) * (TIPTOE_MAX_PIECES / count);
		     rest.addr += UINT16_MAX, rest.size -= UINT16_MAX) {
			accesses[used] = rest;
			accesses[used++].size = UINT16_MAX;
		}
		accesses[used++] = rest;
	}
	return used;
}

static size_t read_accesses(const void *from, const void *end, struct qbdt_access *accesses)
{
	size_t count = 0;

	while (from < end && count < TIPTOE_MAX_PIECES) {
		const struct tiptoe_access *access = from;
		bool has_value = !(access->flags & TIPTOE_ACCESS_NO_VALUE);

		accesses[count].addr = access->addr;
		accesses[count].size = access->size;
		accesses[count].value = has_value ? access->value : NULL;
		accesses[count++].direction =
			access->flags & TIPTOE_ACCESS_WRITE ? QBDT_WRITE : QBDT_READ;
		from = access_after(access);
	}
	/* Only a stage of cpy or set is so long. */
	if (count && count <= 2 && accesses[0].size > UINT16_MAX && !accesses[count - 1].value)
		return split_long_stage(accesses, count);
	return count;
}

/* Masks have few bits, so this beats a population count. */
static const __u64 *skip_values(const __u64 *values, uint32_t mask, size_t words_each)
{
	for (; mask; mask &= mask - 1)
		values += words_each;
	return values;
}

static enum qbdt_hint branch_hint(struct writer_context *context, const uint32_t *code)
{
	struct known_hint *known =
		&context->known_hints[*code * 0x9e3779b1U >> (32 - KNOWN_HINT_BITS)];

	if (known->code != *code)
		*known = (struct known_hint){ *code,
					      context->arch->branch_hint(code, sizeof(*code)) };
	return known->hint;
}

static __attribute__((noinline)) void show_instruction(struct trace_writer *writer,
						       struct writer_thread *thread,
						       const struct qbdt_inst *inst)
{
	struct record_observer *observer = trace_writer_observer(writer);

	if (observer)
		observer->see_record(
			observer, writer, thread,
			&(struct qbdt_record){ .kind = QBDT_INST, .pc = inst->pc, .inst = *inst });
}

static __attribute__((noinline)) void note_undecoded(struct trace_writer *writer,
						     const struct writer_thread *thread)
{
	trace_writer_event(writer, thread, &(struct meta_event){ .type = META_UNDECODED });
	omissions_add(writer->context->omissions, GAP_UNDECODED, thread->tid);
}

static inline __attribute__((always_inline)) int
add_instruction(struct trace_writer *writer, struct writer_thread *thread,
		const struct tiptoe_instruction *from, const bool has_long_code)
{
	const __u64 *vectors = skip_values(from->values, from->changed_gprs, 1);
	const __u64 *rest = skip_values(vectors, from->changed_vectors, 2);
	struct qbdt_access accesses[TIPTOE_MAX_PIECES];
	struct qbdt_svc svc;
	struct qbdt_inst inst = {
		.pc = from->pc,
		.code = &from->code,
		.code_size = sizeof(from->code),
		.nzcv = from->record.flags & TIPTOE_INSTRUCTION_NZCV,
		.hint = QBDT_HINT_NONE,
		.reg_mask = from->changed_gprs,
		.regs = (const uint64_t *)from->values,
		.vector_mask = from->changed_vectors,
		.vectors = (const struct qbdt_vector *)vectors,
		.svc = NULL, /* with every member named, nothing needs clearing */
		.accesses = accesses,
		.access_count =
			read_accesses(rest, (const char *)from + from->record.size, accesses),
	};
	int result;

	if (has_long_code) {
		inst.code = vectors - 1 - (from->code > sizeof(*vectors));
		inst.code_size = from->code;
		inst.reg_mask &= (1U << TIPTOE_CODE_SLOT) - 1;
		inst.hint = writer->context->arch->branch_hint(inst.code, inst.code_size);
	} else {
		inst.hint = branch_hint(writer->context, &from->code);
	}
	if (thread->syscall.record.size) {
		svc = take_syscall(writer, thread, inst.access_count);
		inst.svc = &svc;
	}
	if (from->record.flags & TIPTOE_INSTRUCTION_UNDECODED)
		note_undecoded(writer, thread);
	if (modules_want_code(&writer->modules, from->pc))
		modules_check_code(&writer->modules, from->pc, inst.code, inst.code_size);
	if (writer->context->observer)
		show_instruction(writer, thread, &inst);
	result = TRACE_OUTPUT(&writer->output, append, &inst);
	if (result < 0)
		return -1;
	if (result == QBDT_NEW_CODE)
		modules_note_code(&writer->modules, from->pc);
	writer->interpreted += !!(from->record.flags & TIPTOE_INSTRUCTION_INTERPRETED);
	thread->has_run = true;
	thread->last_n = writer->n++;
	if (inst.svc)
		add_early_reads(writer, thread, runs_program(svc.number));
	return 0;
}

/* Code that has not missed the module's cache has been here before. */
static int add_run(struct trace_writer *writer, struct writer_thread *thread,
		   const struct tiptoe_run *run, uint32_t kept)
{
	const void *end = (const char *)run->values + run->misses_size;
	const uint64_t first = writer->n;

	for (const struct isa_miss *miss = (const void *)run->values; (const void *)miss < end;
	     miss = isa_miss_after(miss)) {
		const struct isa_long_code *long_code = isa_miss_long_code(miss);
		const void *code = long_code ? (const void *)long_code->bytes : &miss->at;
		const size_t size = long_code ? long_code->size : sizeof(miss->at);
		const uint64_t pc = miss->value[0];
		int result;

		if (!isa_miss_is_code(miss) || miss->index > kept ||
		    (miss->index == kept && kept < run->count))
			continue;
		writer->n = first + miss->index;
		if (modules_want_code(&writer->modules, pc))
			modules_check_code(&writer->modules, pc, code, size);
		result = log_writer_note_code(writer->output.log, pc, code, size);
		if (result < 0)
			return -1;
		if (result == QBDT_NEW_CODE)
			modules_note_code(&writer->modules, pc);
	}
	writer->n = first + kept;
	writer->interpreted += kept;
	thread->has_run = true;
	thread->last_n = writer->n - 1;
	return log_writer_append_run(writer->output.log, run, kept);
}

static int add_state(struct trace_writer *writer, struct writer_thread *thread,
		     const struct tiptoe_state *from)
{
	struct qbdt_state state = {};
	uint32_t unexplained = from->causes & ~(TIPTOE_CAUSE_START | TIPTOE_CAUSE_SCOPE);

	if (from->causes & TIPTOE_CAUSE_SCOPE && trace_writer_enter_scope(writer, thread, from))
		return -1;
	if (from->causes & TIPTOE_CAUSE_TRIGGER)
		thread->open_call_count = thread->is_outside = false;
	if (from->causes & TIPTOE_CAUSE_UNSTEPPED)
		omissions_add(writer->context->omissions, GAP_UNSTEPPED, thread->tid);
	if (from->causes & (TIPTOE_CAUSE_DEBUGGER | TIPTOE_CAUSE_DEBUGGER_STEPS))
		omissions_add(writer->context->omissions, GAP_DEBUGGER, thread->tid);
	/* Without a cause it is only an anchor, which verify checks against the replayed registers. */
	if (unexplained && (thread->has_run || unexplained != TIPTOE_CAUSE_TRIGGER)) {
		struct meta_event line = { META_RESUME, .resume.pc = from->pc };

		for (size_t i = 0; i < ARRAY_SIZE(resume_causes); i++)
			if (unexplained & resume_causes[i].from)
				line.resume.causes |= resume_causes[i].to;
		trace_writer_event(writer, thread, &line);
	}
	record_apply(&from->record, &state);
	return TRACE_OUTPUT(&writer->output, set_state, &state);
}

static void add_signal(struct trace_writer *writer, struct writer_thread *thread,
		       const struct tiptoe_signal *signal)
{
	bool handled = signal->record.flags & TIPTOE_SIGNAL_HANDLED;

	thread->last_signal = handled ? (struct tiptoe_signal){} : *signal;
	trace_writer_event(
		writer, thread,
		&(struct meta_event){
			META_SIGNAL,
			.signal = { signal->number, signal->code, signal->pc,
				    optional_if(signal->record.flags & TIPTOE_SIGNAL_FAULT,
						signal->addr),
				    handled } });
}

static void add_write(struct trace_writer *writer, struct writer_thread *thread, uint64_t addr,
		      const void *bytes, size_t size, struct optional since)
{
	struct meta_event line = { META_WRITE, .n = writer->n, .tid = thread->tid, .since = since,
				   .write = { addr, .by = optional_if(thread->has_run,
								      thread->last_n) } };
	struct record_observer *observer = trace_writer_observer(writer);

	if (observer)
		observer->see_write(observer, writer, thread, addr, bytes, size);
	meta_write_memory(&writer->meta, &line, bytes, size);
}

static void add_name(struct trace_writer *writer, const struct writer_thread *thread,
		     const struct tiptoe_name *name)
{
	char text[sizeof(name->text) + 1] = "";

	memcpy(text, name->text, sizeof(name->text));
	trace_writer_event(writer, thread,
			   &(struct meta_event){ META_THREAD_NAME, .thread_name = text });
}

static void add_hit(struct trace_writer *writer, const struct writer_thread *thread,
		    const struct tiptoe_hit *hit)
{
	if (hit->number)
		trace_writer_event(
			writer, thread,
			&(struct meta_event){ META_HIT, .hit = { hit->number, hit->pc, hit->sp } });
}

static int add_snapshot(struct trace_writer *writer, const struct tiptoe_upcall *upcall)
{
	if (upcall->kind != TIPTOE_UPCALL_BEGIN || writer->has_snapshot || writer->n)
		return 0;
	writer->has_snapshot = true;
	return trace_writer_add_snapshot(writer);
}

/* Returns false if the trace knows already. */
static bool update_volatiles(struct trace_writer *writer, const struct tiptoe_region *region)
{
	const uint64_t end = range_end(region->addr, region->size);
	struct range known;

	if (region->kind == TIPTOE_REGION_REMAPPED)
		ranges_set(&writer->volatiles, region->addr, end, NULL);
	if (region->kind != TIPTOE_REGION_SHARED && region->kind != TIPTOE_REGION_KERNEL)
		return true;
	known = ranges_first_in(&writer->volatiles, region->addr, end);
	if (known.value && known.start == region->addr && known.end == end)
		return false;
	ranges_set(&writer->volatiles, region->addr, end, writer);
	if (region->size >= TIPTOE_ALL_MEMORY)
		omissions_add(writer->context->omissions, GAP_ALL_VOLATILE, writer->pid);
	return true;
}

static void add_region(struct trace_writer *writer, const struct writer_thread *thread,
		       const struct tiptoe_region *region)
{
	/* Before the first instruction nothing is known, but for a snapshot, which is newer. */
	if (region->kind >= ARRAY_SIZE(region_lines) ||
	    (!writer->n && region->kind == TIPTOE_REGION_UNRECORDED) ||
	    !update_volatiles(writer, region))
		return;
	/* That of a new hit comes after whatever other threads did. */
	trace_writer_event(writer, thread,
			   &(struct meta_event){ region_lines[region->kind].type,
						 region_lines[region->kind].cause,
						 .since = region->size < TIPTOE_ALL_MEMORY ?
								  syscall_since(writer, thread) :
								  (struct optional){},
						 .region = { region->addr, region->size } });
}

static int add_map(struct trace_writer *writer, const struct tiptoe_record *record)
{
	struct stage_map *map;
	int result = 0;

	if (writer->first_map_taken) {
		writer->first_map_taken = false;
		return 0;
	}
	map = image_cache_read_map(writer->context->images, writer->context->source, record, false);
	modules_add_map(&writer->modules, map);
	if (writer->loader_base_end && writer->modules.has_program)
		result = trace_writer_name_for_program(writer, map);
	free(map);
	return result;
}

static __attribute__((noinline)) int
add_other_record(struct trace_writer *writer, struct writer_thread *thread, const void *record)
{
	const struct tiptoe_thread_pointer *pointer = record;
	const struct tiptoe_memory *memory = record;
	const struct stage_write *write = record;

	switch (((const struct tiptoe_record *)record)->type) {
	case TIPTOE_RECORD_NAME:
		add_name(writer, thread, record);
		break;
	case TIPTOE_RECORD_THREAD_POINTER:
		trace_writer_event(writer, thread,
				   &(struct meta_event){ META_THREAD_POINTER,
							 .thread_pointer = pointer->value });
		break;
	case TIPTOE_RECORD_MAPPING:
		layout_lines_add_mapping(&writer->meta, &writer->layout, record, writer->n);
		break;
	case TIPTOE_RECORD_PROCESS:
		layout_lines_add_process(&writer->meta, record);
		break;
	case TIPTOE_RECORD_LEFT_OUT:
		omissions_add(writer->context->omissions, LEFT_OUT_CHILD,
			      ((const struct tiptoe_left_out *)record)->pid);
		break;
	case TIPTOE_RECORD_STATE:
		return add_state(writer, thread, record);
	case TIPTOE_RECORD_SYSCALL:
		return add_syscall(writer, thread, record);
	case STAGE_RECORD_LEAVE:
		return trace_writer_leave_scope(writer, thread, record);
	case TIPTOE_RECORD_UPCALL:
		return add_snapshot(writer, record);
	case TIPTOE_RECORD_HIT:
		add_hit(writer, thread, record);
		break;
	case TIPTOE_RECORD_MAP:
	case STAGE_RECORD_MAP:
		return add_map(writer, record);
	case TIPTOE_RECORD_STRING:
		keep_string(thread, record);
		break;
	case TIPTOE_RECORD_MEMORY:
		if (memory->record.flags & TIPTOE_MEMORY_IS_EARLY)
			bytes_append(&thread->early_reads, memory, memory->record.size);
		else if (memory->record.flags & TIPTOE_MEMORY_IS_READ)
			add_read(writer, thread, memory);
		else
			add_write(writer, thread, memory->addr, memory->bytes, memory->size,
				  syscall_since(writer, thread));
		break;
	case STAGE_RECORD_WRITE:
		add_write(writer, thread, write->addr, write->bytes, write->size,
			  (struct optional){});
		break;
	case TIPTOE_RECORD_SIGNAL:
		add_signal(writer, thread, record);
		break;
	case TIPTOE_RECORD_REGION:
		add_region(writer, thread, record);
		break;
	default:
		break;
	}
	return 0;
}

static __attribute__((noinline)) int anchor_if_asked(struct trace_writer *writer,
						     struct writer_thread *thread,
						     const struct tiptoe_chunk *chunk)
{
	const struct qbdt_state *state = TRACE_OUTPUT(&writer->output, state);
	struct record_observer *observer = writer->context->observer;
	uint64_t since_ns = thread->last_chunk_ns;

	thread->last_chunk_ns = chunk->start_ns;
	if (!state || !observer->wants_anchor(observer, since_ns, chunk->start_ns))
		return 0;
	return TRACE_OUTPUT(&writer->output, set_state, state);
}

static inline __attribute__((always_inline)) int add_records(struct trace_writer *writer,
							     struct writer_thread *thread,
							     const struct tiptoe_chunk *chunk,
							     const bool has_long_code)
{
	const char *at = (const char *)(chunk + 1), *end = (const char *)chunk + chunk->size;
	uint64_t last_n = writer->n + chunk->instructions;
	int failed = TRACE_OUTPUT(&writer->output, switch_thread, thread->tid);

	if (!failed && writer->context->observer)
		failed = anchor_if_asked(writer, thread, chunk);
	while (at < end && !failed) {
		const struct tiptoe_record *record = (const struct tiptoe_record *)at;
		const uint32_t count = record_instructions(record);
		const uint64_t left = last_n - writer->n;

		if (!count)
			failed = add_other_record(writer, thread, record);
		else if (left && record->type == TIPTOE_RECORD_RUN)
			failed = add_run(writer, thread, (const void *)record, MIN(count, left));
		else if (left)
			failed = add_instruction(writer, thread, (const void *)record,
						 has_long_code);
		if (count > left)
			break;
		at += record->size;
	}
	return failed ? trace_writer_failed(writer) : 0;
}

static __attribute__((noinline)) int add_records_of_long_code(struct trace_writer *writer,
							      struct writer_thread *thread,
							      const struct tiptoe_chunk *chunk)
{
	return add_records(writer, thread, chunk, true);
}

/* Under emulation, a branch to another page costs as much as a call. */
__attribute__((aligned(4096), noinline)) int
trace_writer_add_records(struct trace_writer *writer, struct writer_thread *thread,
			 const struct tiptoe_chunk *chunk)
{
	if (writer->context->arch->inst_alignment != sizeof(uint32_t))
		return add_records_of_long_code(writer, thread, chunk);
	return add_records(writer, thread, chunk, false);
}
