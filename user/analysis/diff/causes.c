// SPDX-License-Identifier: MIT
#include "analysis/diff/causes.h"

#include "util/ranges.h"
#include "util/report.h"

#define MAX_MIB 256

/* A larger range, which only a mapping has, is not given pages. */
#define MAX_SET_BYTES (16 << 20)

/* The two bits of each byte's cause. */
struct page {
	uint64_t low, high;
};

void causes_init(struct causes *causes)
{
	*causes = (struct causes){ .memory.page_size = sizeof(struct page) };
}

void causes_free(struct causes *causes)
{
	radix_clear(&causes->memory);
}

void causes_set_registers(struct causes *causes, struct registers registers, enum cause cause)
{
	for (uint64_t mask = registers.general; mask; mask &= mask - 1)
		causes->general[__builtin_ctzll(mask)] = cause;
	for (uint32_t mask = registers.vectors; mask; mask &= mask - 1)
		causes->vectors[__builtin_ctz(mask)] = cause;
	if (registers.flags)
		causes->flags = cause;
}

enum cause causes_of_registers(const struct causes *causes, struct registers registers)
{
	enum cause cause = registers.flags ? causes->flags : CAUSE_UNKNOWN;

	for (uint64_t mask = registers.general; mask; mask &= mask - 1)
		cause = worse(cause, causes->general[__builtin_ctzll(mask)]);
	for (uint32_t mask = registers.vectors; mask; mask &= mask - 1)
		cause = worse(cause, causes->vectors[__builtin_ctz(mask)]);
	return cause;
}

static void set_in_page(void *context, void *item, uint64_t first, uint64_t last)
{
	const enum cause cause = *(enum cause *)context;
	const uint64_t mask = radix_mask(first, last);
	struct page *page = item;

	page->low = cause & 1 ? page->low | mask : page->low & ~mask;
	page->high = cause & 2 ? page->high | mask : page->high & ~mask;
}

static void make_room(struct causes *causes)
{
	if (!causes->has_overflowed) {
		report_warning("the runs differ in more memory than %d MiB can keep track of; some "
			       "old differences may be taken for new ones",
			       MAX_MIB);
	}
	causes->has_overflowed = true;
	radix_clear(&causes->memory);
}

void causes_set_memory(struct causes *causes, uint64_t addr, uint64_t size, enum cause cause)
{
	const uint64_t end = range_end(addr, size);

	if (addr < end && size > (cause ? MAX_SET_BYTES : RADIX_PAGE_BYTES)) {
		radix_visit(&causes->memory, addr, end - 1, set_in_page, &cause);
		return;
	}
	if (causes->memory.bytes > (size_t)MAX_MIB << 20)
		make_room(causes);
	for (uint64_t first = addr, last; first < end; first = last + 1) {
		struct page *page = radix_page(&causes->memory, first, cause != CAUSE_UNKNOWN);

		last = radix_last(first, end);
		if (page)
			set_in_page(&cause, page, first, last);
	}
}

enum cause causes_of_memory(struct causes *causes, uint64_t addr, uint64_t size)
{
	const uint64_t end = range_end(addr, size);
	enum cause cause = CAUSE_UNKNOWN;

	for (uint64_t first = addr, last; first < end; first = last + 1) {
		const struct page *page = radix_page(&causes->memory, first, false);
		const uint64_t mask = radix_mask(first, last = radix_last(first, end));

		if (page && page->high & mask)
			cause = worse(cause,
				      page->high & page->low & mask ? CAUSE_INPUT : CAUSE_CHANCE);
		else if (page && page->low & mask)
			cause = worse(cause, CAUSE_ADDRESSES);
	}
	return cause;
}
