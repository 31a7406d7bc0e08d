/* SPDX-License-Identifier: MIT */
/* A record as bytes, to be kept after its reader has moved on. */
#ifndef TIPTOE_PACKED_RECORD_H
#define TIPTOE_PACKED_RECORD_H

#include "qbdt.h"
#include "util/bytes.h"

enum pack_flag {
	PACK_STATE = 1 << 0, /* the one before it */
	PACK_VALUES = 1 << 1, /* of writes, and an image's contents */
};

/* It must not move. Values and text stay in the packed bytes. */
struct unpacked_record {
	struct qbdt_record record;
	struct qbdt_state before, anchor;
	struct qbdt_svc svc;
	uint64_t regs[QBDT_MAX_SLOTS];
	struct qbdt_vector vectors[QBDT_VECTORS];
	struct qbdt_access accesses[QBDT_MAX_ENTRIES];
};

/* Takes an instruction, an anchor, an event, a system call or an image. */
void record_pack(struct bytes *to, const struct qbdt_record *record, unsigned int flags);

/* Without PACK_STATE, the record has no @before, and @to->before is left alone. */
void record_unpack(struct bytes_view *from, struct unpacked_record *to);

#endif
