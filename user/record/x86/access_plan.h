/* SPDX-License-Identifier: MIT */
/* What an instruction touches on this machine's CPU, in the terms of uapi_x86.h. */
#ifndef TIPTOE_ACCESS_PLAN_H
#define TIPTOE_ACCESS_PLAN_H

#include <Zydis/Decoder.h>
#include <stdbool.h>

#include "uapi_x86.h"

struct x86_decoded {
	ZydisDecoderContext context;
	ZydisDecodedInstruction instruction;
};

/* The quick half, which gives the length. */
bool x86_decode(struct x86_decoded *decoded, const void *code, size_t size);
void x86_plan(const struct x86_decoded *decoded, const void *code, struct tiptoe_x86_plan *plan);

/* For TIPTOE_X86_MAX_CODE bytes that do not decode. The CPU may know better. */
void x86_plan_unknown(const void *code, struct tiptoe_x86_plan *plan);

#endif
