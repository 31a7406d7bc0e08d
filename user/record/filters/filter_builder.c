// SPDX-License-Identifier: MIT
#include "record/filters/filter_builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "record/filters/resolve.h"
#include "record/filters/suggest.h"
#include "util/alloc.h"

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
	struct filter_table *table;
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

	return COMPARE(a->addr, b->addr);
}

static void make_zones(struct drawing *drawing)
{
	struct filter_table *table = drawing->table;
	int depths[MARK_BITS] = {};

	mark(drawing, 0, UINT64_MAX, drawing->has_inclusion ? 0 : ANY_CODE);
	qsort(drawing->edges, drawing->count, sizeof(struct edge), compare_edges);
	table->zones = xcalloc(drawing->count, sizeof(*table->zones));
	for (size_t i = 0; i + 1 < drawing->count; i++) {
		const struct edge *edge = &drawing->edges[i];
		uint64_t marks = 0;

		for (int bit = 0; bit < MARK_BITS; bit++) {
			depths[bit] += edge->marks >> bit & 1 ? edge->step : 0;
			marks |= (uint64_t)(depths[bit] > 0) << bit;
		}
		if (edge[1].addr != edge->addr)
			table->zones[table->zone_count++] = (struct tiptoe_zone){
				edge->addr, marks & ~(marks >> 3) & (ANY_CODE | TIPTOE_ZONE_WATCHED)
			};
	}
}

static int add_points(struct filter_table *table, const struct filter_location *location,
		      const struct resolved_location *where)
{
	uint64_t size = location->size ?: where->size ?: WATCH_WORD - where->addr % WATCH_WORD;
	uint64_t addr = where->addr, end = addr + (location_is_watch(location) ? size : 1);

	for (; addr < end; addr += size) {
		size = MIN(end - addr, WATCH_WORD - addr % WATCH_WORD);
		if (table->point_count == TIPTOE_MAX_POINTS) {
			report_error("%s: %s needs more debug registers than any CPU has",
				     location->option, location->text);
			return report_hint("watch only a part of it, as in %s/8", location->text);
		}
		table->points[table->point_count++] =
			(struct tiptoe_point){ addr, location->use, size };
	}
	return 0;
}

static void mark_scope(struct drawing *drawing, const struct filter_location *location,
		       const struct resolved_location *where, unsigned int kinds)
{
	mark(drawing, where->addr, where->addr + where->size,
	     location->excludes ? EXCLUDED(kinds) : kinds);
	if (!location->excludes && !drawing->table->scoped)
		drawing->table->scoped = where->file;
	if (!location->excludes && kinds != TIPTOE_ZONE_OTHER_CODE)
		drawing->table->flags |= TIPTOE_FILTER_IN_REACH;
}

static void mark_module(struct drawing *drawing, const struct filter_location *location,
			const struct loaded_file *file)
{
	const struct image *image = file->image;
	struct resolved_location part = { .file = file };

	/* While a file is loaded, whatever lies in the place of its code may be a copy of that. */
	for (size_t i = 0; loaded_part(file, i, &part.addr, &part.size); i++)
		mark_scope(drawing, location, &part,
			   file->map->is_on_disk && !(image->segment_count &&
						      image->segments[i].executable) ?
				   TIPTOE_ZONE_FILE_CODE :
				   ANY_CODE);
}

static int mark_range(struct drawing *drawing, const struct filter_location *to,
		      const struct resolved_location *start, const struct resolved_location *end)
{
	if (end->addr <= start->addr) {
		report_error("%s: %s does not come after %s", to->option, to->text, to[-1].text);
		return report_hint("give both ends in full: libfoo.so+0x1000..libfoo.so+0x2000");
	}
	mark_scope(drawing, to,
		   &(struct resolved_location){ start->file, start->addr, end->addr - start->addr },
		   ANY_CODE);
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
		const struct resolved_location *where = &resolved->locations[i];

		if (location_is_point(location) && add_points(drawing->table, location, where))
			return -1;
		if (location->use == LOCATION_TO && i < previous->count &&
		    mark_range(drawing, location, &previous->locations[i], where))
			return -1;
		if (location->use == LOCATION_MODULE)
			mark_module(drawing, location, where->file);
	}
	return 0;
}

static int draw_all(struct filter_builder *builder, struct drawing *drawing,
		    const struct loaded *loaded, bool has_other_code)
{
	const struct locations *locations = builder->locations;
	struct resolved resolved = {}, previous;

	for (size_t i = 0; i < locations->count; i++) {
		const struct filter_location *location = &locations->all[i];

		drawing->has_inclusion |= !location_is_point(location) && !location->excludes;
		if (is_anonymous_code(location)) {
			mark_scope(drawing, location,
				   &(struct resolved_location){ .size = UINT64_MAX },
				   TIPTOE_ZONE_OTHER_CODE);
			if (!location->excludes)
				drawing->table->flags |= has_other_code ?
								 TIPTOE_FILTER_IN_REACH :
								 TIPTOE_FILTER_AWAITS_OTHER_CODE;
			builder->found[i] |= has_other_code || location->excludes;
			continue;
		}
		previous = resolved;
		if (resolve(loaded, locations, i, &resolved) ||
		    draw(drawing, location, &resolved, &previous))
			return -1;
		builder->found[i] |= resolved.count > 0;
	}
	return 0;
}

int filter_builder_build(struct filter_builder *builder, const struct loaded *loaded,
			 bool has_other_code, struct filter_table *table)
{
	struct drawing drawing = { .table = table };
	int result;

	*table = (struct filter_table){};
	if (!builder->found)
		builder->found = xcalloc(builder->locations->count, sizeof(*builder->found));
	result = draw_all(builder, &drawing, loaded, has_other_code);
	for (size_t i = 0; i < loaded->count; i++)
		mark(&drawing, loaded->files[i].map->start, loaded->files[i].map->start + 1,
		     TIPTOE_ZONE_WATCHED);
	table->scoped = table->scoped ?: loaded_program(loaded);
	if (!drawing.has_inclusion)
		table->flags |= TIPTOE_FILTER_IN_REACH;
	if (!result)
		make_zones(&drawing);
	free(drawing.edges);
	return result;
}

void filter_builder_note_file(struct filter_builder *builder, const struct loaded_file *file)
{
	for (size_t i = 0; i < builder->seen_count; i++)
		if (builder->seen[i].image == file->image)
			return;
	ARRAY_ADD(builder->seen, builder->seen_count, builder->seen_capacity) =
		(struct seen_file){ xstrdup(basename(file->path)), file->image };
}

static void report_missing(const struct filter_builder *builder,
			   const struct filter_location *location)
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
	for (size_t i = 0; i < builder->seen_count; i++) {
		if (location->syntax.module)
			suggest_name(&near, builder->seen[i].name);
		if (!location->syntax.module || location->syntax.is_either)
			suggest_symbols(&near, builder->seen[i].image);
	}
	suggestions_report(&near);
}

bool filter_builder_report_missing(const struct filter_builder *builder)
{
	bool any = false;

	for (size_t i = 0; builder->found && i < builder->locations->count; i++) {
		if (!builder->found[i])
			report_missing(builder, &builder->locations->all[i]);
		any |= !builder->found[i];
	}
	return any;
}

void filter_builder_report_loaded(const struct filter_builder *builder)
{
	char *list = NULL;
	size_t size;
	FILE *stream = open_memstream(&list, &size);

	if (!stream)
		out_of_memory();
	for (size_t i = 0; i < builder->seen_count && i < MAX_LISTED; i++)
		fprintf(stream, "%s%s", i ? ", " : "", builder->seen[i].name);
	if (builder->seen_count > MAX_LISTED)
		fprintf(stream, " and %zu more", builder->seen_count - MAX_LISTED);
	if (fclose(stream))
		out_of_memory();
	if (builder->seen_count)
		report_note("these were loaded: %s", list);
	free(list);
}

void filter_builder_destroy(struct filter_builder *builder)
{
	for (size_t i = 0; i < builder->seen_count; i++)
		free(builder->seen[i].name);
	free(builder->seen);
	free(builder->found);
}
