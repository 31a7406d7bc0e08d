// SPDX-License-Identifier: MIT
/* Turns the kernel's records into QBDT and .meta lines. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "util/alloc.h"
#include "util/json.h"
#include "record/call_outputs.h"
#include "record/snapshot.h"
#include "record/transfers.h"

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
	[TIPTOE_REGION_CALL] = { META_CLOBBER, META_CAUSE_SYSCALL },
	[TIPTOE_REGION_UNRECORDED] = { META_CLOBBER, META_CAUSE_UNRECORDED },
};

/* Strings stay with the thread, as a call that is restarted does not send them again. */
static void keep_string(struct space_thread *thread, const struct tiptoe_string *string)
{
	if (string->arg >= TIPTOE_CALL_ARGS)
		return;
	free(thread->strings[string->arg]);
	thread->strings[string->arg] = memcpy(xcalloc(sizeof(*string) + string->length + 1, 1),
					      string, sizeof(*string) + string->length);
}

static void list_strings(const struct space *space, const struct space_thread *thread,
			 struct meta_strings *strings)
{
	const struct tiptoe_call *call = &thread->call;
	unsigned int wanted = arch_syscall_strings(space->context->arch, call->nr);

	for (int arg = 0; arg < TIPTOE_CALL_ARGS; arg++) {
		const struct tiptoe_string *string = thread->strings[arg];

		if (string && wanted & 1U << arg && string->addr == call->args[arg])
			strings->list[strings->count++] = (struct meta_string){
				arg, string->text, string->record.flags & TIPTOE_STRING_TRUNCATED
			};
	}
}

/* For what the thread's last call did to memory, if other threads have run since it began. */
static struct optional call_since(const struct space *space, const struct space_thread *thread)
{
	const bool is_over = thread->has_run && thread->last_n > thread->last_call.n;
	const bool has_instruction = thread->has_run && thread->last_n == thread->last_call.n;

	return optional_if(thread->last_call.since && !is_over &&
				   space->context->source->has_instructions &&
				   thread->last_call.since - 1 + has_instruction < space->n,
			   thread->last_call.since - 1);
}

/* Writes the line for the thread's pending call, and returns its SVC record. */
static __attribute__((noinline)) struct qbdt_svc take_call(struct space *space,
							   struct space_thread *thread, bool wrote)
{
	struct tiptoe_call *call = &thread->call;
	bool returned = call->record.flags & TIPTOE_CALL_RETURNED;
	bool undescribed = space->context->source->has_instructions && !call_is_described(call);
	struct qbdt_svc svc = { .number = (uint32_t)call->nr };
	struct meta_event line = {
		META_SYSCALL,
		.time_ns = OPTIONAL(space_time(space, call->enter_ns)),
		.index = space->calls++,
		.nr = OPTIONAL(svc.number),
		.result = optional_if(returned, call->result),
		.duration_ns = optional_if(returned, call->exit_ns - call->enter_ns),
		.offset = optional_if(call->record.flags & TIPTOE_CALL_HAS_OFFSET, call->offset),
		.is_undescribed = undescribed,
		.is_refused = call->record.flags & TIPTOE_CALL_REFUSED,
		.is_alone = call->record.flags & TIPTOE_CALL_ALONE,
	};

	memcpy(svc.args, call->args, sizeof(svc.args));
	thread->last_call.n = space->n;
	thread->last_call.since =
		1 + MAX(thread->paused_n, thread->has_run ? thread->last_n + 1 : 0);
	if (undescribed)
		omissions_add(space->context->omissions, GAP_UNDESCRIBED, svc.number);
	if (wrote || undescribed)
		line.since = call_since(space, thread);
	list_strings(space, thread, &line.strings);
	space_event(space, thread, &line);
	if (!(call->record.flags & TIPTOE_CALL_RESTARTS))
		space_forget_strings(thread);
	call->record.size = 0;
	return svc;
}

static int add_call(struct space *space, struct space_thread *thread,
		    const struct tiptoe_call *call)
{
	struct qbdt_record record = { .kind = QBDT_SVC, .pc = call->pc };

	thread->call = *call;
	if (call->nr == SYS_munmap && call->record.flags & TIPTOE_CALL_RETURNED && !call->result)
		modules_unmap(&space->modules, call->args[0], call->args[1], &space->meta,
			      space->n);
	if (space->context->source->has_instructions && !(call->record.flags & TIPTOE_CALL_ALONE))
		return 0;
	record.svc = take_call(space, thread, false);
	return space_append(space, thread, &record);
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

static enum qbdt_hint branch_hint(struct space_context *context, const uint32_t *code)
{
	struct known_hint *known =
		&context->known_hints[*code * 0x9e3779b1U >> (32 - KNOWN_HINT_BITS)];

	if (known->code != *code)
		*known = (struct known_hint){ *code,
					      context->arch->branch_hint(code, sizeof(*code)) };
	return known->hint;
}

static __attribute__((noinline)) void
show_instruction(struct space *space, struct space_thread *thread, const struct qbdt_inst *inst)
{
	struct witness *witness = space_witness(space);

	if (witness)
		witness->see_record(
			witness, space, thread,
			&(struct qbdt_record){ .kind = QBDT_INST, .pc = inst->pc, .inst = *inst });
}

static __attribute__((noinline)) void note_undecoded(struct space *space,
						     const struct space_thread *thread)
{
	space_event(space, thread, &(struct meta_event){ .type = META_UNDECODED });
	omissions_add(space->context->omissions, GAP_UNDECODED, thread->tid);
}

static inline __attribute__((always_inline)) int
add_instruction(struct space *space, struct space_thread *thread,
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
		inst.hint = space->context->arch->branch_hint(inst.code, inst.code_size);
	} else {
		inst.hint = branch_hint(space->context, &from->code);
	}
	if (thread->call.record.size) {
		svc = take_call(space, thread, inst.access_count);
		inst.svc = &svc;
	}
	if (from->record.flags & TIPTOE_INSTRUCTION_UNDECODED)
		note_undecoded(space, thread);
	if (modules_want_code(&space->modules, from->pc))
		modules_check_code(&space->modules, from->pc, inst.code, inst.code_size,
				   &space->meta, space->n);
	if (space->context->witness)
		show_instruction(space, thread, &inst);
	result = qbdt_writer_append(space->writer, &inst);
	if (result < 0)
		return -1;
	if (result == QBDT_NEW_CODE)
		modules_note_code(&space->modules, from->pc, &space->meta, space->n);
	space->interpreted += !!(from->record.flags & TIPTOE_INSTRUCTION_INTERPRETED);
	thread->has_run = true;
	thread->last_n = space->n++;
	return 0;
}

static int add_state(struct space *space, struct space_thread *thread,
		     const struct tiptoe_state *from)
{
	struct qbdt_state state = { .nzcv = from->record.flags & TIPTOE_INSTRUCTION_NZCV };
	uint32_t unexplained = from->causes & ~(TIPTOE_CAUSE_START | TIPTOE_CAUSE_SCOPE);

	if (from->causes & TIPTOE_CAUSE_SCOPE && transfer_enter(space, thread, from))
		return -1;
	if (from->causes & TIPTOE_CAUSE_TRIGGER)
		thread->open_call_count = thread->is_outside = false;
	if (from->causes & TIPTOE_CAUSE_UNSTEPPED)
		omissions_add(space->context->omissions, GAP_UNSTEPPED, thread->tid);
	if (from->causes & (TIPTOE_CAUSE_DEBUGGER | TIPTOE_CAUSE_DEBUGGER_STEPS))
		omissions_add(space->context->omissions, GAP_DEBUGGER, thread->tid);
	/* Without a cause it is only an anchor, which verify holds to the replayed registers. */
	if (unexplained && (thread->has_run || unexplained != TIPTOE_CAUSE_TRIGGER)) {
		struct meta_event line = { META_RESUME, .resume.pc = from->pc };

		for (size_t i = 0; i < ARRAY_SIZE(resume_causes); i++)
			if (unexplained & resume_causes[i].from)
				line.resume.causes |= resume_causes[i].to;
		space_event(space, thread, &line);
	}
	memcpy(state.regs, from->gprs, sizeof(from->gprs));
	memcpy(state.vectors, from->vectors, sizeof(from->vectors));
	return qbdt_writer_set_state(space->writer, &state);
}

static void add_signal(struct space *space, struct space_thread *thread,
		       const struct tiptoe_signal *signal)
{
	bool handled = signal->record.flags & TIPTOE_SIGNAL_HANDLED;

	thread->last_signal = handled ? (struct tiptoe_signal){} : *signal;
	space_event(space, thread,
		    &(struct meta_event){
			    META_SIGNAL,
			    .signal = { signal->number, signal->code, signal->pc,
					optional_if(signal->record.flags & TIPTOE_SIGNAL_FAULT,
						    signal->addr),
					handled } });
}

static void add_memory(struct space *space, struct space_thread *thread,
		       const struct tiptoe_memory *memory)
{
	struct meta_event line = { META_WRITE, .n = space->n, .tid = thread->tid,
				   .write = { memory->addr, .by = optional_if(thread->has_run,
									      thread->last_n) } };
	struct witness *witness = space_witness(space);

	if (witness)
		witness->see_write(witness, space, thread, memory);
	if (!(memory->record.flags & MEMORY_OF_FOLLOWED_CODE))
		line.since = call_since(space, thread);
	meta_write_memory(&space->meta, &line, memory->bytes, memory->size);
}

static void add_name(struct space *space, const struct space_thread *thread,
		     const struct tiptoe_name *name)
{
	char text[sizeof(name->text) + 1] = "";

	memcpy(text, name->text, sizeof(name->text));
	space_event(space, thread, &(struct meta_event){ META_THREAD_NAME, .thread_name = text });
}

static void add_hit(struct space *space, const struct space_thread *thread,
		    const struct tiptoe_hit *hit)
{
	if (hit->number)
		space_event(
			space, thread,
			&(struct meta_event){ META_HIT, .hit = { hit->number, hit->pc, hit->sp } });
}

static int add_snapshot(struct space *space, const struct tiptoe_question *question)
{
	if (question->kind != TIPTOE_ASK_TO_BEGIN || space->has_snapshot || space->n)
		return 0;
	space->has_snapshot = true;
	return snapshot_write(space->writer, space->pid);
}

/* Returns false if the trace knows already. */
static bool update_volatiles(struct space *space, const struct tiptoe_region *region)
{
	const uint64_t end = range_end(region->addr, region->size);
	struct range known;

	if (region->kind == TIPTOE_REGION_REMAPPED)
		ranges_set(&space->volatiles, region->addr, end, NULL);
	if (region->kind != TIPTOE_REGION_SHARED && region->kind != TIPTOE_REGION_KERNEL)
		return true;
	known = ranges_first_in(&space->volatiles, region->addr, end);
	if (known.value && known.start == region->addr && known.end == end)
		return false;
	ranges_set(&space->volatiles, region->addr, end, space);
	if (region->size >= TIPTOE_ALL_MEMORY)
		omissions_add(space->context->omissions, GAP_ALL_VOLATILE, space->pid);
	return true;
}

static void add_region(struct space *space, const struct space_thread *thread,
		       const struct tiptoe_region *region)
{
	/* Before the first instruction nothing is known, but for a snapshot, which is newer. */
	if (region->kind >= ARRAY_SIZE(region_lines) ||
	    (!space->n && region->kind == TIPTOE_REGION_UNRECORDED) ||
	    !update_volatiles(space, region))
		return;
	/* That of a new hit comes after whatever other threads did. */
	space_event(space, thread,
		    &(struct meta_event){
			    region_lines[region->kind].type, region_lines[region->kind].cause,
			    .since = region->size < TIPTOE_ALL_MEMORY ? call_since(space, thread) :
									(struct optional){},
			    .region = { region->addr, region->size } });
}

static int add_map(struct space *space, const struct tiptoe_map *map)
{
	const struct image *image;

	if (space->first_map_taken) {
		space->first_map_taken = false;
		return 0;
	}
	image = image_cache_get(space->context->images, space->context->source, map);
	modules_add_map(&space->modules, map, image, &space->meta, space->n);
	return space->loader_base_end && space->modules.has_program ?
		       space_name_for_program(space, map, image) :
		       0;
}

static __attribute__((noinline)) int
add_other_record(struct space *space, struct space_thread *thread, const void *record)
{
	const uint8_t type = ((const struct tiptoe_record *)record)->type;

	switch (type) {
	case TIPTOE_RECORD_NAME:
		add_name(space, thread, record);
		break;
	case TIPTOE_RECORD_LEFT_OUT:
		omissions_add(space->context->omissions, LEFT_OUT_CHILD,
			      ((const struct tiptoe_left_out *)record)->pid);
		break;
	case TIPTOE_RECORD_STATE:
		return add_state(space, thread, record);
	case TIPTOE_RECORD_CALL:
		return add_call(space, thread, record);
	case TIPTOE_RECORD_LEAVE:
		return transfer_leave(space, thread, record);
	case TIPTOE_RECORD_QUESTION:
		return add_snapshot(space, record);
	case TIPTOE_RECORD_HIT:
		add_hit(space, thread, record);
		break;
	case TIPTOE_RECORD_MAP:
		return add_map(space, record);
	case TIPTOE_RECORD_STRING:
		keep_string(thread, record);
		break;
	case TIPTOE_RECORD_MEMORY:
		add_memory(space, thread, record);
		break;
	case TIPTOE_RECORD_SIGNAL:
		add_signal(space, thread, record);
		break;
	case TIPTOE_RECORD_REGION:
		add_region(space, thread, record);
		break;
	default:
		break;
	}
	return 0;
}

static __attribute__((noinline)) int
anchor_if_asked(struct space *space, struct space_thread *thread, const struct tiptoe_chunk *chunk)
{
	const struct qbdt_state *state = qbdt_writer_state(space->writer);
	struct witness *witness = space->context->witness;
	uint64_t since_ns = thread->last_chunk_ns;

	thread->last_chunk_ns = chunk->start_ns;
	if (!state || !witness->wants_anchor(witness, since_ns, chunk->start_ns))
		return 0;
	return qbdt_writer_set_state(space->writer, state);
}

static inline __attribute__((always_inline)) int add_records(struct space *space,
							     struct space_thread *thread,
							     const struct tiptoe_chunk *chunk,
							     const bool has_long_code)
{
	const char *at = (const char *)(chunk + 1), *end = (const char *)chunk + chunk->size;
	uint64_t last_n = space->n + chunk->instructions;
	int failed = qbdt_writer_switch_thread(space->writer, thread->tid);

	if (!failed && space->context->witness)
		failed = anchor_if_asked(space, thread, chunk);
	while (at < end && !failed) {
		const struct tiptoe_record *record = (const struct tiptoe_record *)at;

		if (record->type != TIPTOE_RECORD_INSTRUCTION)
			failed = add_other_record(space, thread, record);
		else if (space->n < last_n)
			failed =
				add_instruction(space, thread, (const void *)record, has_long_code);
		else
			break;
		at += record->size;
	}
	return failed ? space_writer_failed(space) : 0;
}

static __attribute__((noinline)) int add_records_of_long_code(struct space *space,
							      struct space_thread *thread,
							      const struct tiptoe_chunk *chunk)
{
	return add_records(space, thread, chunk, true);
}

/* Under emulation, a branch to another page costs as much as a call. */
__attribute__((aligned(4096), noinline)) int space_add_records(struct space *space,
							       struct space_thread *thread,
							       const struct tiptoe_chunk *chunk)
{
	if (space->context->arch->inst_alignment != sizeof(uint32_t))
		return add_records_of_long_code(space, thread, chunk);
	return add_records(space, thread, chunk, false);
}
