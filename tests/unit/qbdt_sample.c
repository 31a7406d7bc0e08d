// SPDX-License-Identifier: MIT
#include "qbdt_sample.h"

static uint64_t sample_below(struct sample *sample, uint64_t limit)
{
	return random_next(&sample->random) % limit;
}

static void fill(struct sample *sample, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = sample_below(sample, 256);
}

static uint64_t next_pc(struct sample *sample, uint64_t pc)
{
	/* The edges of a 16-bit difference, from both sides. */
	static const int64_t jumps[] = { 0, -4, 32764, 32768, -32768, -32772, INT64_C(1) << 40 };

	if (!sample_below(sample, 100))
		return 0x400000 + 4 * sample_below(sample, 64);
	return pc + (sample_below(sample, 40) ? 4 : jumps[sample_below(sample, 7)]);
}

static void change_registers(struct sample *sample, struct qbdt_state *state)
{
	struct qbdt_inst *inst = &sample->inst;
	size_t regs = 0, vectors = 0;

	inst->reg_mask =
		sample_below(sample, 200) ? UINT64_C(1) << sample_below(sample, 40) : UINT64_MAX;
	inst->reg_mask &= UINT32_MAX;
	inst->vector_mask =
		sample_below(sample, 200) ? UINT64_C(1) << sample_below(sample, 64) : UINT32_MAX;
	for (int i = 0; i < 32; i++) {
		if (inst->reg_mask >> i & 1)
			sample->regs[regs++] = state->regs[i] = random_next(&sample->random);
		if (inst->vector_mask >> i & 1) {
			fill(sample, &state->vectors[i], sizeof(state->vectors[i]));
			sample->vectors[vectors++] = state->vectors[i];
		}
	}
	inst->nzcv = state->nzcv = sample_below(sample, 2) ? sample_below(sample, 16) : 0;
}

static void make_accesses(struct sample *sample)
{
	sample->inst.access_count =
		sample_below(sample, 2) ? 0 : sample_below(sample, SAMPLE_ACCESSES + 1);
	for (size_t i = 0; i < sample->inst.access_count; i++) {
		sample->accesses[i] = (struct qbdt_access){
			.addr = 0x900000 - 0x1000 * i + sample_below(sample, 0x800),
			.size = 1 + sample_below(sample, sample_below(sample, 4) ?
								 16 :
								 SAMPLE_ACCESS_BYTES),
			.value = sample_below(sample, 10) ? sample->values[i] : NULL,
			.direction = sample_below(sample, 2) ? QBDT_READ : QBDT_WRITE,
		};
		fill(sample, sample->values[i], sample->accesses[i].size);
	}
}

void sample_next(struct sample *sample)
{
	static const uint8_t hints[] = { QBDT_HINT_NONE, QBDT_HINT_CALL, QBDT_HINT_RETURN,
					 QBDT_HINT_JUMP };
	struct sample_thread *thread;

	if (!sample_below(sample, 700))
		sample->current = sample_below(sample, SAMPLE_THREADS);
	thread = &sample->threads[sample->current];
	sample->tid = 1000 * sample->current;
	sample->state_is_new = !thread->started || !sample_below(sample, 3000);
	if (sample->state_is_new) {
		fill(sample, thread->state.regs, 32 * sizeof(uint64_t));
		fill(sample, thread->state.vectors, sizeof(thread->state.vectors));
		thread->state.nzcv = sample_below(sample, 16);
	}
	thread->started = true;
	thread->pc = next_pc(sample, thread->pc);
	sample->before = thread->state;

	/* Now and then all code changes, and later changes back. */
	if (!sample_below(sample, 2000))
		sample->code_generation = sample_below(sample, 3);
	sample->code = thread->pc * 31 + sample->code_generation;
	sample->inst = (struct qbdt_inst){
		.pc = thread->pc,
		.code = &sample->code,
		.code_size = sizeof(sample->code),
		.hint = hints[sample_below(sample, 4)],
		.regs = sample->regs,
		.vectors = sample->vectors,
		.accesses = sample->accesses,
	};
	if (!sample_below(sample, 100)) {
		fill(sample, &sample->svc, sizeof(sample->svc));
		sample->inst.svc = &sample->svc;
	}
	change_registers(sample, &thread->state);
	make_accesses(sample);
}

int sample_append(struct sample *sample, struct qbdt_writer *writer, uint64_t count)
{
	while (count--) {
		sample_next(sample);
		if (qbdt_writer_switch_thread(writer, sample->tid) ||
		    (sample->state_is_new && qbdt_writer_set_state(writer, &sample->before)) ||
		    qbdt_writer_append(writer, &sample->inst) < 0)
			return -1;
	}
	return 0;
}

int sample_write(int fd, const struct qbdt_writer_options *options, uint64_t seed, uint64_t count)
{
	struct sample sample = { .random = seed };
	struct qbdt_error error;
	struct qbdt_writer *writer = qbdt_writer_open(fd, options, &error);
	bool failed =
		!writer || sample_append(&sample, writer, count) || qbdt_writer_finish(writer);

	qbdt_writer_close(writer);
	return failed ? -1 : 0;
}
