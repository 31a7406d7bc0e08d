// SPDX-License-Identifier: MIT
/*
 * A block has the registers before its instruction, so the reader looks one block ahead for the
 * results. Where the next block is another thread's, or comes after a gap, they are not known: the
 * instruction then changes no register, and its thread goes on from an anchor.
 */
#include "trace/backends/backend.h"

#include <inttypes.h>
#include <stdlib.h>

#include "arch/x86.h"
#include "qbdt_util.h"
#include "trace/backends/x64dbg_accesses.h"
#include "util/alloc.h"

#define MAX_THREADS 4096
#define CHECKPOINT_SPACING 16384
#define SPACING_PER_THREAD 4096

/* The records that a block can become, in order. */
enum record_step {
	STEP_THREAD = 1 << 0,
	STEP_LEAVE = 1 << 1,
	STEP_RETURN = 1 << 2,
	STEP_ANCHOR = 1 << 3,
	STEP_INST = 1 << 4,
};

struct thread_state {
	uint32_t tid;
	bool has_run;
	uint64_t last_pc, last_end;
	bool ran_on; /* its last branch has the accesses of the code that it led to */
	enum control_kind last_kind;
	bool has_flow;
	struct arch_flow flow; /* of its last instruction */
	struct qbdt_state state; /* before that instruction */
};

struct position {
	uint64_t n;
	unsigned int steps; /* that are left of @block; none at the end */
	struct x64dbg_block block;
	struct qbdt_state state; /* as @block has it */
	uint64_t pc;
	struct qbdt_error error;
	struct thread_state *threads;
	size_t thread_count, current;
};

struct x64dbg_reader {
	const char *path;
	struct x64dbg_file file;
	struct qbdt_header header;
	struct operand_decoder *decoder;
	struct position position;
	size_t thread_capacity;
	struct position *checkpoints;
	size_t checkpoint_count, checkpoint_capacity;
	uint64_t checkpoint_due;
	bool has_warned;

	/* The last record, and what it points to. */
	struct qbdt_record record;
	struct qbdt_state before;
	uint8_t code[QBDT_MAX_CODE];
	uint64_t regs[QBDT_MAX_SLOTS];
	struct qbdt_vector vectors[QBDT_VECTORS];
	struct qbdt_access accesses[X64DBG_MAX_ENTRIES];
	struct memory_word entries[X64DBG_MAX_ENTRIES];
	bool is_incomplete; /* it may have written memory that is not recorded */
};

static void read_registers(const struct arch *arch, struct position *position)
{
	const struct x64dbg_layout *layout = x64dbg_layout_of(arch);
	const size_t word = arch->word_size, count = layout->general;
	const uint8_t *context = position->block.context;

	for (size_t i = 0; i < count; i++)
		position->state.regs[x64_slot(i)] = get64(context + i * word) & arch->address_mask;
	position->pc = get64(context + count * word) & arch->address_mask;
	position->state.regs[X86_FLAGS_SLOT] = get32(context + (count + 1) * word);
	position->state.nzcv = nzcv_from_rflags(position->state.regs[X86_FLAGS_SLOT]);
	memcpy(position->state.vectors, context + layout->xmm * word,
	       arch->vector_count * sizeof(struct qbdt_vector));
}

static bool only_popped(const struct arch *arch, const struct qbdt_state *before,
			const struct qbdt_state *after)
{
	return after->regs[X86_SP_SLOT] == before->regs[X86_SP_SLOT] + arch->word_size &&
	       !memcmp(after->regs, before->regs, X86_SP_SLOT * sizeof(*after->regs));
}

/* Whether the block at @position can directly follow its thread's last one. */
static bool follows(const struct arch *arch, const struct thread_state *thread,
		    const struct position *position)
{
	const uint64_t pc = position->pc;

	if (thread->ran_on ||
	    (thread->last_kind == CONTROL_JUMP &&
	     position->state.regs[X86_SP_SLOT] != thread->state.regs[X86_SP_SLOT]))
		return false;
	/* Files converted from other formats often lack the flags, or have memory wrong. */
	if (thread->last_kind == CONTROL_CONDITIONAL)
		return pc == thread->last_end || (thread->has_flow && pc == thread->flow.target);
	if (thread->last_kind == CONTROL_RETURN &&
	    only_popped(arch, &thread->state, &position->state))
		return true;
	if (thread->has_flow)
		return arch_flow_allows(&thread->flow, pc);
	return thread->last_kind != CONTROL_CALL || pc != thread->last_end;
}

static bool switch_thread(struct x64dbg_reader *reader)
{
	struct position *position = &reader->position;

	for (position->current = 0; position->current < position->thread_count; position->current++)
		if (position->threads[position->current].tid == position->block.tid)
			return true;
	if (position->thread_count == MAX_THREADS) {
		qbdt_fail(&position->error, QBDT_ERROR_LIMIT, position->block.offset,
			  "the trace has more than %d threads", MAX_THREADS);
		return false;
	}
	position->threads = xgrow(position->threads, &reader->thread_capacity,
				  ++position->thread_count, sizeof(*position->threads));
	position->threads[position->current] = (struct thread_state){ .tid = position->block.tid };
	return true;
}

/* Reads the next block, and decides which records it becomes. */
static void advance(struct x64dbg_reader *reader)
{
	struct position *position = &reader->position;
	const struct thread_state *thread;

	position->steps = 0;
	if (!x64dbg_file_advance(&reader->file, &position->block, &position->error))
		return;
	read_registers(reader->file.arch, position);
	if (!position->thread_count ||
	    position->threads[position->current].tid != position->block.tid) {
		if (!switch_thread(reader))
			return;
		position->steps = STEP_THREAD | STEP_ANCHOR;
	}
	thread = &position->threads[position->current];
	if (thread->has_run && !follows(reader->file.arch, thread, position))
		position->steps |= STEP_LEAVE | STEP_RETURN | STEP_ANCHOR;
	position->steps |= STEP_INST;
}

static void find_changes(struct x64dbg_reader *reader, const struct qbdt_state *after)
{
	struct qbdt_inst *inst = &reader->record.inst;

	inst->nzcv = after->nzcv;
	for (size_t slot = 0, count = 0; slot <= X86_FLAGS_SLOT; slot++) {
		if (after->regs[slot] != reader->before.regs[slot]) {
			inst->reg_mask |= UINT64_C(1) << slot;
			reader->regs[count++] = after->regs[slot];
		}
	}
	for (size_t i = 0, count = 0; i < reader->file.arch->vector_count; i++) {
		if (memcmp(&after->vectors[i], &reader->before.vectors[i],
			   sizeof(*after->vectors)) != 0) {
			inst->vector_mask |= UINT32_C(1) << i;
			reader->vectors[count++] = after->vectors[i];
		}
	}
}

static void give_inst(struct x64dbg_reader *reader)
{
	static const uint8_t hints[CONTROL_REPEAT + 1] = { [CONTROL_CALL] = QBDT_HINT_CALL,
							   [CONTROL_RETURN] = QBDT_HINT_RETURN,
							   [CONTROL_JUMP] = QBDT_HINT_JUMP };
	const struct arch *arch = reader->file.arch;
	struct position *position = &reader->position;
	const struct x64dbg_block *block = &position->block;
	struct thread_state *thread = &position->threads[position->current];
	struct qbdt_inst *inst = &reader->record.inst;
	unsigned int misfit;

	thread->state = reader->before = position->state;
	reader->record.before = &reader->before;
	memcpy(reader->code, block->code, sizeof(reader->code));
	memcpy(reader->entries, block->entries, block->entry_count * sizeof(*block->entries));
	thread->last_kind = arch->control(position->pc, block->code, block->code_size).kind;
	*inst = (struct qbdt_inst){ .pc = position->pc,
				    .code = reader->code,
				    .code_size = block->code_size,
				    .nzcv = position->state.nzcv,
				    .hint = hints[thread->last_kind],
				    .regs = reader->regs,
				    .vectors = reader->vectors,
				    .accesses = reader->accesses,
				    .access_count = block->entry_count };
	misfit = x64dbg_find_accesses(reader->decoder, inst, &reader->before, reader->entries,
				      reader->accesses);
	reader->is_incomplete = misfit & X64DBG_LACKS_WRITES;
	thread->has_run = true;
	thread->ran_on = inst->hint && misfit & X64DBG_HAS_STRAYS;
	thread->last_pc = inst->pc;
	thread->last_end = inst->pc + inst->code_size;
	thread->has_flow = arch->flow(inst, &reader->before, &thread->flow) &&
			   (thread->flow.is_direct || !thread->ran_on);
	position->n++;
	advance(reader);
	if (position->steps == STEP_INST)
		find_changes(reader, &position->state);
}

static void copy_position(struct position *to, const struct position *from,
			  struct thread_state *threads)
{
	*to = *from;
	to->threads = threads;
	if (from->thread_count)
		memcpy(threads, from->threads, from->thread_count * sizeof(*threads));
}

static void take_checkpoint(struct x64dbg_reader *reader)
{
	const struct position *position = &reader->position;

	copy_position(&ARRAY_ADD(reader->checkpoints, reader->checkpoint_count,
				 reader->checkpoint_capacity),
		      position, xcalloc(position->thread_count, sizeof(*position->threads)));
	reader->checkpoint_due =
		position->n + CHECKPOINT_SPACING + SPACING_PER_THREAD * position->thread_count;
}

static const struct qbdt_record *x64dbg_next(void *state)
{
	struct x64dbg_reader *reader = state;
	struct position *position = &reader->position;
	struct qbdt_record *record = &reader->record;
	const unsigned int step = position->steps & -position->steps;
	const struct thread_state *thread;

	if (!step)
		return NULL;
	if (position->n >= reader->checkpoint_due)
		take_checkpoint(reader);
	if (reader->file.first_repair && !reader->has_warned) {
		reader->has_warned = true;
		report_warning_once(
			"%s has thread ids without their flag, as x64dbg wrote them until "
			"2026; they are read as meant (the first at byte offset %" PRIu64 ")",
			reader->path, reader->file.first_repair);
	}
	thread = &position->threads[position->current];
	position->steps &= ~step;
	record->n = position->n;
	record->tid = thread->tid;
	record->pc = step >= STEP_ANCHOR ? position->pc : 0;
	record->offset = position->block.offset;
	record->before = thread->has_run ? &thread->state : NULL;
	record->kind = step == STEP_INST   ? QBDT_INST :
		       step == STEP_ANCHOR ? QBDT_ANCHOR :
		       step == STEP_THREAD ? QBDT_THREAD :
					     QBDT_EVENT;
	if (step == STEP_INST)
		give_inst(reader);
	else if (step == STEP_ANCHOR)
		record->anchor = &position->state;
	else if (step == STEP_LEAVE)
		record->event = (struct qbdt_event){ QBDT_XFER_CALL,
						     thread->has_flow ? thread->flow.next : 0,
						     thread->last_pc };
	else if (step == STEP_RETURN)
		record->event = (struct qbdt_event){ QBDT_XFER_RETURN, position->pc, 0 };
	return record;
}

static void x64dbg_rewind(void *state)
{
	struct x64dbg_reader *reader = state;

	copy_position(&reader->position, reader->checkpoints, reader->position.threads);
}

static bool x64dbg_seek(void *state, uint64_t n)
{
	struct x64dbg_reader *reader = state;
	const struct position *point = &reader->checkpoints[reader->checkpoint_count - 1];
	struct position *position = &reader->position;

	while (point->n > n)
		point--;
	if (position->n < point->n || position->n > n)
		copy_position(position, point, position->threads);
	while (position->n != n || position->steps != STEP_INST)
		if (!x64dbg_next(reader))
			return false;
	return true;
}

static void *x64dbg_open(int fd, const char *path, struct qbdt_error *error)
{
	struct x64dbg_reader *reader = xcalloc(1, sizeof(*reader));
	enum qbdt_os os;

	if (x64dbg_file_open(&reader->file, fd, error)) {
		x64dbg_file_close(&reader->file);
		free(reader);
		return NULL;
	}
	/* Only tiptoe's own export has such a path. */
	os = *reader->file.program == '/' ? QBDT_OS_LINUX : QBDT_OS_UNKNOWN;
	/* So that the program's name is the last part of its path. */
	for (char *at = reader->file.program; (at = strchr(at, '\\'));)
		*at = '/';
	reader->path = path;
	reader->header = (struct qbdt_header){
		.version = 1,
		.os = os,
		.arch = reader->file.arch->qbdt_id,
		.flags = QBDT_HAS_MEM | QBDT_REG_DIFF | QBDT_HAS_CODE | QBDT_OLD_VALUE |
			 QBDT_HAS_FPR | QBDT_BRANCH_HINT,
		.module.name = reader->file.program,
	};
	reader->decoder = operand_decoder_create(reader->file.arch);
	reader->position.block.end = reader->file.first_block;
	advance(reader);
	take_checkpoint(reader);
	return reader;
}

static void x64dbg_close(void *state)
{
	struct x64dbg_reader *reader = state;

	for (size_t i = 0; i < reader->checkpoint_count; i++)
		free(reader->checkpoints[i].threads);
	free(reader->checkpoints);
	free(reader->position.threads);
	operand_decoder_destroy(reader->decoder);
	x64dbg_file_close(&reader->file);
	free(reader);
}

static const struct qbdt_header *x64dbg_header(const void *state, const struct arch **arch)
{
	const struct x64dbg_reader *reader = state;

	*arch = reader->file.arch;
	return &reader->header;
}

static const struct memory_word *x64dbg_words(const void *state, bool *is_incomplete)
{
	const struct x64dbg_reader *reader = state;

	*is_incomplete = reader->is_incomplete;
	return reader->entries;
}

static uint64_t x64dbg_tell(const void *state)
{
	return ((const struct x64dbg_reader *)state)->position.n;
}

static bool x64dbg_is_between_blocks(const void *state)
{
	(void)state;
	return true;
}

static uint64_t x64dbg_save_position(void *state, struct bytes *to)
{
	const struct position *position = &((struct x64dbg_reader *)state)->position;

	bytes_append(to, position, offsetof(struct position, threads));
	return position->block.tid;
}

static void x64dbg_save_thread(void *state, struct bytes *to)
{
	const struct position *position = &((struct x64dbg_reader *)state)->position;

	if (position->thread_count)
		bytes_append(to, &position->threads[position->current], sizeof(*position->threads));
}

static void x64dbg_restore(void *state, struct bytes_view from, const struct qbdt_code_source *code)
{
	struct x64dbg_reader *reader = state;
	struct position *position = &reader->position;
	struct thread_state thread;

	(void)code;
	while (reader->checkpoint_count > 1)
		free(reader->checkpoints[--reader->checkpoint_count].threads);
	reader->checkpoint_due = UINT64_MAX;
	bytes_copy(&from, position, offsetof(struct position, threads));
	for (position->thread_count = 0; bytes_remain(&from);) {
		bytes_copy(&from, &thread, sizeof(thread));
		ARRAY_ADD(position->threads, position->thread_count, reader->thread_capacity) =
			thread;
	}
	position->current = 0;
}

static struct qbdt_progress x64dbg_progress(const void *state)
{
	const struct x64dbg_reader *reader = state;
	const uint64_t offset = reader->position.block.end;

	return (struct qbdt_progress){ .file_size = reader->file.size,
				       .file_offset = offset,
				       .stream_bytes = offset - reader->file.first_block };
}

static const struct qbdt_error *x64dbg_error(const void *state)
{
	return &((const struct x64dbg_reader *)state)->position.error;
}

const struct trace_backend x64dbg_backend = {
	.name = "x64dbg",
	.is_from_windows = true,
	.capabilities = TRACE_IS_ORDERED,
	.recognise = x64dbg_is_recording,
	.open = x64dbg_open,
	.close = x64dbg_close,
	.header = x64dbg_header,
	.next = x64dbg_next,
	.seek = x64dbg_seek,
	.rewind = x64dbg_rewind,
	.tell = x64dbg_tell,
	.progress = x64dbg_progress,
	.error = x64dbg_error,
	.words = x64dbg_words,
	.is_between_blocks = x64dbg_is_between_blocks,
	.save_position = x64dbg_save_position,
	.save_thread = x64dbg_save_thread,
	.restore = x64dbg_restore,
};
