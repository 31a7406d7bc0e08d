// SPDX-License-Identifier: MIT
#include "record/planner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/alloc.h"
#include "record/resolve.h"
#include "record/suggest.h"

#define WATCH_WORD sizeof(uint64_t)
#define ANY_CODE (TIPTOE_ZONE_FILE_CODE | TIPTOE_ZONE_OTHER_CODE)
#define EXCLUDED(flags) ((flags) << 3)
#define MARK_BITS 5
#define MAX_LISTED 60

/* Where @marks, which are zone flags or EXCLUDED() ones, begin or cease to apply. */
struct edge {
	uint64_t addr;
	unsigned int marks;
	int step;
};

struct drawing {
	struct plan *plan;
	struct edge *edges;
	size_t count, capacity;
	bool has_inclusion;
};

static void mark(struct drawing *drawing, uint64_t start, uint64_t end, unsigned int marks)
{
	drawing->edges =
		xgrow(drawing->edges, &drawing->capacity, drawing->count + 2, sizeof(struct edge));
	drawing->edges[drawing->count++] = (struct edge){ start, marks, 1 };
	drawing->edges[drawing->count++] = (struct edge){ end, marks, -1 };
}

static int compare_edges(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	return (a->addr > b->addr) - (a->addr < b->addr);
}

static void make_zones(struct drawing *drawing)
{
	struct plan *plan = drawing->plan;
	int depths[MARK_BITS] = {};

	mark(drawing, 0, UINT64_MAX, drawing->has_inclusion ? 0 : ANY_CODE);
	qsort(drawing->edges, drawing->count, sizeof(struct edge), compare_edges);
	plan->zones = xcalloc(drawing->count, sizeof(*plan->zones));
	for (size_t i = 0; i + 1 < drawing->count; i++) {
		const struct edge *edge = &drawing->edges[i];
		uint64_t marks = 0;

		for (int bit = 0; bit < MARK_BITS; bit++) {
			depths[bit] += edge->marks >> bit & 1 ? edge->step : 0;
			marks |= (uint64_t)(depths[bit] > 0) << bit;
		}
		if (edge[1].addr != edge->addr)
			plan->zones[plan->zone_count++] = (struct tiptoe_zone){
				edge->addr, marks & ~(marks >> 3) & (ANY_CODE | TIPTOE_ZONE_WATCHED)
			};
	}
}

static int add_points(struct plan *plan, const struct filter_location *location,
		      const struct place *place)
{
	uint64_t size = location->size ?: place->size ?: WATCH_WORD - place->addr % WATCH_WORD;
	uint64_t addr = place->addr, end = addr + (location_is_watch(location) ? size : 1);

	for (; addr < end; addr += size) {
		size = MIN(end - addr, WATCH_WORD - addr % WATCH_WORD);
		if (plan->point_count == TIPTOE_MAX_POINTS) {
			report_error("%s: %s needs more debug registers than any CPU has",
				     location->option, location->text);
			return report_hint("watch only a part of it, as in %s/8", location->text);
		}
		plan->points[plan->point_count++] =
			(struct tiptoe_point){ addr, location->use, size };
	}
	return 0;
}

static void mark_scope(struct drawing *drawing, const struct filter_location *location,
		       const struct place *place, unsigned int kinds)
{
	mark(drawing, place->addr, place->addr + place->size,
	     location->excludes ? EXCLUDED(kinds) : kinds);
	if (!location->excludes && !drawing->plan->scoped)
		drawing->plan->scoped = place->file;
	if (!location->excludes && kinds != TIPTOE_ZONE_OTHER_CODE)
		drawing->plan->flags |= TIPTOE_PLAN_IN_REACH;
}

static void mark_module(struct drawing *drawing, const struct filter_location *location,
			const struct loaded_file *file)
{
	const struct image *image = file->image;
	struct place part = { .file = file };

	/* While a file is loaded, whatever lies in the place of its code may be a copy of that. */
	for (size_t i = 0; loaded_part(file, i, &part.addr, &part.size); i++)
		mark_scope(
			drawing, location, &part,
			file->map->record.flags & TIPTOE_MAP_ON_DISK &&
					!(image->segment_count && image->segments[i].executable) ?
				TIPTOE_ZONE_FILE_CODE :
				ANY_CODE);
}

static int mark_range(struct drawing *drawing, const struct filter_location *to,
		      const struct place *start, const struct place *end)
{
	if (end->addr <= start->addr) {
		report_error("%s: %s does not come after %s", to->option, to->text, to[-1].text);
		return report_hint("give both ends in full: libfoo.so+0x1000..libfoo.so+0x2000");
	}
	mark_scope(drawing, to,
		   &(struct place){ start->file, start->addr, end->addr - start->addr }, ANY_CODE);
	return 0;
}

static bool is_anonymous_code(const struct filter_location *location)
{
	return location->use == LOCATION_MODULE && location->syntax.module &&
	       !strcasecmp(location->syntax.module, ANONYMOUS_CODE);
}

/* @previous is what the location before it came to. */
static int draw(struct drawing *drawing, const struct filter_location *location,
		const struct resolved *resolved, const struct resolved *previous)
{
	for (unsigned int i = 0; i < resolved->count; i++) {
		const struct place *place = &resolved->places[i];

		if (location_is_point(location) && add_points(drawing->plan, location, place))
			return -1;
		if (location->use == LOCATION_TO && i < previous->count &&
		    mark_range(drawing, location, &previous->places[i], place))
			return -1;
		if (location->use == LOCATION_MODULE)
			mark_module(drawing, location, place->file);
	}
	return 0;
}

static int draw_all(struct planner *planner, struct drawing *drawing, const struct loaded *loaded,
		    bool has_other_code)
{
	const struct locations *locations = planner->locations;
	struct resolved resolved = {}, previous;

	for (size_t i = 0; i < locations->count; i++) {
		const struct filter_location *location = &locations->all[i];

		drawing->has_inclusion |= !location_is_point(location) && !location->excludes;
		if (is_anonymous_code(location)) {
			mark_scope(drawing, location, &(struct place){ .size = UINT64_MAX },
				   TIPTOE_ZONE_OTHER_CODE);
			if (!location->excludes)
				drawing->plan->flags |= has_other_code ?
								TIPTOE_PLAN_IN_REACH :
								TIPTOE_PLAN_AWAITS_OTHER_CODE;
			planner->found[i] |= has_other_code || location->excludes;
			continue;
		}
		previous = resolved;
		if (resolve(loaded, locations, i, &resolved) ||
		    draw(drawing, location, &resolved, &previous))
			return -1;
		planner->found[i] |= resolved.count > 0;
	}
	return 0;
}

int planner_plan(struct planner *planner, const struct loaded *loaded, bool has_other_code,
		 struct plan *plan)
{
	struct drawing drawing = { .plan = plan };
	int result;

	*plan = (struct plan){};
	if (!planner->found)
		planner->found = xcalloc(planner->locations->count, sizeof(*planner->found));
	result = draw_all(planner, &drawing, loaded, has_other_code);
	for (size_t i = 0; i < loaded->count; i++)
		mark(&drawing, loaded->files[i].map->start, loaded->files[i].map->start + 1,
		     TIPTOE_ZONE_WATCHED);
	plan->scoped = plan->scoped ?: loaded_program(loaded);
	if (!drawing.has_inclusion)
		plan->flags |= TIPTOE_PLAN_IN_REACH;
	if (!result)
		make_zones(&drawing);
	free(drawing.edges);
	return result;
}

void planner_note_file(struct planner *planner, const struct loaded_file *file)
{
	for (size_t i = 0; i < planner->seen_count; i++)
		if (planner->seen[i].image == file->image)
			return;
	planner->seen = xgrow(planner->seen, &planner->seen_capacity, planner->seen_count + 1,
			      sizeof(*planner->seen));
	planner->seen[planner->seen_count++] =
		(struct seen_file){ xstrdup(basename(file->path)), file->image };
}

static void report_missing(const struct planner *planner, const struct filter_location *location)
{
	struct suggestions near = { .wanted = location->syntax.module ?
						      basename(location->syntax.module) :
						      location->syntax.symbol };

	if (is_anonymous_code(location))
		report_warning("%s: no code without a file was ever mapped", location->option);
	else if (location->syntax.shown_as && !location->syntax.module)
		report_warning(
			"%s: %s is neither a symbol nor in the first --module or else the program; give MODULE:%s",
			location->option, location->syntax.symbol, location->text);
	else if (location->syntax.is_either)
		report_warning("%s: %s was never loaded, and is no symbol of what was",
			       location->option, location->syntax.module);
	else if (location->syntax.module)
		report_warning("%s: %s was never loaded", location->option,
			       location->syntax.module);
	else
		report_warning("%s: nothing that was loaded has a symbol '%s'", location->option,
			       location->syntax.symbol);
	for (size_t i = 0; i < planner->seen_count; i++) {
		if (location->syntax.module)
			suggest_name(&near, planner->seen[i].name);
		if (!location->syntax.module || location->syntax.is_either)
			suggest_symbols(&near, planner->seen[i].image);
	}
	suggestions_report(&near);
}

bool planner_report_missing(const struct planner *planner)
{
	bool any = false;

	for (size_t i = 0; planner->found && i < planner->locations->count; i++) {
		if (!planner->found[i])
			report_missing(planner, &planner->locations->all[i]);
		any |= !planner->found[i];
	}
	return any;
}

void planner_report_loaded(const struct planner *planner)
{
	char *list = NULL;
	size_t size;
	FILE *stream = open_memstream(&list, &size);

	if (!stream)
		out_of_memory();
	for (size_t i = 0; i < planner->seen_count && i < MAX_LISTED; i++)
		fprintf(stream, "%s%s", i ? ", " : "", planner->seen[i].name);
	if (planner->seen_count > MAX_LISTED)
		fprintf(stream, " and %zu more", planner->seen_count - MAX_LISTED);
	if (fclose(stream))
		out_of_memory();
	if (planner->seen_count)
		report_note("these were loaded: %s", list);
	free(list);
}

void planner_destroy(struct planner *planner)
{
	for (size_t i = 0; i < planner->seen_count; i++)
		free(planner->seen[i].name);
	free(planner->seen);
	free(planner->found);
}
