/* SPDX-License-Identifier: MIT */
/* Every version of the code that ran, so that an epoch can be read without those before it. */
#ifndef TIPTOE_INDEX_CODE_H
#define TIPTOE_INDEX_CODE_H

#include "qbdt.h"
#include "trace/index/index_reader.h"
#include "trace/index/index_writer.h"

#define RECENT_CODE_RECORDS 16384

/* Starts zeroed. It spares the index the records of writers that repeat them. */
struct code_filter {
	struct {
		uint64_t pc;
		uint8_t size, code[QBDT_MAX_CODE];
	} recent[RECENT_CODE_RECORDS];
};

/* Takes a CODE record. */
void index_add_code(struct index_writer *writer, struct code_filter *filter,
		    const struct qbdt_record *record);

/* For a struct qbdt_code_source, whose context is a struct index_reader. */
uint8_t index_find_code(void *reader, uint64_t pc, uint64_t n, uint8_t *code, bool *changes);

#endif
