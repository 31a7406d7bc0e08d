/* SPDX-License-Identifier: MIT */
/* The registers as a client knows them: their order, their XML and their bytes. */
#ifndef TIPTOE_TARGET_DESCRIPTION_H
#define TIPTOE_TARGET_DESCRIPTION_H

#include "gdb/debuggee.h"
#include "util/bytes.h"

#define ALL_REGISTERS UINT64_MAX

void target_description_put(struct bytes *xml, const struct trace *trace);

/* As LLVM has it. */
const char *target_triple(const struct arch *arch);

/* In hex, with xx for what is unknown. Returns whether there is any, and all of it is known. */
bool target_registers_put(struct bytes *reply, struct debuggee *debuggee, uint64_t tid,
			  uint64_t number);

#endif
