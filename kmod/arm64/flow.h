/* SPDX-License-Identifier: GPL-2.0-only */
/* What kind of unconditional branch an instruction is, with the pointer-authenticated forms. */
#ifndef TIPTOE_FLOW_H
#define TIPTOE_FLOW_H

#include "a64_decode.h"
#include "frames.h"

static __always_inline enum tiptoe_flow tiptoe_branch_flow(u32 code)
{
	static const u8 by_opcode[] = { TIPTOE_FLOW_INDIRECT_JUMP, TIPTOE_FLOW_CALL,
					TIPTOE_FLOW_RETURN, TIPTOE_FLOW_OTHER };

	if (a64_bits(code, 28, 26) != 5)
		return TIPTOE_FLOW_OTHER;
	if (a64_matches(code, 0x7c000000, 0x14000000))
		return code >> 31 ? TIPTOE_FLOW_CALL : TIPTOE_FLOW_JUMP;
	if (a64_matches(code, 0xfe800000, 0xd6000000))
		return by_opcode[a64_bits(code, 22, 21)];
	return a64_matches(code, 0xffc0001f, 0x5500001f) ? TIPTOE_FLOW_RETURN : TIPTOE_FLOW_OTHER;
}

static __always_inline bool tiptoe_branch_changes_frame(u32 code)
{
	enum tiptoe_flow flow = tiptoe_branch_flow(code);

	return flow != TIPTOE_FLOW_OTHER && flow != TIPTOE_FLOW_JUMP;
}

#endif
