// SPDX-License-Identifier: MIT
/* The kernel moves everything by whole pages, but for the stack. */
#include "analysis/diff/slides.h"

#include <string.h>

#include "util/alloc.h"

#define REGION_BITS 24
#define ZONE_BITS 32
#define STACK_REACH (8 << 20)
#define LOWEST_POINTER 0x10000
#define MAX_KNOWN (1 << 20)

static uint64_t region_key(uint64_t region, uint64_t slide)
{
	return map_mix(region + 1, slide);
}

/* No slide is odd, so these keys are apart from the regions'. */
static uint64_t zone_key(int run, uint64_t zone)
{
	return region_key(zone, 2 * run + 1);
}

static bool is_near_stack(const struct slides *slides, uint64_t a, uint64_t b)
{
	return a - slides->sp[0] + STACK_REACH < 2 * (uint64_t)STACK_REACH &&
	       b - slides->sp[1] + STACK_REACH < 2 * (uint64_t)STACK_REACH;
}

static bool moves_with_stack(const struct slides *slides, uint64_t a, uint64_t b)
{
	return b - a == slides->sp[1] - slides->sp[0] && is_near_stack(slides, a, b);
}

bool slides_learn(struct slides *slides, uint64_t a, uint64_t b)
{
	const uint64_t key = region_key(a >> REGION_BITS, b - a);
	uint64_t *recent = &slides->recent[(key ^ key >> 12) % ARRAY_SIZE(slides->recent)];

	if (*recent == key)
		return true;
	if ((b - a) % PAGE_BYTES && !moves_with_stack(slides, a, b))
		return false;
	*recent = key;
	if (map_count(&slides->known) < MAX_KNOWN) {
		*map_slot(&slides->known, key) = slides;
		*map_slot(&slides->known, zone_key(0, a >> ZONE_BITS)) = slides;
		*map_slot(&slides->known, zone_key(1, b >> ZONE_BITS)) = slides;
	}
	return true;
}

static bool has_known_slide(const struct slides *slides, uint64_t a, uint64_t b)
{
	const uint64_t region = a >> REGION_BITS;

	if (a < LOWEST_POINTER || b < LOWEST_POINTER)
		return false;
	return moves_with_stack(slides, a, b) ||
	       map_get(&slides->known, region_key(region, b - a)) ||
	       map_get(&slides->known, region_key(region - 1, b - a)) ||
	       map_get(&slides->known, region_key(region + 1, b - a));
}

bool slides_explain(const struct slides *slides, uint64_t a, uint64_t b)
{
	/* A signature takes the bits that addresses leave free, and kernels differ in how many. */
	static const uint64_t masks[] = { (UINT64_C(1) << 48) - 1, (UINT64_C(1) << 39) - 1 };

	if (slides->arch != &arch_arm64)
		return has_known_slide(slides, a, b);
	return has_known_slide(slides, a & masks[0], b & masks[0]) ||
	       has_known_slide(slides, a & masks[1], b & masks[1]);
}

static bool is_in_zone(const struct slides *slides, int run, uint64_t addr)
{
	const uint64_t zone = addr >> ZONE_BITS;

	return zone && (map_get(&slides->known, zone_key(run, zone)) ||
			map_get(&slides->known, zone_key(run, zone - 1)) ||
			map_get(&slides->known, zone_key(run, zone + 1)));
}

bool slides_may_explain(const struct slides *slides, uint64_t a, uint64_t b)
{
	if (slides_explain(slides, a, b))
		return true;
	a &= slides->arch->address_mask;
	b &= slides->arch->address_mask;
	/* Among low addresses, any number would pass. */
	if (a >> ZONE_BITS && is_near_stack(slides, a, b))
		return true;
	return (b - a) % PAGE_BYTES == 0 && is_in_zone(slides, 0, a) && is_in_zone(slides, 1, b);
}

bool slides_modules_match(const struct module *a, const struct module *b)
{
	if (!a || !b || !strcmp(a->name, "[anon]"))
		return false;
	return !strcmp(a->name, b->name) || (a->is_main && b->is_main);
}

void slides_init(struct slides *slides, const struct cursor *a, const struct cursor *b)
{
	json_t *bases = json_object();
	const struct module *module;

	*slides = (struct slides){ .arch = a->arch };
	STAILQ_FOREACH(module, &a->trace->modules.list, link)
		json_put(bases, module->name, json_hex(module->base));
	STAILQ_FOREACH(module, &b->trace->modules.list, link)
		if (json_has(bases, module->name))
			slides_learn(slides, json_get_number(bases, module->name), module->base);
	json_decref(bases);
}

void slides_free(struct slides *slides)
{
	map_free(&slides->known, NULL);
}
