// SPDX-License-Identifier: MIT
/* drcov, version 2: the blocks that ran, each from where it was entered to its branch. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "export/export.h"
#include "util/alloc.h"
#include "util/radix.h"

/* Cartographer reads a length as signed. */
#define MAX_BLOCK INT16_MAX
#define MAX_ROWS 65535
#define ROW_SPAN (UINT64_C(1) << 32)
#define PROGRAM_SPAN (UINT64_C(1) << 28)
#define ROW_ALIGNMENT 4096

struct row {
	json_t *path;
	uint64_t base, size;
};

struct drcov {
	struct row *rows;
	size_t row_count, capacity;
	json_t *rows_by_path;
	struct radix lengths; /* of the longest block at each row number and offset */
	uint64_t blocks, without_module, left_out;

	/* The last instruction's home. */
	const struct module *module;
	struct range mapped;
	uint64_t base;
	size_t row;
	bool lacks_module;
};

/* The block that a thread is in. */
struct block {
	uint64_t key, next_pc, last_pc;
	size_t row, length; /* 0 for none */
};

struct disk_block {
	uint32_t offset;
	uint16_t length, row;
};

/* Takes over @path. Returns MAX_ROWS if the table is full. */
static size_t row_for(struct drcov *drcov, json_t *path, const struct module *module, uint64_t base)
{
	/* A file that was replaced is another, though its path is the same. */
	char *key = xasprintf("%s %s", module ? module->build_id : "", json_string_value(path));
	const json_t *known = json_object_get(drcov->rows_by_path, key);

	if (!known && drcov->row_count < MAX_ROWS)
		json_put(drcov->rows_by_path, key, json_count(drcov->row_count));
	free(key);
	if (known || drcov->row_count == MAX_ROWS) {
		json_decref(path);
		return known ? (size_t)json_integer_value(known) : MAX_ROWS;
	}
	drcov->rows =
		xgrow(drcov->rows, &drcov->capacity, drcov->row_count + 1, sizeof(struct row));
	drcov->rows[drcov->row_count] = (struct row){ path, base, 0 };
	return drcov->row_count++;
}

static json_t *path_of(const struct export_job *job, const struct module *module, uint64_t base)
{
	const char *program = job->cursor->trace->header.module.name;

	if (!module && job->options->has_base && base == job->options->base)
		return export_text(*program ? program : "program");
	/* Code without a file has a row for each location. */
	if (!module || module->is_anonymous)
		return json_sprintf("%s@0x%" PRIx64, module ? module->name : "[unknown]", base);
	return json_string(*module->path ? module->path : module->name);
}

/* An older .meta gives one module, with the base 0, for all code that has neither a file nor ELF's form. */
static struct range home_in(const struct module *module, const struct range *mapped, uint64_t pc)
{
	const uint64_t base = module->base;
	const uint64_t start = mapped->start + ((pc - mapped->start) & -ROW_SPAN);

	if (module->is_anonymous && !base)
		return (struct range){ .start = start, .end = mapped->end };
	return (struct range){ .start = base, .end = module->image_end ?: mapped->end };
}

static void find_home(struct export_job *job, uint64_t pc)
{
	const struct export_options *options = job->options;
	const struct address_map *map = &job->cursor->map;
	const bool is_program = options->has_base && pc - options->base < PROGRAM_SPAN;
	const struct module *module = is_program ? NULL : ranges_get(&map->ranges, pc);
	const struct range *mapped = module ? &map->ranges.list[map->ranges.last_found] : NULL;
	struct drcov *drcov = job->state;
	struct range home = {};

	if (module && module == drcov->module && mapped->start == drcov->mapped.start &&
	    mapped->end == drcov->mapped.end && pc - drcov->base < ROW_SPAN)
		return;
	if (module) {
		home = home_in(module, mapped, pc);
		drcov->mapped = *mapped;
	}
	drcov->lacks_module = !is_program && (!module || pc - home.start >= ROW_SPAN);
	if (is_program || drcov->lacks_module) {
		module = NULL;
		home.start = home.end = is_program ? options->base : pc & -ROW_SPAN;
	}
	if (!drcov->row_count || module != drcov->module || home.start != drcov->base)
		drcov->row = row_for(drcov, path_of(job, module, home.start), module, home.start);
	drcov->module = module;
	drcov->base = home.start;
	/* A row reaches the end of its file if the .meta gives that, and else the end of its code. */
	if (drcov->row < MAX_ROWS && home.end - home.start < ROW_SPAN)
		drcov->rows[drcov->row].size =
			MAX(drcov->rows[drcov->row].size, home.end - home.start);
}

static void close_block(struct drcov *drcov, struct block *block)
{
	uint64_t end = block->key % ROW_SPAN + block->length;
	uint16_t *length;

	if (!block->length)
		return;
	length = (uint16_t *)radix_page(&drcov->lengths, block->key, true) +
		 block->key % RADIX_PAGE_BYTES;
	drcov->blocks += !*length;
	*length = MAX(*length, block->length);
	drcov->rows[block->row].size = MAX(drcov->rows[block->row].size, end);
	block->length = 0;
}

static int take(struct export_job *job, const struct cursor_item *item, bool chosen)
{
	const struct arch *arch = job->cursor->arch;
	struct drcov *drcov = job->state;
	const struct qbdt_inst *inst = cursor_item_inst(item);
	enum control_kind kind;
	struct block *block;
	size_t size;

	if (!chosen || !inst)
		return 0;
	block = item->thread->data;
	size = inst->code_size ? inst->code_size : arch->inst_alignment;
	find_home(job, inst->pc);
	drcov->without_module += drcov->lacks_module;
	drcov->left_out += drcov->row == MAX_ROWS;
	if (drcov->row == MAX_ROWS || (block->length && inst->pc == block->last_pc))
		return 0;
	if (inst->pc != block->next_pc || drcov->row != block->row ||
	    block->length + size > MAX_BLOCK)
		close_block(drcov, block);
	if (!block->length)
		*block = (struct block){ .key = drcov->row * ROW_SPAN + inst->pc - drcov->base,
					 .row = drcov->row };
	block->length += size;
	block->last_pc = inst->pc;
	block->next_pc = inst->pc + size;
	kind = arch->control(inst->pc, inst->code, inst->code_size).kind;
	if (kind != CONTROL_NONE && kind != CONTROL_REPEAT)
		close_block(drcov, block);
	return 0;
}

static void write_row(FILE *stream, size_t id, const struct row *row)
{
	fprintf(stream, "%zu, 0x%" PRIx64 ", 0x%" PRIx64 ", 0x0, ", id, row->base,
		range_end(row->base,
			  (row->size + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT));
	for (const char *at = json_string_value(row->path); *at; at++)
		putc(*at == ',' ? '_' : *at, stream);
	putc('\n', stream);
}

static void write_blocks(void *stream, void *page, uint64_t first, uint64_t last)
{
	const uint16_t *lengths = page;

	for (uint64_t key = first; key <= last; key++) {
		struct disk_block block = { key % ROW_SPAN, lengths[key % RADIX_PAGE_BYTES],
					    key / ROW_SPAN };

		if (block.length)
			fwrite(&block, sizeof(block), 1, stream);
	}
}

static int end(struct export_job *job)
{
	struct drcov *drcov = job->state;
	FILE *stream = job->file->stream;
	struct cursor_thread *thread;

	STAILQ_FOREACH(thread, &job->cursor->threads, link)
		close_block(drcov, thread->data);
	fprintf(stream,
		"DRCOV VERSION: 2\n"
		"DRCOV FLAVOR: drcov\n"
		"Module Table: version 2, count %zu\n"
		"Columns: id, base, end, entry, path\n",
		drcov->row_count);
	for (size_t id = 0; id < drcov->row_count; id++)
		write_row(stream, id, &drcov->rows[id]);
	fprintf(stream, "BB Table: %" PRIu64 " bbs\n", drcov->blocks);
	radix_visit(&drcov->lengths, 0, MAX_ROWS * ROW_SPAN, write_blocks, stream);
	json_put(job->summary, "modules", json_count(drcov->row_count));
	json_put(job->summary, "blocks", json_count(drcov->blocks));
	export_admit(job, "instructions_without_module", drcov->without_module,
		     "instructions in no known module, listed under [unknown] (see --base)");
	export_admit(job, "instructions_left_out", drcov->left_out,
		     "instructions left out because drcov holds only 65,535 modules");
	return 0;
}

static int begin(struct export_job *job)
{
	struct drcov *drcov = job->state;

	drcov->rows_by_path = json_object();
	drcov->lengths.page_size = RADIX_PAGE_BYTES * sizeof(uint16_t);
	return 0;
}

static void release(struct export_job *job)
{
	struct drcov *drcov = job->state;

	radix_clear(&drcov->lengths);
	for (size_t id = 0; id < drcov->row_count; id++)
		json_decref(drcov->rows[id].path);
	free(drcov->rows);
	json_decref(drcov->rows_by_path);
}

const struct export_format export_drcov = {
	.name = "drcov",
	.state_size = sizeof(struct drcov),
	.thread_data_size = sizeof(struct block),
	.begin = begin,
	.take = take,
	.end = end,
	.release = release,
};
