// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <unistd.h>

#include "sink.h"
#include "writer.h"

#define ANCHOR_INTERVAL 1024

/* The most that one append can write: THREAD, ANCHOR, SVC, CODE and INST. */
#define MAX_APPEND 16384

struct code {
	struct table_key pc;
	uint8_t bytes[QBDT_MAX_CODE];
	uint8_t size;
};

static int misuse(struct qbdt_writer *writer, const char *message)
{
	/* The failure that stopped the writer is worth more than its consequences. */
	if (!writer->limit && writer->error.code == QBDT_ERROR_SYSTEM)
		return -1;
	return qbdt_fail(&writer->error, QBDT_ERROR_USAGE, 0, "%s", message);
}

static void begin_block(struct qbdt_writer *writer)
{
	writer->at = qbdt_sink_block(writer->sink);
	writer->limit = writer->at + SINK_BLOCK_SIZE - MAX_APPEND;
}

static int end_block(struct qbdt_writer *writer,
		     int (*hand_over)(struct sink *, size_t, struct qbdt_error *))
{
	if (!writer->limit)
		return misuse(writer, "the file is finished");
	if (hand_over(writer->sink, writer->at - qbdt_sink_block(writer->sink), &writer->error)) {
		writer->limit = NULL;
		return -1;
	}
	begin_block(writer);
	return 0;
}

/* Blocks end between instructions, so a truncated file holds no part of one. */
static inline bool has_room(const struct qbdt_writer *writer)
{
	return (uintptr_t)writer->at < (uintptr_t)writer->limit;
}

static int make_room(struct qbdt_writer *writer)
{
	if (!writer->thread)
		return misuse(writer, "there is no current thread");
	return has_room(writer) ? 0 : end_block(writer, qbdt_sink_submit);
}

static void announce_thread(struct qbdt_writer *writer)
{
	uint64_t tid = writer->thread->tid.key;

	if (writer->announced && writer->announced_tid == tid)
		return;
	writer->at = put_head(writer->at, QBDT_THREAD, 0, tid);
	writer->announced = true;
	writer->announced_tid = tid;
}

static void put_anchor(struct qbdt_writer *writer, uint64_t pc)
{
	const struct qbdt_state *state = &writer->thread->state;
	uint8_t *regs = put_head(writer->at, QBDT_ANCHOR, 0, pc);
	uint8_t *at = mempcpy(regs, state->regs, writer->slots.count * sizeof(uint64_t));

	put64(regs + writer->slots.pc * sizeof(uint64_t), pc);
	/* Readers differ on where the flags are, so they go in both places. */
	if (writer->slots.nzcv != NO_SLOT)
		put64(regs + writer->slots.nzcv * sizeof(uint64_t),
		      (uint64_t)state->nzcv << 28 | state->nzcv);
	if (writer->header.flags & QBDT_HAS_FPR) {
		for (int i = 0; i < QBDT_VECTORS; i++)
			at = put64(at, state->vectors[i].low);
		for (int i = 0; i < QBDT_VECTORS; i++)
			at = put64(at, state->vectors[i].high);
	}
	writer->at = at;
	writer->thread->pc = pc;
	writer->until_anchor = ANCHOR_INTERVAL;
}

static void put_svc(struct qbdt_writer *writer, uint64_t pc, const struct qbdt_svc *svc)
{
	writer->at = mempcpy(put_head(writer->at, QBDT_SVC, 0, pc), svc, sizeof(*svc));
	writer->syscalls++;
}

static inline bool code_matches(const struct code *code, const struct qbdt_inst *inst)
{
	if (code->size != inst->code_size)
		return false;
	if (likely(code->size == 4))
		return get32(code->bytes) == get32(inst->code);
	return code->size && !memcmp(code->bytes, inst->code, code->size);
}

static inline bool code_is_known(struct qbdt_writer *writer, const struct qbdt_inst *inst)
{
	struct written_code *recent = recent_code_at(writer, inst->pc);
	const struct code *code;

	if (likely(inst->code_size == 4 && !code_differs(recent, inst->pc, get32(inst->code), 4)))
		return true;
	code = (struct code *)table_probe(&writer->codes, inst->pc);
	if (!code_matches(code, inst))
		return false;
	if (code->size <= sizeof(recent->bytes) && !(inst->pc >> CODE_SIZE_SHIFT))
		*recent = (struct written_code){ inst->pc | (uint64_t)code->size << CODE_SIZE_SHIFT,
						 get64(code->bytes) &
							 ~0ULL >> (64 - 8 * code->size) };
	return true;
}

static inline bool delta_fits(const struct qbdt_writer *writer, uint64_t pc)
{
	uint64_t delta = pc - writer->thread->pc;

	return delta + 0x8000 <= 0xffff || !(writer->header.flags & QBDT_PC_DELTA);
}

/* Checks @inst, and writes the records that come before it. Returns as an append does. */
static __attribute__((noinline)) int prepare(struct qbdt_writer *writer,
					     const struct qbdt_inst *inst)
{
	struct code *code;

	if (make_room(writer))
		return -1;
	if (!writer->thread->has_state)
		return misuse(writer, "the thread has no state yet");
	if (!inst->code_size || inst->code_size > QBDT_MAX_CODE)
		return misuse(writer, "an instruction has 1 to 15 bytes");
	if (inst->reg_mask & ~writer->slots.general)
		return misuse(writer, "the mask names a slot that is not a general register");
	/* A trial in the block's free room, so that a refused instruction leaves no records. */
	if (qbdt_entries_encode((struct disk_entry *)writer->at, inst->accesses, inst->access_count,
				&writer->error) < 0)
		return -1;
	code = qbdt_table_insert(&writer->codes, inst->pc);
	if (!code)
		return qbdt_fail_errno(&writer->error, 0, "cannot remember the code");

	announce_thread(writer);
	if (!writer->until_anchor || !delta_fits(writer, inst->pc))
		put_anchor(writer, inst->pc);
	if (inst->svc)
		put_svc(writer, inst->pc, inst->svc);
	if (code_matches(code, inst))
		return 0;
	*recent_code_at(writer, inst->pc) = (struct written_code){};
	code->size = inst->code_size;
	memcpy(code->bytes, inst->code, code->size);
	writer->at = put_head(writer->at, QBDT_CODE, code->size, inst->pc);
	writer->at = mempcpy(writer->at, code->bytes, code->size);
	return QBDT_NEW_CODE;
}

static inline unsigned int count_bits(uint64_t mask)
{
	unsigned int count = 0;

	/* Masks have a bit or two, and a population count is no cheaper on every CPU. */
	for (; mask; mask &= mask - 1)
		count++;
	return count;
}

/* Inlined, so that the usual layout has a copy in which @flags is a constant. */
static inline __attribute__((always_inline)) int
put_inst(struct qbdt_writer *writer, const struct qbdt_inst *inst, const uint64_t flags)
{
	struct written_thread *thread = writer->thread;
	struct qbdt_state *state = &thread->state;
	const struct qbdt_vector *vector = inst->vectors;
	const uint64_t *reg = inst->regs;
	const uint64_t nzcv = inst->nzcv & 15, pc = inst->pc;
	/* Some readers take flags of 0 to mean "unchanged", and need a diff to see them cleared. */
	const bool cleared = !nzcv && state->nzcv && writer->slots.nzcv != NO_SLOT;
	const uint64_t regs = count_bits(inst->reg_mask) + cleared;
	const uint64_t vectors = flags & QBDT_HAS_FPR ? count_bits(inst->vector_mask) : 0;
	uint8_t *head = writer->at, *at = head + inst_head_size(flags);
	uint8_t *end = at + regs * REG_DIFF_SIZE + vectors * VECTOR_DIFF_SIZE;
	uint64_t word = QBDT_INST | nzcv << 8 | (inst->hint & 15) << 12 | regs << 16;

	/* The accesses go first, as they can be refused. */
	if (inst->access_count == 1 && likely(fits_one_entry(inst->accesses))) {
		put_entry((struct disk_entry *)end, inst->accesses);
		word |= 1 << 24;
		end += sizeof(struct disk_entry);
	} else if (unlikely(inst->access_count)) {
		int entries = qbdt_entries_encode((struct disk_entry *)end, inst->accesses,
						  inst->access_count, &writer->error);

		if (unlikely(entries < 0))
			return -1;
		word |= (uint64_t)entries << 24;
		end += entries * sizeof(struct disk_entry);
	}
	if (flags & QBDT_PC_DELTA) {
		word |= (uint64_t)(uint16_t)(pc - thread->pc) << 32 | vectors << 48;
		memcpy(head, &word, inst_head_size(flags));
	} else {
		put64(put64(head, word), pc);
	}
	for (uint64_t mask = inst->reg_mask; mask; mask &= mask - 1) {
		uint64_t slot = lowest_bit(mask), value = *reg++;

		state->regs[slot] = value;
		at = put64(put64(at, slot), value);
	}
	if (cleared)
		at = put64(put64(at, writer->slots.nzcv), 0);
	for (uint32_t mask = inst->vector_mask; mask; mask &= mask - 1) {
		uint64_t number = lowest_bit(mask);
		struct qbdt_vector value = *vector++;

		state->vectors[number] = value;
		if (flags & QBDT_HAS_FPR)
			at = put64(put64(put64(at, number), value.low), value.high);
	}
	state->nzcv = nzcv;
	thread->pc = pc;
	writer->at = end;
	writer->until_anchor--;
	writer->instructions++;
	return 0;
}

static __attribute__((noinline)) int put_older_inst(struct qbdt_writer *writer,
						    struct qbdt_inst inst)
{
	return put_inst(writer, &inst, writer->header.flags);
}

int qbdt_writer_append(struct qbdt_writer *writer, const struct qbdt_inst *inst)
{
	int result = 0;

	if (unlikely(!writer->until_anchor || !has_room(writer) || inst->svc ||
		     inst->reg_mask & ~writer->slots.general || !delta_fits(writer, inst->pc) ||
		     !code_is_known(writer, inst))) {
		result = prepare(writer, inst);
		if (result < 0)
			return -1;
	}
	if (likely(writer->header.flags & QBDT_HAS_FPR))
		return result | put_inst(writer, inst, QBDT_PC_DELTA | QBDT_HAS_FPR);
	return result | put_older_inst(writer, *inst);
}

int qbdt_writer_append_svc(struct qbdt_writer *writer, uint64_t pc, const struct qbdt_svc *svc)
{
	if (make_room(writer))
		return -1;
	announce_thread(writer);
	put_svc(writer, pc, svc);
	return 0;
}

static int append_image(struct qbdt_writer *writer, struct qbdt_image rest)
{
	const size_t most = MAX_IMAGE_RECORD - IMAGE_HEAD;

	if (!(writer->header.flags & QBDT_MEMIMG) || writer->instructions)
		return misuse(writer, "an image needs version 9, and comes before instructions");
	while (rest.contents.size) {
		struct qbdt_image piece = rest;

		piece.contents.size = rest.contents.size < most ? rest.contents.size : most;
		if ((uintptr_t)writer->at + MAX_IMAGE_RECORD > (uintptr_t)writer->limit &&
		    end_block(writer, qbdt_sink_submit))
			return -1;
		writer->at = qbdt_encode_image(writer->at, &piece, writer->images++);
		rest.addr += piece.contents.size;
		rest.contents.data = (const uint8_t *)rest.contents.data + piece.contents.size;
		rest.contents.size -= piece.contents.size;
	}
	return 0;
}

int qbdt_writer_append_record(struct qbdt_writer *writer, const struct qbdt_record *record)
{
	const char *refusal;

	if (record->kind == QBDT_IMAGE)
		return append_image(writer, record->image);
	refusal = qbdt_encode_refusal(record);
	if (refusal)
		return misuse(writer, refusal);
	if (make_room(writer))
		return -1;
	if (record->kind == QBDT_RETVAL && !(writer->header.flags & QBDT_CALL_META))
		return 0;
	announce_thread(writer);
	writer->at = qbdt_encode_record(writer->at, record, writer->header.flags);
	return 0;
}

int qbdt_writer_switch_thread(struct qbdt_writer *writer, uint64_t tid)
{
	if (writer->thread && writer->thread->tid.key == tid)
		return 0;
	writer->until_anchor = 0;
	writer->thread = qbdt_table_insert(&writer->threads, tid);
	return writer->thread ? 0 : qbdt_fail_errno(&writer->error, 0, "cannot add a thread");
}

int qbdt_writer_set_state(struct qbdt_writer *writer, const struct qbdt_state *state)
{
	if (!writer->thread)
		return misuse(writer, "there is no current thread");
	writer->thread->state = *state;
	writer->thread->state.nzcv &= 15;
	writer->thread->has_state = true;
	writer->until_anchor = 0;
	return 0;
}

const struct qbdt_state *qbdt_writer_state(const struct qbdt_writer *writer)
{
	return writer->thread && writer->thread->has_state ? &writer->thread->state : NULL;
}

void qbdt_writer_forget_thread(struct qbdt_writer *writer, uint64_t tid)
{
	struct written_thread *ended = table_find(&writer->threads, tid);
	uint64_t current = writer->thread ? writer->thread->tid.key : tid;

	if (!ended)
		return;
	qbdt_table_remove(&writer->threads, ended);
	writer->thread = table_find(&writer->threads, current);
	if (!writer->thread)
		writer->until_anchor = 0;
}

int qbdt_writer_flush(struct qbdt_writer *writer)
{
	return end_block(writer, qbdt_sink_flush);
}

int qbdt_writer_finish(struct qbdt_writer *writer)
{
	/* Other readers refuse a file without a block. */
	if (!writer->announced && writer->limit)
		writer->at = put_head(writer->at, QBDT_THREAD, 0, 0);
	if (qbdt_writer_flush(writer))
		return -1;
	writer->limit = NULL;
	return qbdt_sink_finish(writer->sink, &writer->error);
}

struct qbdt_totals qbdt_writer_totals(const struct qbdt_writer *writer)
{
	return (struct qbdt_totals){ writer->instructions, writer->syscalls,
				     qbdt_sink_file_size(writer->sink) };
}

uint64_t qbdt_writer_size_bound(const struct qbdt_writer *writer)
{
	if (!writer->limit)
		return qbdt_sink_file_size(writer->sink);
	return qbdt_sink_size_bound(writer->sink, writer->at - qbdt_sink_block(writer->sink) +
							  (writer->announced ? 0 : RECORD_HEAD));
}

const struct qbdt_error *qbdt_writer_error(const struct qbdt_writer *writer)
{
	return &writer->error;
}

int qbdt_writer_set_module(struct qbdt_writer *writer, const struct qbdt_module *module)
{
	qbdt_header_set_module(&writer->header, module);
	if (pwrite(writer->fd, &writer->header, sizeof(writer->header), 0) !=
	    sizeof(writer->header))
		return qbdt_fail_errno(&writer->error, 0, "cannot rewrite the header");
	return 0;
}

struct qbdt_writer *qbdt_writer_open(int fd, const struct qbdt_writer_options *options,
				     struct qbdt_error *error)
{
	struct qbdt_writer *writer = calloc(1, sizeof(*writer));

	if (!writer ||
	    !(writer->recent_codes = calloc(RECENT_CODES, sizeof(*writer->recent_codes))) ||
	    qbdt_table_init(&writer->codes, sizeof(struct code)) ||
	    qbdt_table_init(&writer->threads, sizeof(struct written_thread))) {
		qbdt_fail_errno(error, 0, "cannot allocate a writer");
		goto fail;
	}
	if (qbdt_header_make(&writer->header, options, error))
		goto fail;
	writer->fd = fd;
	writer->code_shift = options->arch == QBDT_ARCH_ARM64 ? 2 : 0;
	writer->slots = *qbdt_slots_of(options->arch);
	writer->sink = qbdt_sink_open(fd, &writer->header, options->level ? options->level : 1,
				      options->workers ? options->workers : 1, error);
	if (!writer->sink)
		goto fail;
	begin_block(writer);
	return writer;

fail:
	qbdt_writer_close(writer);
	return NULL;
}

void qbdt_writer_close(struct qbdt_writer *writer)
{
	if (!writer)
		return;
	qbdt_sink_close(writer->sink);
	qbdt_table_free(&writer->threads);
	qbdt_table_free(&writer->codes);
	free(writer->recent_codes);
	free(writer);
}
