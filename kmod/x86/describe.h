/* SPDX-License-Identifier: GPL-2.0-only */
/* Descriptors for the instructions that the interpreter knows, so that the daemon need not be asked. */
#ifndef TIPTOE_DESCRIBE_H
#define TIPTOE_DESCRIBE_H

#include "isa/x86/x64_op.h"
#include "uapi/x86_operands.h"

/* It holds only at the op's address, and lacks the code. Context: Any. */
void tiptoe_describe(struct tiptoe_x86_descriptor *descriptor, const struct x64_op *op);

#endif
