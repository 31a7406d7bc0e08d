// SPDX-License-Identifier: MIT
/* The kernel moves everything by whole pages, but for the stack. */
#include "diff/shifts.h"

#include <string.h>

#include "common/alloc.h"

#define REGION_BITS 24
#define ZONE_BITS 32
#define STACK_REACH (8 << 20)
#define LOWEST_POINTER 0x10000
#define MAX_KNOWN (1 << 20)

static uint64_t region_key(uint64_t region, uint64_t shift)
{
	return map_mix(region + 1, shift);
}

/* No shift is odd, so these keys are apart from the regions'. */
static uint64_t zone_key(int run, uint64_t zone)
{
	return region_key(zone, 2 * run + 1);
}

static bool is_near_stack(const struct shifts *shifts, uint64_t a, uint64_t b)
{
	return a - shifts->sp[0] + STACK_REACH < 2 * (uint64_t)STACK_REACH &&
	       b - shifts->sp[1] + STACK_REACH < 2 * (uint64_t)STACK_REACH;
}

static bool moves_with_stack(const struct shifts *shifts, uint64_t a, uint64_t b)
{
	return b - a == shifts->sp[1] - shifts->sp[0] && is_near_stack(shifts, a, b);
}

bool shifts_learn(struct shifts *shifts, uint64_t a, uint64_t b)
{
	const uint64_t key = region_key(a >> REGION_BITS, b - a);
	uint64_t *recent = &shifts->recent[(key ^ key >> 12) % ARRAY_SIZE(shifts->recent)];

	if (*recent == key)
		return true;
	if ((b - a) % PAGE_BYTES && !moves_with_stack(shifts, a, b))
		return false;
	*recent = key;
	if (shifts->known.table.count < MAX_KNOWN) {
		*map_slot(&shifts->known, key) = shifts;
		*map_slot(&shifts->known, zone_key(0, a >> ZONE_BITS)) = shifts;
		*map_slot(&shifts->known, zone_key(1, b >> ZONE_BITS)) = shifts;
	}
	return true;
}

static bool is_shifted(const struct shifts *shifts, uint64_t a, uint64_t b)
{
	const uint64_t region = a >> REGION_BITS;

	if (a < LOWEST_POINTER || b < LOWEST_POINTER)
		return false;
	return moves_with_stack(shifts, a, b) ||
	       map_get(&shifts->known, region_key(region, b - a)) ||
	       map_get(&shifts->known, region_key(region - 1, b - a)) ||
	       map_get(&shifts->known, region_key(region + 1, b - a));
}

bool shifts_explain(const struct shifts *shifts, uint64_t a, uint64_t b)
{
	/* A signature takes the bits that addresses leave free, and kernels differ in how many. */
	static const uint64_t masks[] = { (UINT64_C(1) << 48) - 1, (UINT64_C(1) << 39) - 1 };

	if (shifts->arch != &arch_arm64)
		return is_shifted(shifts, a, b);
	return is_shifted(shifts, a & masks[0], b & masks[0]) ||
	       is_shifted(shifts, a & masks[1], b & masks[1]);
}

static bool is_in_zone(const struct shifts *shifts, int run, uint64_t addr)
{
	const uint64_t zone = addr >> ZONE_BITS;

	return zone && (map_get(&shifts->known, zone_key(run, zone)) ||
			map_get(&shifts->known, zone_key(run, zone - 1)) ||
			map_get(&shifts->known, zone_key(run, zone + 1)));
}

bool shifts_may_explain(const struct shifts *shifts, uint64_t a, uint64_t b)
{
	if (shifts_explain(shifts, a, b))
		return true;
	a &= shifts->arch->address_mask;
	b &= shifts->arch->address_mask;
	/* Among low addresses, any number would pass. */
	if (a >> ZONE_BITS && is_near_stack(shifts, a, b))
		return true;
	return (b - a) % PAGE_BYTES == 0 && is_in_zone(shifts, 0, a) && is_in_zone(shifts, 1, b);
}

bool modules_are_twins(const struct module *a, const struct module *b)
{
	if (!a || !b || !strcmp(a->name, "[anon]"))
		return false;
	return !strcmp(a->name, b->name) ||
	       (meta_get_flag(a->json, "main") && meta_get_flag(b->json, "main"));
}

void shifts_init(struct shifts *shifts, const struct replay *a, const struct replay *b)
{
	json_t *bases = json_object();
	const struct module *module;

	*shifts = (struct shifts){ .arch = a->arch };
	STAILQ_FOREACH(module, &a->places.modules, link)
		json_object_set(bases, module->name, json_object_get(module->json, "base"));
	STAILQ_FOREACH(module, &b->places.modules, link)
		if (meta_has(bases, module->name))
			shifts_learn(shifts, meta_get_number(bases, module->name),
				     meta_get_number(module->json, "base"));
	json_decref(bases);
}

void shifts_free(struct shifts *shifts)
{
	map_free(&shifts->known, NULL);
}
