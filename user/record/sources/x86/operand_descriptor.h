/* SPDX-License-Identifier: MIT */
/* What an instruction touches on this machine's CPU, in the terms of x86_operands.h. */
#ifndef TIPTOE_OPERAND_DESCRIPTOR_H
#define TIPTOE_OPERAND_DESCRIPTOR_H

#include <Zydis/Decoder.h>
#include <stdbool.h>

#include "uapi/x86_operands.h"

struct x86_decoded {
	ZydisDecoderContext context;
	ZydisDecodedInstruction instruction;
};

/* The quick half, which gives the length. */
bool x86_decode(struct x86_decoded *decoded, const void *code, size_t size);
void operand_describe(const struct x86_decoded *decoded, const void *code,
		      struct tiptoe_x86_descriptor *descriptor);

/* For TIPTOE_X86_MAX_CODE bytes that do not decode. The CPU may know better. */
void operand_describe_unknown(const void *code, struct tiptoe_x86_descriptor *descriptor);

#endif
