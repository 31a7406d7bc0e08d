// SPDX-License-Identifier: GPL-2.0-only
#include "operands.h"

#include <asm/debugreg.h>
#include <asm/fpu/xstate.h>
#include <asm/msr.h>

#include "compat.h"
#include "thread.h"
#include "x86_peek.h"
#include "xstate.h"

#define PIECE 16

static bool is_write(const struct tiptoe_x86_operand *operand)
{
	return operand->flags & TIPTOE_X86_WRITE;
}

static bool writes(const struct tiptoe_x86_descriptor *descriptor)
{
	return is_write(&descriptor->operands[descriptor->operand_count - 1]);
}

static u64 slot_before(const struct tiptoe_arch_thread *arch, const struct x86_prepared *prepared,
		       unsigned int slot)
{
	return slot == TIPTOE_X86_IP ? prepared->pc + prepared->descriptor.length :
				       arch->regs.slots[slot];
}

static u64 shorten(const struct tiptoe_x86_operand *operand, u64 value)
{
	return operand->flags & TIPTOE_X86_SHORT_ADDRESS ? (u32)value : value;
}

/* In the kernel, the target's gs base is the inactive one. */
static u64 linear_address(const struct tiptoe_x86_operand *operand, u64 offset)
{
	u64 base = 0;

	if (unlikely(operand->flags & (TIPTOE_X86_FS | TIPTOE_X86_GS)))
		rdmsrq(operand->flags & TIPTOE_X86_FS ? MSR_FS_BASE : MSR_KERNEL_GS_BASE, base);
	return base + shorten(operand, offset);
}

static u64 active_lanes(struct tiptoe_workspace *workspace,
			const struct tiptoe_x86_operand *operand)
{
	unsigned int count = operand->size / operand->element;
	u8 mask[X86_VECTOR_BYTES];
	u64 lanes = 0;

	if (operand->flags & TIPTOE_X86_OPMASK)
		return tiptoe_read_opmask(workspace, operand->mask) & GENMASK_ULL(count - 1, 0);
	tiptoe_read_wide(workspace, operand->mask, mask);
	for (unsigned int i = 0; i < count; i++)
		lanes |= (u64)(mask[(i + 1) * operand->element - 1] >> 7) << i;
	return lanes;
}

static void add_span(struct x86_prepared *prepared, const struct tiptoe_x86_operand *operand,
		     u64 offset, u32 size, u32 lane)
{
	unsigned int number = operand - prepared->descriptor.operands;

	prepared->spans[prepared->span_count++] = (struct x86_span){
		.addr = linear_address(operand, offset),
		.size = size,
		.old_at = number * TIPTOE_X86_MAX_OPERAND + lane * operand->element,
		.operand = number,
		.lane = lane,
	};
}

/* At most 32 spans: every other one of 64 lanes. */
static noinline void add_lanes(struct tiptoe_workspace *workspace, struct x86_prepared *prepared,
			       const struct tiptoe_x86_operand *operand, u64 offset)
{
	unsigned long lanes = active_lanes(workspace, operand);
	unsigned int element = operand->element, lane, end;
	union {
		u8 bytes[X86_VECTOR_BYTES];
		s32 narrow[X86_VECTOR_BYTES / 4];
		s64 wide[X86_VECTOR_BYTES / 8];
	} indexes;

	if (operand->form == TIPTOE_X86_PACKED && lanes)
		lanes = GENMASK_ULL(hweight64(lanes) - 1, 0);
	if (operand->form != TIPTOE_X86_GATHERED) {
		for_each_set_bitrange(lane, end, &lanes, BITS_PER_LONG)
			add_span(prepared, operand, offset + lane * element, (end - lane) * element,
				 lane);
		return;
	}
	tiptoe_read_wide(workspace, operand->index, indexes.bytes);
	for_each_set_bit(lane, &lanes, BITS_PER_LONG) {
		u64 index = operand->index_size == 4 ? indexes.narrow[lane] : indexes.wide[lane];

		add_span(prepared, operand, offset + (index << operand->shift), element, lane);
	}
}

static void add_operand(struct tiptoe_arch_thread *arch, struct x86_prepared *prepared,
			const struct tiptoe_x86_operand *operand)
{
	u64 offset = slot_before(arch, prepared, operand->base) + operand->displacement;
	unsigned int bits = 8 * operand->size;

	if (unlikely(operand->form == TIPTOE_X86_BYTE_INDEX))
		offset += (u8)arch->regs.slots[operand->index];
	else if (likely(operand->form != TIPTOE_X86_GATHERED))
		offset += arch->regs.slots[operand->index] << operand->shift;
	if (unlikely(operand->form == TIPTOE_X86_BIT_STRING))
		offset +=
			(sign_extend64(arch->regs.slots[operand->mask], bits - 1) >> __ffs(bits)) *
			operand->size;
	if (unlikely(operand->form >= TIPTOE_X86_MASKED && operand->form <= TIPTOE_X86_GATHERED))
		add_lanes(arch->workspace, prepared, operand, offset);
	else
		add_span(prepared, operand, offset, operand->size, 0);
}

static bool is_area(const struct tiptoe_x86_operand *operand)
{
	return operand->form >= TIPTOE_X86_SAVE_ALL;
}

const struct x86_span *tiptoe_operands_prepare(struct tiptoe_arch_thread *arch,
					       struct x86_prepared *prepared)
{
	const struct tiptoe_x86_descriptor *descriptor = &prepared->descriptor;
	const struct x86_span *absent = NULL;

	if (unlikely(descriptor->flow == TIPTOE_X86_REPEATS) &&
	    !shorten(descriptor->operands, arch->regs.slots[TIPTOE_X86_CX]))
		return NULL;
	for (int i = 0; i < descriptor->operand_count; i++)
		add_operand(arch, prepared, &descriptor->operands[i]);
	for (u32 i = 0; i < prepared->span_count; i++) {
		struct x86_span *span = &prepared->spans[i];
		const struct tiptoe_x86_operand *operand = &descriptor->operands[span->operand];

		if (operand->source != TIPTOE_X86_IN_MEMORY || is_write(operand) ||
		    is_area(operand))
			continue;
		span->has_old = tiptoe_peek(span->addr, prepared->old + span->old_at, span->size);
		if (unlikely(!span->has_old) && writes(descriptor))
			absent = span;
	}
	return absent;
}

static u64 end_of(const struct x86_prepared *prepared, const struct x86_span *span)
{
	return span->addr + (is_area(&prepared->descriptor.operands[span->operand]) ?
				     tiptoe_xstate_size() :
				     span->size);
}

struct tiptoe_span tiptoe_arch_store_span(struct tiptoe_thread *thread)
{
	const struct x86_prepared *next = &thread->arch.workspace->next;
	struct tiptoe_span stores = { U64_MAX, 0 };

	for (const struct x86_span *span = next->spans; span < next->spans + next->span_count;
	     span++) {
		if (!is_write(&next->descriptor.operands[span->operand]))
			continue;
		stores.start = min(stores.start, span->addr);
		stores.end = max(stores.end, end_of(next, span));
	}
	return stores.end ? stores : (struct tiptoe_span){};
}

bool tiptoe_operands_hit_watchpoint(const struct x86_prepared *prepared)
{
	unsigned long control = __this_cpu_read(cpu_dr7);

	for (int i = 0; control & DR_GLOBAL_ENABLE_MASK && i < HBP_NUM; i++) {
		unsigned long kind = control >> (DR_CONTROL_SHIFT + i * DR_CONTROL_SIZE), start,
			      size;

		if (!(control >> i * DR_ENABLE_SIZE & DR_GLOBAL_ENABLE) || !(kind & DR_RW_READ))
			continue;
		get_debugreg(start, i);
		size = (const u8[]){ 1, 2, 8, 4 }[kind >> 2 & 3];
		for (const struct x86_span *span = prepared->spans;
		     span < prepared->spans + prepared->span_count; span++)
			if (span->addr < start + size && start < end_of(prepared, span) &&
			    ((kind & DR_RW_READ) == DR_RW_READ ||
			     is_write(&prepared->descriptor.operands[span->operand])))
				return true;
	}
	return false;
}

/* Returns an access without a value, which has room for one, or NULL. */
static struct tiptoe_access *begin_access(struct x86_sink *sink, bool write, u64 addr, u32 size)
{
	struct tiptoe_access *access = sink->cursor;
	u32 words = DIV_ROUND_UP(size, 8), pieces = sink->pieces + DIV_ROUND_UP(size, PIECE);

	if (unlikely(pieces > TIPTOE_MAX_PIECES || (void *)(access->value + words) > sink->end)) {
		sink->is_incomplete = true;
		return NULL;
	}
	sink->pieces = pieces;
	access->addr = addr;
	access->size = size;
	access->flags = write ? TIPTOE_ACCESS_WRITE : 0;
	access->value[words - 1] = 0;
	return access;
}

static void end_access(struct x86_sink *sink, struct tiptoe_access *access, bool has_value)
{
	access->flags |= has_value ? 0 : TIPTOE_ACCESS_NO_VALUE;
	sink->cursor = access->value + (has_value ? DIV_ROUND_UP(access->size, 8) : 0);
}

static u64 low_bytes(u64 value, unsigned int size)
{
	return size < 8 ? value & ((1ULL << 8 * size) - 1) : value;
}

static void take_from_registers(const struct tiptoe_arch_thread *arch,
				const struct x86_prepared *prepared,
				const struct tiptoe_x86_operand *operand,
				const struct x86_registers *after, u64 *value)
{
	const struct x86_registers *regs = is_write(operand) ? &arch->regs : after;
	u64 low = is_write(operand) ? slot_before(arch, prepared, operand->value) :
				      after->slots[operand->value];
	unsigned int size = operand->size;
	u64 high = regs->slots[operand->upper_value];

	if (operand->source == TIPTOE_X86_IN_IMMEDIATE) {
		low = prepared->descriptor.immediate;
	} else if (operand->source == TIPTOE_X86_IN_SECOND_BYTE) {
		low >>= 8;
	} else if (operand->source == TIPTOE_X86_IN_SUM) {
		low += after->slots[operand->value];
	} else if (operand->source == TIPTOE_X86_IN_VECTOR) {
		low = regs->vectors[operand->value][0];
		high = regs->vectors[operand->value][1];
	} else if (operand->source == TIPTOE_X86_IN_TWO_SLOTS && size <= 8) {
		low = (u32)low | high << 32;
	}
	value[0] = low_bytes(low, size);
	if (size > 8)
		value[1] = low_bytes(high, size - 8);
}

/*
 * A read is believed if memory held the same before and after. With a lock prefix, others are
 * expected to write meanwhile, and a pair of their changes could cancel out.
 */
static bool take_from_memory(const struct x86_prepared *prepared, const struct x86_span *span,
			     bool write, void *value)
{
	const u8 *old = prepared->old + span->old_at;

	if (unlikely(prepared->descriptor.flags & TIPTOE_X86_LOCKED) &&
	    !tiptoe_is_private(span->addr, span->size, prepared->runs_alone))
		return false;
	if (write)
		return tiptoe_peek(span->addr, value, span->size);
	if (writes(&prepared->descriptor))
		return span->has_old && memcpy(value, old, span->size);
	if (tiptoe_peek(span->addr, value, span->size))
		return !span->has_old || !memcmp(value, old, span->size);
	return false;
}

static void add_part(struct x86_sink *sink, bool write, u64 area, struct x86_part part)
{
	struct tiptoe_access *access = begin_access(sink, write, area + part.offset, part.size);

	if (access)
		end_access(sink, access, tiptoe_peek(access->addr, access->value, access->size));
}

/* The header says which features were in use, both after saving and before restoring. */
static noinline void add_area(const struct tiptoe_arch_thread *arch,
			      const struct tiptoe_x86_operand *operand, u64 area,
			      struct x86_sink *sink)
{
	static const struct x86_part control = { 0, 24 }, mxcsr = { 24, 8 }, x87 = { 32, 128 },
				     xmm = { 160, 256 };
	u64 asked = arch->regs.slots[TIPTOE_X86_AX] & tiptoe_xstate_features(), header[2];
	bool write = operand->form != TIPTOE_X86_RESTORE, has_mxcsr;
	unsigned long moved = asked;
	unsigned int feature = XFEATURE_YMM;
	u32 header_size = 8;

	if (!tiptoe_peek(area + X86_XSAVE_HEADER, header, sizeof(header))) {
		sink->is_incomplete = true;
		return;
	}
	if (operand->form != TIPTOE_X86_SAVE_ALL)
		moved &= header[0];
	if (operand->form >= TIPTOE_X86_SAVE_COMPACTED)
		header_size = write ? 16 : 64;
	else
		header[1] = 0;
	has_mxcsr = header[1] & XCOMP_BV_COMPACTED_FORMAT ?
			    moved & XFEATURE_MASK_SSE :
			    asked & (XFEATURE_MASK_SSE | XFEATURE_MASK_YMM);
	if (moved & XFEATURE_MASK_FP)
		add_part(sink, write, area, control);
	if (has_mxcsr)
		add_part(sink, write, area, mxcsr);
	if (moved & XFEATURE_MASK_FP)
		add_part(sink, write, area, x87);
	if (moved & XFEATURE_MASK_SSE)
		add_part(sink, write, area, xmm);
	add_part(sink, write, area, (struct x86_part){ X86_XSAVE_HEADER, header_size });
	for_each_set_bit_from(feature, &moved, BITS_PER_LONG)
		add_part(sink, write, area, tiptoe_xstate_part(feature, header[1]));
}

static bool took_place(struct tiptoe_arch_thread *arch, const struct x86_prepared *prepared,
		       const struct x86_span *span, const struct x86_registers *after)
{
	const struct tiptoe_x86_operand *operand = &prepared->descriptor.operands[span->operand];

	/* A gather that faults halfway traps first, with the mask clear for the lanes it has done. */
	if (unlikely(operand->form == TIPTOE_X86_GATHERED) &&
	    after->slots[TIPTOE_X86_IP] == prepared->pc)
		return !(active_lanes(arch->workspace, operand) >> span->lane & 1);
	return !(operand->flags & TIPTOE_X86_IF_EQUAL) ||
	       after->slots[TIPTOE_X86_FLAGS] & X86_EFLAGS_ZF;
}

void tiptoe_operands_record(struct tiptoe_arch_thread *arch, const struct x86_prepared *prepared,
			    const struct x86_registers *after, struct x86_sink *sink)
{
	const struct tiptoe_x86_descriptor *descriptor = &prepared->descriptor;

	/* A hypervisor may run several iterations at once. */
	if (unlikely(descriptor->flow == TIPTOE_X86_REPEATS) && prepared->span_count)
		sink->is_incomplete |=
			shorten(descriptor->operands,
				arch->regs.slots[TIPTOE_X86_CX] - after->slots[TIPTOE_X86_CX]) != 1;
	for (u32 i = 0; i < prepared->span_count; i++) {
		const struct x86_span *span = &prepared->spans[i];
		const struct tiptoe_x86_operand *operand = &descriptor->operands[span->operand];
		struct tiptoe_access *access;
		bool has_value = true;

		if (unlikely(is_area(operand))) {
			add_area(arch, operand, span->addr, sink);
			continue;
		}
		if (!took_place(arch, prepared, span, after))
			continue;
		access = begin_access(sink, is_write(operand), span->addr, span->size);
		if (!access)
			return;
		if (operand->source == TIPTOE_X86_IN_MEMORY)
			has_value =
				take_from_memory(prepared, span, is_write(operand), access->value);
		else
			take_from_registers(arch, prepared, operand, after, access->value);
		end_access(sink, access, has_value);
	}
}
