// SPDX-License-Identifier: MIT
#include "state/hit_scan.h"

#include <stdlib.h>
#include <sys/param.h>

#include "arch/register_names.h"
#include "state/effects.h"
#include "state/index_builder.h"
#include "state/touches.h"

static int choose_register(struct hit_scan *scan, const char *name)
{
	const struct arch *arch = scan->cursor->arch;
	struct named_register reg;

	if (!register_called(arch, name, &reg) || reg.loc >= TAINT_PREDICATES ||
	    (reg.loc >= TAINT_BRANCH && reg.loc < TAINT_VECTORS)) {
		report_error("a trace of %s has no register '%s'", arch->name, name);
		return report_hint("'tiptoe at' shows those that it has");
	}
	if (reg.loc >= TAINT_VECTORS)
		scan->vector_mask = UINT64_C(1) << (reg.loc - TAINT_VECTORS) / MAX_VECTOR_BYTES;
	else if (reg.loc < TAINT_FLAGS)
		scan->reg_mask = UINT64_C(1) << reg.loc / sizeof(uint64_t);
	else
		scan->wants_flags = arch->has_nzcv;
	for (size_t slot = 0; reg.loc / 8 == TAINT_FLAGS / 8 && slot < QBDT_MAX_SLOTS; slot++)
		if (strstr(arch->reg_names[slot] ?: "", "flags"))
			scan->reg_mask = UINT64_C(1) << slot;
	return 0;
}

static void mark(struct hit_scan *scan)
{
	const struct hit_filter *filter = &scan->filter;
	const struct locspec *first = scan->loc.module ? scan->loc.instances : &scan->loc;
	const unsigned int kinds =
		(filter->kinds & SCAN_RUNS ? TOUCHES(RUN) : 0) |
		(filter->kinds & SCAN_READS ? TOUCHES(READ) | TOUCHES(BLIND_READ) : 0) |
		(filter->kinds & SCAN_WRITES ? TOUCHES(WRITE) : 0);
	struct touch_query query = { TOUCHES(THREAD), filter->tid, filter->tid + 1, scan->lowest,
				     scan->lowest + scan->total };

	if (!kinds && filter->tid)
		touches_mark(cursor_index_tables(scan->cursor), &query, scan->marks);
	else if (!kinds)
		memset(scan->marks + scan->lowest, true, scan->total);
	for (size_t i = 0; kinds && i < (scan->loc.module ? scan->loc.instance_count : 1); i++) {
		query.kinds = kinds;
		query.start = first[i].addr;
		query.end = range_end(first[i].addr, scan->loc.size);
		touches_mark(cursor_index_tables(scan->cursor), &query, scan->marks);
	}
}

static int prepare(struct hit_scan *scan, const struct index_file *index)
{
	static const struct ranges no_addresses;
	struct hit_filter *filter = &scan->filter;
	struct cursor *cursor = scan->cursor;

	scan->loc = (struct locspec){ .addr = filter->addr & cursor->arch->address_mask };
	scan->selection = (struct selection){ .count = UINT64_MAX,
					      .modules = &filter->module,
					      .module_count = !!filter->module };
	if ((filter->loc && locspec_resolve_sized(cursor, filter->loc, INT64_MAX, &scan->loc)) ||
	    (filter->reg && choose_register(scan, filter->reg)) ||
	    selection_begin(&scan->selection, cursor))
		return -1;
	scan->loc.size = filter->size ?: scan->loc.size ?: 1;
	cursor_use_index(cursor, index);
	cursor->wanted_values = &no_addresses;
	cursor->wants_reads = filter->kinds & SCAN_READS;
	scan->marks = xcalloc(index_epoch_count(index), sizeof(bool));
	scan->lowest = index_epoch_of(index, filter->first);
	if (filter->first < filter->end) {
		scan->total = index_epoch_of(index, filter->end) + 1 - scan->lowest;
		mark(scan);
	}
	return 0;
}

struct hit_scan *hit_scan_open(const struct trace *trace, const struct hit_filter *filter)
{
	const struct index_file *index = index_obtain(trace, false);
	struct hit_scan *scan = xcalloc(1, sizeof(*scan));

	scan->filter = *filter;
	scan->last_n = UINT64_MAX;
	scan->cursor = index ? cursor_open(trace, 0) : NULL;
	if (scan->cursor && !prepare(scan, index))
		return scan;
	hit_scan_close(scan);
	return NULL;
}

void hit_scan_close(struct hit_scan *scan)
{
	if (!scan)
		return;
	cursor_close(scan->cursor);
	free(scan->marks);
	free(scan->hits);
	free(scan);
}

static inline bool overlaps(const struct hit_scan *scan, uint64_t addr, uint64_t size)
{
	addr &= scan->cursor->arch->address_mask;
	if (scan->loc.module && scan->loc.instance_count > 1)
		return locspec_overlaps(&scan->loc, &scan->cursor->map, addr, size);
	return addr < range_end(scan->loc.addr, scan->loc.size) &&
	       scan->loc.addr < range_end(addr, size) &&
	       (!scan->loc.module || locspec_overlaps(&scan->loc, &scan->cursor->map, addr, size));
}

static inline bool picks_inst(const struct hit_scan *scan, const struct qbdt_record *record)
{
	const struct qbdt_inst *inst = &record->inst;
	const unsigned int kinds = scan->filter.kinds;
	const unsigned int directions =
		(kinds & SCAN_READS ? QBDT_READ : 0) | (kinds & SCAN_WRITES ? QBDT_WRITE : 0);

	if (scan->filter.reg)
		return inst->reg_mask & scan->reg_mask || inst->vector_mask & scan->vector_mask ||
		       (scan->wants_flags && inst->nzcv != record->before->nzcv);
	for (size_t i = 0; directions && i < inst->access_count; i++)
		if (inst->accesses[i].direction & directions &&
		    overlaps(scan, inst->accesses[i].addr, inst->accesses[i].size))
			return true;
	return !kinds || (kinds & SCAN_RUNS && overlaps(scan, inst->pc, 1));
}

static void take_write(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct hit_scan *scan = context;

	(void)item;
	scan->is_found |=
		effect->kind == EFFECT_WRITE && overlaps(scan, effect->addr, effect->size);
}

static bool picks_event(struct hit_scan *scan, const struct cursor_item *item)
{
	scan->is_found = item->event->type == META_READ &&
			 overlaps(scan, item->event->write.addr, meta_written_size(item->event));
	if (scan->filter.kinds & SCAN_WRITES)
		effects_visit(scan->cursor, item, take_write, scan);
	return scan->is_found && !scan->selection.module_count;
}

static void read_epoch(struct hit_scan *scan, uint32_t epoch)
{
	const struct hit_filter *filter = &scan->filter;
	struct cursor *cursor = scan->cursor;
	const struct cursor_item *item;

	cursor_enter_epoch(cursor, epoch);
	while ((item = cursor_next_in_epoch(cursor))) {
		const struct qbdt_record *record = item->record;
		const uint64_t n = record ? record->n : item->event->n - 1;

		if (record ? record->kind != QBDT_INST || !picks_inst(scan, record) :
			     !picks_event(scan, item))
			continue;
		if (n < filter->first || n >= filter->end || n == scan->last_n ||
		    (scan->count && n == scan->hits[scan->count - 1].n) ||
		    (filter->tid && item->thread->tid != filter->tid) ||
		    (record && scan->selection.module_count &&
		     !selection_has_module(&scan->selection, cursor_module_at(cursor, record->pc))))
			continue;
		ARRAY_ADD(scan->hits, scan->count, scan->capacity) =
			(struct scanned_hit){ n, record ? record->tid : 0,
					      record ? record->pc : 0 };
	}
	if (cursor_tell(cursor) != index_epoch_end(cursor->index, epoch))
		scan->has_failed =
			report_error("%s has changed while it was being read", cursor->trace->path);
}

bool hit_scan_next(struct hit_scan *scan)
{
	const bool backwards = scan->filter.backwards;

	scan->count = 0;
	scan->has_failed |= index_reader_has_failed(cursor_index_tables(scan->cursor));
	while (scan->done < scan->total && !scan->has_failed) {
		const uint32_t epoch =
			scan->lowest + (backwards ? scan->total - 1 - scan->done : scan->done);

		scan->done++;
		if (!scan->marks[epoch])
			continue;
		read_epoch(scan, epoch);
		for (size_t i = 0; backwards && i < scan->count / 2; i++) {
			const struct scanned_hit hit = scan->hits[i];

			scan->hits[i] = scan->hits[scan->count - 1 - i];
			scan->hits[scan->count - 1 - i] = hit;
		}
		if (scan->count)
			scan->last_n = scan->hits[scan->count - 1].n;
		return !scan->has_failed;
	}
	return false;
}
