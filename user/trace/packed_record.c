// SPDX-License-Identifier: MIT
#include "trace/packed_record.h"

enum {
	HAS_VALUE = 1 << 2, /* above an access's direction */
	HAS_OLD_VALUE = 1 << 3,
	SIZE_IS_MINIMUM = 1 << 4,
};

struct packed_head {
	uint64_t n, syscalls, tid, pc;
	uint8_t kind, has_state;

	/* Of an instruction. */
	uint8_t code_size, nzcv, hint, has_svc, access_count, reserved;
	uint64_t reg_mask, vector_mask;
};

static void pack_inst(struct bytes *to, const struct qbdt_inst *inst, bool keeps_values)
{
	bytes_append(to, inst->code, inst->code_size);
	bytes_append(to, inst->regs, __builtin_popcountll(inst->reg_mask) * sizeof(*inst->regs));
	if (inst->vector_mask)
		bytes_append(to, inst->vectors,
			     __builtin_popcount(inst->vector_mask) * sizeof(*inst->vectors));
	if (inst->svc)
		bytes_append(to, inst->svc, sizeof(*inst->svc));
	for (size_t i = 0; i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];
		const bool has_value =
			access->value && (keeps_values || access->direction == QBDT_READ);

		bytes_append(to, &access->addr, sizeof(access->addr));
		bytes_put(to, access->size);
		bytes_put(to, access->direction | (has_value ? HAS_VALUE : 0) |
				      (access->old_value ? HAS_OLD_VALUE : 0) |
				      (access->size_is_minimum ? SIZE_IS_MINIMUM : 0));
		if (has_value)
			bytes_append(to, access->value, access->size);
		if (access->old_value)
			bytes_append(to, access->old_value, access->size);
	}
}

void record_pack(struct bytes *to, const struct qbdt_record *record, unsigned int flags)
{
	const struct qbdt_inst *inst = record->kind == QBDT_INST ? &record->inst : NULL;
	struct packed_head head = {
		record->n,  record->syscalls, record->tid,
		record->pc, record->kind,     .has_state = flags & PACK_STATE && record->before
	};

	if (inst) {
		head.code_size = inst->code_size;
		head.nzcv = inst->nzcv;
		head.hint = inst->hint;
		head.has_svc = !!inst->svc;
		head.access_count = inst->access_count;
		head.reg_mask = inst->reg_mask;
		head.vector_mask = inst->vector_mask;
	}
	bytes_append(to, &head, sizeof(head));
	if (head.has_state)
		bytes_append(to, record->before, sizeof(*record->before));
	if (inst) {
		pack_inst(to, inst, flags & PACK_VALUES);
	} else if (record->kind == QBDT_ANCHOR) {
		bytes_append(to, record->anchor, sizeof(*record->anchor));
	} else if (record->kind == QBDT_EVENT) {
		bytes_put(to, record->event.type);
		bytes_put(to, record->event.addr);
		bytes_put(to, record->event.site);
	} else if (record->kind == QBDT_SVC) {
		bytes_append(to, &record->svc, sizeof(record->svc));
	} else {
		const size_t size = flags & PACK_VALUES ? record->image.contents.size : 0;

		bytes_put(to, record->image.addr);
		bytes_put(to, size);
		bytes_append(to, record->image.contents.data, size);
	}
}

static void unpack_inst(struct bytes_view *from, const struct packed_head *head,
			struct unpacked_record *to)
{
	const char *code = bytes_take(from, head->code_size).at;

	to->record.inst = (struct qbdt_inst){ head->pc,		  head->code_size ? code : NULL,
					      head->code_size,	  head->nzcv,
					      head->hint,	  head->vector_mask,
					      head->reg_mask,	  to->regs,
					      to->vectors,	  to->accesses,
					      head->access_count, head->has_svc ? &to->svc : NULL };
	bytes_copy(from, to->regs, __builtin_popcountll(head->reg_mask) * sizeof(*to->regs));
	bytes_copy(from, to->vectors,
		   __builtin_popcountll(head->vector_mask) * sizeof(*to->vectors));
	bytes_copy(from, &to->svc, head->has_svc ? sizeof(to->svc) : 0);
	for (struct qbdt_access *access = to->accesses; access < to->accesses + head->access_count;
	     access++) {
		unsigned int bits;

		bytes_copy(from, &access->addr, sizeof(access->addr));
		access->size = bytes_get(from);
		bits = bytes_get(from);
		access->direction = bits & (QBDT_READ | QBDT_WRITE);
		access->size_is_minimum = bits & SIZE_IS_MINIMUM;
		access->value = bits & HAS_VALUE ? bytes_take(from, access->size).at : NULL;
		access->old_value = bits & HAS_OLD_VALUE ? bytes_take(from, access->size).at : NULL;
	}
}

void record_unpack(struct bytes_view *from, struct unpacked_record *to)
{
	struct qbdt_record *record = &to->record;
	struct packed_head head;

	bytes_copy(from, &head, sizeof(head));
	bytes_copy(from, &to->before, head.has_state ? sizeof(to->before) : 0);
	record->kind = head.kind;
	record->n = head.n;
	record->syscalls = head.syscalls;
	record->tid = head.tid;
	record->pc = head.pc;
	record->offset = 0;
	record->flaw = NULL;
	record->before = head.has_state ? &to->before : NULL;
	if (head.kind == QBDT_INST) {
		unpack_inst(from, &head, to);
	} else if (head.kind == QBDT_ANCHOR) {
		bytes_copy(from, &to->anchor, sizeof(to->anchor));
		record->anchor = &to->anchor;
	} else if (head.kind == QBDT_EVENT) {
		record->event.type = bytes_get(from);
		record->event.addr = bytes_get(from);
		record->event.site = bytes_get(from);
	} else if (head.kind == QBDT_SVC) {
		bytes_copy(from, &record->svc, sizeof(record->svc));
	} else {
		record->image.addr = bytes_get(from);
		record->image.contents.size = bytes_get(from);
		record->image.contents.data = bytes_take(from, record->image.contents.size).at;
	}
}
