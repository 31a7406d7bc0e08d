// SPDX-License-Identifier: MIT
/*
 * A block has the registers before its instruction, so the reader looks one block ahead for the
 * results. Where the next block is another thread's, or comes after a gap, they are not known: the
 * instruction then changes no register, and its thread goes on from an anchor.
 */
#include "read/x64dbg.h"

#include <inttypes.h>
#include <stdlib.h>

#include "arch/x86.h"
#include "common/alloc.h"
#include "layout.h"
#include "read/output.h"
#include "read/x64dbg_accesses.h"
#include "read/x64dbg_layout.h"

#define MAX_THREADS 4096
#define CHECKPOINT_SPACING 16384
#define SPACING_PER_THREAD 4096

/* The records that a block can become, in order. */
enum step {
	STEP_THREAD = 1 << 0,
	STEP_LEAVE = 1 << 1,
	STEP_RETURN = 1 << 2,
	STEP_ANCHOR = 1 << 3,
	STEP_INST = 1 << 4,
};

struct thread {
	uint32_t tid;
	bool has_run;
	uint64_t last_pc, last_end;
	bool ran_on; /* its last branch has the accesses of the code that it led to */
	enum control_kind last_kind;
	bool has_flow;
	struct arch_flow flow; /* of its last instruction */
	struct qbdt_state state; /* before that instruction */
};

struct cursor {
	uint64_t n;
	unsigned int steps; /* that are left of @block; none at the end */
	struct x64dbg_block block;
	struct qbdt_state state; /* as @block has it */
	uint64_t pc;
	struct qbdt_error error;
	struct thread *threads;
	size_t thread_count, current;
};

struct x64dbg_reader {
	const char *path;
	struct x64dbg_file file;
	struct qbdt_header header;
	struct operand_decoder *decoder;
	struct cursor cursor;
	size_t thread_capacity;
	struct cursor *checkpoints;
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
	struct x64dbg_extras extras;
};

static void read_registers(const struct arch *arch, struct cursor *cursor)
{
	const struct x64dbg_layout *layout = x64dbg_layout_of(arch);
	const size_t word = arch->word_size, count = layout->general;
	const uint8_t *context = cursor->block.context;

	for (size_t i = 0; i < count; i++)
		cursor->state.regs[x86_slots[i]] = get64(context + i * word) & arch->address_mask;
	cursor->pc = get64(context + count * word) & arch->address_mask;
	cursor->state.regs[X86_FLAGS_SLOT] = get32(context + (count + 1) * word);
	cursor->state.nzcv = nzcv_from_rflags(cursor->state.regs[X86_FLAGS_SLOT]);
	memcpy(cursor->state.vectors, context + layout->xmm * word,
	       arch->vector_count * sizeof(struct qbdt_vector));
}

static bool only_popped(const struct arch *arch, const struct qbdt_state *before,
			const struct qbdt_state *after)
{
	return after->regs[X86_SP_SLOT] == before->regs[X86_SP_SLOT] + arch->word_size &&
	       !memcmp(after->regs, before->regs, X86_SP_SLOT * sizeof(*after->regs));
}

/* Whether the block at @cursor can directly follow its thread's last one. */
static bool follows(const struct arch *arch, const struct thread *thread,
		    const struct cursor *cursor)
{
	const uint64_t pc = cursor->pc;

	if (thread->ran_on || (thread->last_kind == CONTROL_JUMP &&
			       cursor->state.regs[X86_SP_SLOT] != thread->state.regs[X86_SP_SLOT]))
		return false;
	/* Files converted from other formats often lack the flags, or have memory wrong. */
	if (thread->last_kind == CONTROL_CONDITIONAL)
		return pc == thread->last_end || (thread->has_flow && pc == thread->flow.target);
	if (thread->last_kind == CONTROL_RETURN &&
	    only_popped(arch, &thread->state, &cursor->state))
		return true;
	if (thread->has_flow)
		return arch_flow_allows(&thread->flow, pc);
	return thread->last_kind != CONTROL_CALL || pc != thread->last_end;
}

static bool switch_thread(struct x64dbg_reader *reader)
{
	struct cursor *cursor = &reader->cursor;

	for (cursor->current = 0; cursor->current < cursor->thread_count; cursor->current++)
		if (cursor->threads[cursor->current].tid == cursor->block.tid)
			return true;
	if (cursor->thread_count == MAX_THREADS) {
		qbdt_fail(&cursor->error, QBDT_ERROR_LIMIT, cursor->block.offset,
			  "the trace has more than %d threads", MAX_THREADS);
		return false;
	}
	cursor->threads = xgrow(cursor->threads, &reader->thread_capacity, ++cursor->thread_count,
				sizeof(*cursor->threads));
	cursor->threads[cursor->current] = (struct thread){ .tid = cursor->block.tid };
	return true;
}

/* Reads the next block, and plans its records. */
static void advance(struct x64dbg_reader *reader)
{
	struct cursor *cursor = &reader->cursor;
	const struct thread *thread;

	cursor->steps = 0;
	if (!x64dbg_file_advance(&reader->file, &cursor->block, &cursor->error))
		return;
	read_registers(reader->file.arch, cursor);
	if (!cursor->thread_count || cursor->threads[cursor->current].tid != cursor->block.tid) {
		if (!switch_thread(reader))
			return;
		cursor->steps = STEP_THREAD | STEP_ANCHOR;
	}
	thread = &cursor->threads[cursor->current];
	if (thread->has_run && !follows(reader->file.arch, thread, cursor))
		cursor->steps |= STEP_LEAVE | STEP_RETURN | STEP_ANCHOR;
	cursor->steps |= STEP_INST;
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
	struct cursor *cursor = &reader->cursor;
	const struct x64dbg_block *block = &cursor->block;
	struct thread *thread = &cursor->threads[cursor->current];
	struct qbdt_inst *inst = &reader->record.inst;
	unsigned int misfit;

	thread->state = reader->before = cursor->state;
	reader->record.before = &reader->before;
	memcpy(reader->code, block->code, sizeof(reader->code));
	memcpy(reader->extras.entries, block->entries,
	       block->entry_count * sizeof(*block->entries));
	thread->last_kind = arch->control(cursor->pc, block->code, block->code_size).kind;
	*inst = (struct qbdt_inst){ .pc = cursor->pc,
				    .code = reader->code,
				    .code_size = block->code_size,
				    .nzcv = cursor->state.nzcv,
				    .hint = hints[thread->last_kind],
				    .regs = reader->regs,
				    .vectors = reader->vectors,
				    .accesses = reader->accesses,
				    .access_count = block->entry_count };
	misfit = x64dbg_find_accesses(reader->decoder, inst, &reader->before,
				      reader->extras.entries, reader->accesses);
	reader->extras.is_incomplete = misfit & X64DBG_LACKS_WRITES;
	thread->has_run = true;
	thread->ran_on = inst->hint && misfit & X64DBG_HAS_STRAYS;
	thread->last_pc = inst->pc;
	thread->last_end = inst->pc + inst->code_size;
	thread->has_flow = arch->flow(inst, &reader->before, &thread->flow) &&
			   (thread->flow.is_direct || !thread->ran_on);
	cursor->n++;
	advance(reader);
	if (cursor->steps == STEP_INST)
		find_changes(reader, &cursor->state);
}

static void copy_cursor(struct cursor *to, const struct cursor *from, struct thread *threads)
{
	*to = *from;
	to->threads = threads;
	if (from->thread_count)
		memcpy(threads, from->threads, from->thread_count * sizeof(*threads));
}

static void take_checkpoint(struct x64dbg_reader *reader)
{
	const struct cursor *cursor = &reader->cursor;

	reader->checkpoints = xgrow(reader->checkpoints, &reader->checkpoint_capacity,
				    reader->checkpoint_count + 1, sizeof(*cursor));
	copy_cursor(&reader->checkpoints[reader->checkpoint_count++], cursor,
		    xcalloc(cursor->thread_count, sizeof(*cursor->threads)));
	reader->checkpoint_due =
		cursor->n + CHECKPOINT_SPACING + SPACING_PER_THREAD * cursor->thread_count;
}

static void warn_of_repair(struct x64dbg_reader *reader)
{
	reader->has_warned = true;
	output_flush();
	report_warning("%s has thread ids without their flag, as x64dbg wrote them until 2026; "
		       "they are read as meant (the first at byte offset %" PRIu64 ")",
		       reader->path, reader->file.first_repair);
}

const struct qbdt_record *x64dbg_next(struct x64dbg_reader *reader)
{
	struct cursor *cursor = &reader->cursor;
	struct qbdt_record *record = &reader->record;
	const unsigned int step = cursor->steps & -cursor->steps;
	const struct thread *thread;

	if (!step)
		return NULL;
	if (cursor->n >= reader->checkpoint_due)
		take_checkpoint(reader);
	if (reader->file.first_repair && !reader->has_warned)
		warn_of_repair(reader);
	thread = &cursor->threads[cursor->current];
	cursor->steps &= ~step;
	record->n = cursor->n;
	record->tid = thread->tid;
	record->pc = step >= STEP_ANCHOR ? cursor->pc : 0;
	record->offset = cursor->block.offset;
	record->before = thread->has_run ? &thread->state : NULL;
	record->kind = step == STEP_INST   ? QBDT_INST :
		       step == STEP_ANCHOR ? QBDT_ANCHOR :
		       step == STEP_THREAD ? QBDT_THREAD :
					     QBDT_EVENT;
	if (step == STEP_INST)
		give_inst(reader);
	else if (step == STEP_ANCHOR)
		record->anchor = &cursor->state;
	else if (step == STEP_LEAVE)
		record->event = (struct qbdt_event){ QBDT_XFER_CALL,
						     thread->has_flow ? thread->flow.next : 0,
						     thread->last_pc };
	else if (step == STEP_RETURN)
		record->event = (struct qbdt_event){ QBDT_XFER_RETURN, cursor->pc, 0 };
	return record;
}

void x64dbg_rewind(struct x64dbg_reader *reader)
{
	copy_cursor(&reader->cursor, reader->checkpoints, reader->cursor.threads);
}

bool x64dbg_seek(struct x64dbg_reader *reader, uint64_t n)
{
	const struct cursor *point = &reader->checkpoints[reader->checkpoint_count - 1];
	struct cursor *cursor = &reader->cursor;

	while (point->n > n)
		point--;
	if (cursor->n < point->n || cursor->n > n)
		copy_cursor(cursor, point, cursor->threads);
	while (cursor->n != n || cursor->steps != STEP_INST)
		if (!x64dbg_next(reader))
			return false;
	return true;
}

struct x64dbg_reader *x64dbg_open(int fd, const char *path, struct qbdt_error *error)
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
	reader->cursor.block.end = reader->file.first_block;
	advance(reader);
	take_checkpoint(reader);
	return reader;
}

void x64dbg_close(struct x64dbg_reader *reader)
{
	for (size_t i = 0; i < reader->checkpoint_count; i++)
		free(reader->checkpoints[i].threads);
	free(reader->checkpoints);
	free(reader->cursor.threads);
	operand_decoder_destroy(reader->decoder);
	x64dbg_file_close(&reader->file);
	free(reader);
}

const struct arch *x64dbg_arch(const struct x64dbg_reader *reader)
{
	return reader->file.arch;
}

const struct qbdt_header *x64dbg_header(const struct x64dbg_reader *reader)
{
	return &reader->header;
}

const struct x64dbg_extras *x64dbg_extras(const struct x64dbg_reader *reader)
{
	return &reader->extras;
}

uint64_t x64dbg_tell(const struct x64dbg_reader *reader)
{
	return reader->cursor.n;
}

struct qbdt_progress x64dbg_progress(const struct x64dbg_reader *reader)
{
	return (struct qbdt_progress){ .file_size = reader->file.size,
				       .file_offset = reader->cursor.block.end,
				       .stream_bytes = reader->cursor.block.end -
						       reader->file.first_block };
}

const struct qbdt_error *x64dbg_error(const struct x64dbg_reader *reader)
{
	return &reader->cursor.error;
}
