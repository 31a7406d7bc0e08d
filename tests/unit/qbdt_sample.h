/* SPDX-License-Identifier: MIT */
/* A seeded stream of made-up instructions, with the state that each should be read back with. */
#ifndef TIPTOE_QBDT_SAMPLE_H
#define TIPTOE_QBDT_SAMPLE_H

#include "qbdt.h"
#include "tests/include/random.h"

#define SAMPLE_THREADS 5
#define SAMPLE_ACCESSES 3
#define SAMPLE_ACCESS_BYTES 80

struct sample {
	uint64_t random;
	struct sample_thread {
		bool started;
		uint64_t pc;
		struct qbdt_state state;
	} threads[SAMPLE_THREADS];
	unsigned int current;
	uint32_t code_generation;

	/* The last instruction. */
	uint64_t tid;
	struct qbdt_state before;
	struct qbdt_inst inst;
	uint32_t code;
	bool state_is_new;
	uint64_t regs[QBDT_MAX_SLOTS];
	struct qbdt_vector vectors[QBDT_VECTORS];
	struct qbdt_access accesses[SAMPLE_ACCESSES];
	uint8_t values[SAMPLE_ACCESSES][SAMPLE_ACCESS_BYTES];
	struct qbdt_svc svc;
};

/* A sample starts zeroed, but for its seed in @random. */
void sample_next(struct sample *sample);

/* Appends the next @count instructions. Returns 0 or -1. */
int sample_append(struct sample *sample, struct qbdt_writer *writer, uint64_t count);

/* Writes a whole file. Returns 0 or -1. */
int sample_write(int fd, const struct qbdt_writer_options *options, uint64_t seed, uint64_t count);

#endif
