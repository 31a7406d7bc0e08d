// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "x64_tables.h"

#define ESCAPE 0x0f
#define VEX_3 0xc4
#define VEX_2 0xc5
#define XCHG_AX_AX 0x90
#define REPNE 0xf2
#define REPEAT_PREFIXES (X64_REP_PREFIX | X64_REPNE_PREFIX)
#define MOST_PREFIXES 8

struct x64_decoding {
	const u8 *at;
	struct x64_opening opening; /* VEX's bits are moved into it; a selector is taken out */
	struct x64_row row;
	u8 opcode, modrm, vvvv;
	bool has_vex, is_256;
};

static u64 take(struct x64_decoding *from, u32 size)
{
	const u64 word = *(const isa_any_word *)from->at;

	from->at += size;
	return size ? isa_sign_extend(word, 8 * size) : 0;
}

static bool find_vex_row(struct x64_decoding *from, bool is_long)
{
	const u8 first = *from->at++, last = is_long ? *from->at++ : first & 0x7f;
	const u32 map = is_long ? first & 31 : 1;

	if (from->opening.rex || map - 1 > 2 ||
	    from->opening.prefixes & (REPEAT_PREFIXES | X64_OPERAND_PREFIX))
		return false;
	from->opening.rex = ((u8)~first >> 5 & (is_long ? 7 : X64_REX_R)) | (last >> 7) * X64_REX_W;
	from->has_vex = true;
	from->is_256 = last & 4;
	from->vvvv = (u8)~last >> 3 & 15;
	from->opcode = *from->at++;
	from->row = x64_selected[map - 1][last & 3][from->opcode];
	return true;
}

static void find_escaped_row(struct x64_decoding *from)
{
	static const u8 prefixes[] = { 0, X64_OPERAND_PREFIX, X64_REP_PREFIX, X64_REPNE_PREFIX };
	struct x64_opening *opening = &from->opening;
	const u32 map = *from->at == 0x38 ? 1 : *from->at == 0x3a ? 2 : 0;
	const u32 selector = opening->repeats == REPNE ? X64_F2 :
			     opening->repeats	       ? X64_F3 :
							 opening->prefixes & X64_OPERAND_PREFIX;

	from->at += map != 0;
	from->opcode = *from->at++;
	from->row = x64_selected[map][selector][from->opcode];
	if (from->row.kind)
		opening->prefixes &= ~prefixes[selector];
	else if (!map)
		from->row = x64_two_bytes[from->opcode];
}

static bool find_row(struct x64_decoding *from)
{
	struct x64_row *row = &from->row;

	from->opcode = *from->at++;
	if (from->opcode == ESCAPE)
		find_escaped_row(from);
	else if (from->opcode == XCHG_AX_AX && !(from->opening.rex & X64_REX_B))
		*row = (struct x64_row){ X64_NOP, .traits = X64_IGNORES_REP };
	else if (from->opcode != VEX_2 && from->opcode != VEX_3)
		*row = x64_one_byte[from->opcode];
	else if (!find_vex_row(from, from->opcode == VEX_3))
		return false;
	from->modrm = *from->at;
	if (row->kind == X64_GROUP) {
		const struct x64_row group = *row;

		*row = x64_groups[group.detail][from->modrm >> 3 & 7];
		row->sizing = row->sizing ?: group.sizing;
		row->immediate = row->immediate ?: group.immediate;
		row->layout = row->layout ?: group.layout;
	}
	return row->kind;
}

static bool has_modrm(const struct x64_decoding *from)
{
	return (from->row.layout & X64_LAYOUT_MASK) >= X64_RM;
}

static bool has_memory(const struct x64_decoding *from)
{
	return has_modrm(from) && from->modrm < 0xc0;
}

static bool is_vector(const struct x64_row *row)
{
	return row->kind >= X64_ZERO_UPPERS;
}

static bool takes_prefixes(const struct x64_decoding *from)
{
	const struct x64_row *row = &from->row;
	const u32 prefixes = from->opening.prefixes;
	const bool is_string = row->kind == X64_STRING;
	u32 allowed = 0;

	if (row->sizing == X64_STACK ? from->opening.rex & X64_REX_W :
				       row->sizing != X64_BY_W && row->sizing < X64_WHOLE)
		allowed |= X64_OPERAND_PREFIX;
	if (row->kind == X64_CALL)
		allowed |= X64_ADDRESS_PREFIX;
	if (row->traits & X64_LOCKABLE && has_memory(from))
		allowed |= X64_LOCK_PREFIX;
	if (row->traits & X64_IGNORES_REP || is_string)
		allowed |= X64_REP_PREFIX;
	if (x64_is_branch(row->kind) ||
	    (is_string && (row->detail == X64_CMPS || row->detail == X64_SCAS)))
		allowed |= X64_REPNE_PREFIX;
	if (prefixes & X64_FS_PREFIX)
		allowed |= has_memory(from) && row->kind != X64_ADDRESS ? X64_FS_PREFIX : 0;
	else
		allowed |= X64_SEGMENT_PREFIX;
	return !(prefixes & ~allowed);
}

static bool takes_vex(const struct x64_decoding *from)
{
	const u32 traits = from->row.traits, layout = from->row.layout & X64_LAYOUT_MASK;
	const bool has_vvvv = (layout == X64_REG_REG_RM || layout == X64_VVVV_RM) &&
			      !(traits & X64_LOADS_ALONE && has_memory(from));

	if (!from->has_vex)
		return !(traits & X64_ONLY_VEX);
	return traits & (X64_WITH_VEX | X64_ONLY_VEX) && (has_vvvv || !from->vvvv) &&
	       !(traits & (from->is_256 ? X64_ONLY_128 : X64_ONLY_256)) &&
	       !(traits & (from->opening.rex & X64_REX_W ? X64_ONLY_W0 : X64_ONLY_W1));
}

static bool is_allowed(const struct x64_decoding *from, u64 features)
{
	const struct x64_row *row = &from->row;
	/* With VEX, only BMI does without the registers of AVX. */
	const bool needs_avx = from->has_vex && !(row->features & (X64_HAS_BMI1 | X64_HAS_BMI2));

	return !((row->features | (needs_avx ? X64_HAS_AVX2 : 0)) & ~features) &&
	       !(row->traits & (has_memory(from) ? X64_ONLY_REGISTER : X64_ONLY_MEMORY)) &&
	       takes_prefixes(from) && takes_vex(from);
}

static void find_sizes(struct x64_op *op, const struct x64_decoding *from)
{
	const u32 sizing = from->row.sizing;
	const u32 by_prefix = from->opening.rex & X64_REX_W		  ? 8 :
			      from->opening.prefixes & X64_OPERAND_PREFIX ? 2 :
									    4;

	op->width = is_vector(&from->row) ? 16U << from->is_256 : by_prefix;
	if (sizing >= X64_1_BYTE)
		op->size = 1 << (sizing - X64_1_BYTE);
	else if (sizing >= X64_WHOLE)
		op->size = op->width >> (sizing - X64_WHOLE);
	else if (sizing == X64_HALF_SOURCE)
		op->size = by_prefix / 2;
	else if (sizing >= X64_BYTE_SOURCE)
		op->size = 1 << (sizing - X64_BYTE_SOURCE);
	else if (sizing >= X64_BYTE)
		op->size = op->width = sizing == X64_BYTE ? 1 : 8;
	else
		op->size = by_prefix;
}

static u8 name_register(const struct x64_decoding *from, u32 number, u32 size, bool is_xmm)
{
	if (is_xmm)
		return X64_XMM | number;
	if (size == 1 && number >= 4 && !from->opening.rex && !is_vector(&from->row))
		return X64_SECOND_BYTE | x64_slot(number - 4);
	return x64_slot(number);
}

static u32 extend(const struct x64_decoding *from, u32 field, u32 rex_bit)
{
	return (field & 7) | (from->opening.rex & rex_bit ? 8 : 0);
}

/* A base of X64_IP is for the caller to add, once the length is known. */
static void take_memory(struct x64_op *op, struct x64_decoding *from)
{
	const bool has_sib = x64_has_sib(from->modrm);
	const u8 sib = has_sib ? *from->at++ : from->modrm;
	const u32 index = x64_slot(extend(from, sib >> 3, X64_REX_X));

	op->flags |= X64_IN_MEMORY;
	if (!x64_lacks_base(from->modrm, sib))
		op->base = x64_slot(extend(from, sib, X64_REX_B));
	else if (!has_sib)
		op->base = X64_IP;
	if (has_sib && index != X64_SP) {
		op->index = index;
		op->shift = sib >> 6;
	}
	op->displacement = take(from, x64_displacement_size(from->modrm, sib));
}

static void take_operands(struct x64_op *op, struct x64_decoding *from)
{
	const u32 kinds = from->row.layout, layout = kinds & X64_LAYOUT_MASK;
	const bool is_xmm = kinds & X64_REG_IS_XMM;
	const u8 reg =
		name_register(from, extend(from, from->modrm >> 3, X64_REX_R), op->width, is_xmm);
	const u8 vvvv = name_register(from, from->vvvv, op->width, is_xmm);
	bool goes_to_rm = layout && layout != X64_REG_RM && layout != X64_REG_REG_RM;

	from->at += has_modrm(from);
	if (has_memory(from))
		take_memory(op, from);
	else if (layout == X64_ON_AX)
		op->base = X64_AX;
	else if (layout)
		op->base = name_register(
			from, extend(from, has_modrm(from) ? from->modrm : from->opcode, X64_REX_B),
			op->size, kinds & X64_RM_IS_XMM);

	if (layout == X64_AX_AND_OPCODE || layout == X64_RM_CL)
		op->reg = layout == X64_RM_CL ? X64_CX : X64_AX;
	else if (layout == X64_RM_REG || layout == X64_REG_REG_RM)
		op->reg = layout == X64_REG_REG_RM && from->has_vex ? vvvv : reg;
	op->flags |= layout == X64_REG_REG_RM ? X64_SWAPPED : 0;

	if (from->row.traits & X64_DISCARDS || !layout)
		op->result = X64_NOWHERE;
	else if (layout == X64_VVVV_RM && from->has_vex)
		op->result = vvvv;
	else if (goes_to_rm && has_memory(from))
		op->flags |= X64_TO_MEMORY;
	else
		op->result = goes_to_rm ? op->base : reg;
}

static void take_immediate(struct x64_op *op, struct x64_decoding *from)
{
	const u32 kind = from->row.immediate;

	if (kind == X64_ONE)
		op->immediate = 1;
	else if (kind == X64_SIGNED_BYTE)
		op->immediate = (s32)take(from, 1);
	else if (kind == X64_UNSIGNED_BYTE)
		op->immediate = (u8)take(from, 1);
	else if (kind == X64_UP_TO_DWORD)
		op->immediate = (s32)take(from, op->size < 4 ? op->size : 4);
	if (kind < X64_UP_TO_QWORD)
		return;
	op->base = kind == X64_UP_TO_QWORD ? X64_ZERO : X64_IP;
	op->displacement = take(from, kind == X64_UP_TO_QWORD ? op->size :
				      kind == X64_NEAR_TARGET ? 1 :
								4);
}

static u8 flags_of(const struct x64_op *op, const struct x64_decoding *from)
{
	const u32 prefixes = from->opening.prefixes, traits = from->row.traits;
	const bool is_aligned = traits & X64_ALWAYS_ALIGNED ||
				(op->size == 16 && !from->has_vex && !(traits & X64_NEVER_ALIGNED));
	const bool is_locked = prefixes & X64_LOCK_PREFIX ||
			       (op->kind == X64_EXCHANGE && !op->detail && has_memory(from));

	return (is_locked ? X64_LOCKED : 0) | (prefixes & X64_FS_PREFIX ? X64_IN_FS : 0) |
	       (is_aligned ? X64_ALIGNED : 0) | (from->has_vex ? X64_VEX : 0) |
	       (from->opening.rex & X64_REX_W ? X64_WIDE : 0);
}

static bool decode(struct x64_op *op, const u8 *code, u64 pc, u64 features)
{
	struct x64_decoding from = { .opening = x64_open(code, MOST_PREFIXES, true) };

	from.at = code + from.opening.size;
	if ((from.opening.prefixes & REPEAT_PREFIXES) == REPEAT_PREFIXES || !find_row(&from) ||
	    !is_allowed(&from, features))
		return false;
	*op = (struct x64_op){ .kind = from.row.kind, .detail = from.row.detail };
	op->result = X64_NOWHERE;
	op->reg = op->base = op->index = X64_ZERO;
	find_sizes(op, &from);
	take_operands(op, &from);
	take_immediate(op, &from);
	op->flags |= flags_of(op, &from);
	op->length = from.at - code;
	if (op->base == X64_IP) {
		op->base = X64_ZERO;
		op->displacement += pc + op->length;
	}
	if (op->kind == X64_STRING && from.opening.repeats)
		op->detail |= X64_REPEATS | (from.opening.repeats == REPNE ? X64_WHILE_UNEQUAL : 0);
	/* Without REX.W, processors differ in how much movsxd reads. */
	return op->length <= X64_MAX_CODE &&
	       (from.row.sizing != X64_DWORD_SOURCE || op->width == 8);
}

bool x64_decode(struct x64_op *op, const u8 *code, u64 pc, u64 features)
{
	/* An encoding that is too long is read to its end, and then a word more. */
	u64 padded[4] = { ((const isa_any_word *)code)[0], ((const isa_any_word *)code)[1] };

	if (decode(op, (const u8 *)padded, pc, features))
		return true;
	*op = (struct x64_op){};
	return false;
}
