/* SPDX-License-Identifier: MIT */
/* An x64dbg recording as the records of a QBDT trace. The calls mirror those of a qbdt_reader. */
#ifndef TIPTOE_X64DBG_H
#define TIPTOE_X64DBG_H

#include "read/x64dbg_blocks.h"

struct x64dbg_reader;

/* What a struct qbdt_record has no place for, about the last instruction. */
struct x64dbg_extras {
	bool is_incomplete; /* it may have written memory that is not recorded */
	struct x64dbg_entry entries[X64DBG_MAX_ENTRIES]; /* the whole word of each access */
};

/* @path is for warnings. */
struct x64dbg_reader *x64dbg_open(int fd, const char *path, struct qbdt_error *error);
void x64dbg_close(struct x64dbg_reader *reader);

const struct arch *x64dbg_arch(const struct x64dbg_reader *reader);
const struct qbdt_header *x64dbg_header(const struct x64dbg_reader *reader);

const struct qbdt_record *x64dbg_next(struct x64dbg_reader *reader);
const struct x64dbg_extras *x64dbg_extras(const struct x64dbg_reader *reader);

bool x64dbg_seek(struct x64dbg_reader *reader, uint64_t n);
void x64dbg_rewind(struct x64dbg_reader *reader);

uint64_t x64dbg_tell(const struct x64dbg_reader *reader);
struct qbdt_progress x64dbg_progress(const struct x64dbg_reader *reader);
const struct qbdt_error *x64dbg_error(const struct x64dbg_reader *reader);

#endif
