/* SPDX-License-Identifier: MIT */
/* Turns the bytes of one record into a struct qbdt_record. Knows nothing of the records before. */
#ifndef QBDT_PARSE_H
#define QBDT_PARSE_H

#include "stream_source.h"

struct qbdt_parser {
	struct qbdt_source source;
	struct slots slots;
	struct qbdt_error error;
	struct qbdt_record record;

	/* What the record points to. */
	uint64_t regs[QBDT_MAX_SLOTS];
	struct qbdt_vector vectors[QBDT_VECTORS];
	struct qbdt_access accesses[QBDT_MAX_ENTRIES];
	struct qbdt_state anchor;
};

/*
 * Consumes the record at source.at, of which one byte is loaded. With QBDT_PC_DELTA, an
 * instruction's pc is left as the difference. Returns false with the cause in @parser->error.
 */
bool qbdt_parse(struct qbdt_parser *parser);

#endif
