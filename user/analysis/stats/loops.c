// SPDX-License-Identifier: MIT
/*
 * This needs no dominators and no backward branch, so it holds for any layout of the code. Each
 * instruction goes onto the path once and comes off once.
 */
#include "analysis/stats/loops.h"

#include "util/alloc.h"

#define MAX_STEPS 4000000
#define MAX_PARKED 1000000

struct path_step {
	struct loop *loop;
	uint64_t trips;
	uint32_t earlier_height; /* of the same instruction in a caller, or 0 */
};

static uint64_t key_of(const struct loop *loop, const struct path *path)
{
	return (uint64_t)path->id << 32 | loop->id;
}

static void change_path(struct loops *loops, struct loop *loop, struct path *path)
{
	if (loop->height && loops->parked.table.count < MAX_PARKED)
		*map_slot(&loops->parked, key_of(loop, loop->path)) =
			(void *)(uintptr_t)loop->height;
	else if (loop->height)
		loops->was_full = true;
	loop->height = (uintptr_t)map_take(&loops->parked, key_of(loop, path));
	loop->path = path;
}

void loops_leave(struct loops *loops, struct path *path, size_t floor)
{
	for (; path->height > floor; path->height--, loops->steps--) {
		const struct path_step *step = &path->steps[path->height - 1];
		struct loop *loop = step->loop;

		if (loop->path != path)
			change_path(loops, loop, path);
		loop->height = step->earlier_height;
		loop->trips += step->trips;
		if (!loop->entries++ || step->trips < loop->fewest)
			loop->fewest = step->trips;
		if (step->trips > loop->most)
			loop->most = step->trips;
	}
}

void loops_step(struct loops *loops, struct path *path, size_t floor, struct loop *loop)
{
	if (loop->path != path)
		change_path(loops, loop, path);
	if (loop->height > floor) {
		loops_leave(loops, path, loop->height);
		path->steps[loop->height - 1].trips++;
		return;
	}
	if (loops->steps == MAX_STEPS) {
		loops->was_full = true;
		return;
	}
	if (path->height == path->capacity)
		path->steps =
			xgrow(path->steps, &path->capacity, path->height + 1, sizeof(*path->steps));
	path->steps[path->height] = (struct path_step){ loop, 1, loop->height };
	loop->height = ++path->height;
	loops->steps++;
}
