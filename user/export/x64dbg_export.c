// SPDX-License-Identifier: MIT
/*
 * x64dbg's recordings. A block has the registers before its instruction, and whole words of
 * memory before and after it, so what the accesses do not cover comes from replayed memory.
 */
#include <elf.h>
#include <string.h>

#include "arch/x86.h"
#include "export/export.h"
#include "state/memory.h"
#include "state/staleness.h"
#include "trace/backends/x64dbg_blocks.h"
#include "util/alloc.h"

#define FULL_DUMP_INTERVAL 512
#define YMM_SIZE 32

struct x64dbg {
	const struct x64dbg_layout *layout;
	size_t word_size;
	struct memory *memory;
	struct staleness *staleness;
	uint8_t dump[X64DBG_CONTEXT_SIZE], last_dump[X64DBG_CONTEXT_SIZE];
	uint64_t last_tid;
	struct memory_word entries[X64DBG_MAX_ENTRIES];
	bool is_filled[X64DBG_MAX_ENTRIES];
	size_t entry_count;
	uint64_t total_entries, filled, left_out;
};

static uint8_t *put_word(const struct x64dbg *out, uint8_t *at, uint64_t value)
{
	return out->word_size == 8 ? mempcpy(at, &value, 8) : mempcpy(at, &value, 4);
}

/* The viewer draws flags and vectors from second copies. */
static void fill_dump(struct x64dbg *out, const struct qbdt_record *record)
{
	static const uint8_t flag_bits[] = { 0, 2, 4, 6, 7, 8, 9, 10, 11 };
	const struct x64dbg_layout *layout = out->layout;
	const struct qbdt_state *state = record->before;
	const uint64_t flags = state->regs[X86_FLAGS_SLOT];
	uint8_t *at = out->dump;

	for (size_t i = 0; i < layout->general; i++) {
		at = put_word(out, at, state->regs[x64_slot(i)]);
		memcpy(out->dump + layout->ymm * out->word_size + i * YMM_SIZE, &state->vectors[i],
		       sizeof(state->vectors[i]));
	}
	put_word(out, put_word(out, at, record->pc), flags);
	memcpy(out->dump + layout->xmm * out->word_size, state->vectors,
	       layout->general * sizeof(state->vectors[0]));
	for (size_t i = 0; i < ARRAY_SIZE(flag_bits); i++)
		out->dump[layout->flag_bytes * out->word_size + i] = flags >> flag_bits[i] & 1;
}

/* Writes the gaps and the values. The pc is always among them, as a block needs one word. */
static uint8_t *put_registers(struct x64dbg *out, uint8_t *at, bool full, uint8_t *count)
{
	const size_t size = out->word_size;
	const size_t words = full ? out->layout->words : out->layout->flag_bytes + 3;
	uint8_t values[X64DBG_CONTEXT_SIZE], *value = values;

	for (size_t i = 0, next = 0; i < words; i++) {
		const uint8_t *now = out->dump + i * size, *last = out->last_dump + i * size;

		if (!full && i != out->layout->general &&
		    !(size == 8 ? memcmp(now, last, 8) : memcmp(now, last, 4)))
			continue;
		*at++ = i - next;
		next = i + 1;
		value = mempcpy(value, now, size);
	}
	memcpy(out->last_dump, out->dump, sizeof(out->dump));
	*count = (value - values) / size;
	return mempcpy(at, values, value - values);
}

static void add_entry(struct x64dbg *out, uint64_t addr)
{
	for (size_t i = 0; i < out->entry_count; i++)
		if (out->entries[i].addr == addr)
			return;
	if (out->entry_count == X64DBG_MAX_ENTRIES)
		out->left_out++;
	else
		out->entries[out->entry_count++] = (struct memory_word){ .addr = addr };
}

static uint64_t read_entry(struct x64dbg *out, size_t index)
{
	uint64_t word = 0;

	if (memory_read(out->memory, out->entries[index].addr, out->word_size, (uint8_t *)&word,
			NULL) < out->word_size)
		out->is_filled[index] = true;
	return word;
}

static void apply_if_seen(void *memory, const struct cursor_item *item, const struct effect *effect)
{
	(void)item;
	if (effect->kind == EFFECT_SEEN)
		memory_apply_effect(memory, effect);
}

/* Also takes memory past the instruction. */
static void gather_entries(struct export_job *job, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = &item->record->inst;
	struct x64dbg *out = job->state;

	out->entry_count = 0;
	memset(out->is_filled, 0, sizeof(out->is_filled));
	for (size_t i = 0; i < inst->access_count; i++)
		for (uint64_t done = 0; done < inst->accesses[i].size; done += out->word_size)
			add_entry(out, inst->accesses[i].addr + done);
	effects_visit(job->cursor, item, apply_if_seen, out->memory);
	for (size_t i = 0; i < out->entry_count; i++)
		out->entries[i].before = read_entry(out, i);
	staleness_visit(out->staleness, item, memory_take_effect, out->memory);
	for (size_t i = 0; i < out->entry_count; i++) {
		out->entries[i].after = read_entry(out, i);
		out->filled += out->is_filled[i];
	}
}

static uint8_t *put_entries(const struct x64dbg *out, uint8_t *at)
{
	const struct memory_word *entry, *end = out->entries + out->entry_count;

	for (entry = out->entries; entry < end; entry++)
		*at++ = entry->before == entry->after;
	for (entry = out->entries; entry < end; entry++)
		at = put_word(out, at, entry->addr);
	for (entry = out->entries; entry < end; entry++)
		at = put_word(out, at, entry->before);
	for (entry = out->entries; entry < end; entry++)
		if (entry->before != entry->after)
			at = put_word(out, at, entry->after);
	return at;
}

static void write_block(struct export_job *job, const struct qbdt_record *record)
{
	struct x64dbg *out = job->state;
	const bool full = job->instructions % FULL_DUMP_INTERVAL == 0;
	const uint32_t tid = record->tid;
	uint8_t block[32 + X64DBG_MAX_WORDS + X64DBG_CONTEXT_SIZE +
		      X64DBG_MAX_ENTRIES * sizeof(struct memory_word)];
	uint8_t *at = block + X64DBG_BLOCK_HEAD;

	block[0] = 0;
	block[2] = out->entry_count;
	block[3] = record->inst.code_size;
	if (full || tid != out->last_tid) {
		block[3] |= X64DBG_HAS_TID;
		at = mempcpy(at, &tid, sizeof(tid));
	}
	out->last_tid = tid;
	at = mempcpy(at, record->inst.code, record->inst.code_size);
	fill_dump(out, record);
	at = put_entries(out, put_registers(out, at, full, &block[1]));
	fwrite_unlocked(block, 1, at - block, job->file->stream);
}

static int take(struct export_job *job, const struct cursor_item *item, bool chosen)
{
	const struct qbdt_record *record = item->record;
	struct x64dbg *out = job->state;

	if (memory_has_failed(out->memory))
		return -1;
	if (!item->words)
		effects_visit_code(job->cursor, item, memory_take_effect, out->memory);
	if (!chosen || !cursor_item_inst(item)) {
		staleness_visit(out->staleness, item, memory_take_effect, out->memory);
		return 0;
	}
	if (!record->inst.code_size)
		return export_refuse_without_code(job, record);
	if (item->words) {
		out->entry_count = record->inst.access_count;
		memcpy(out->entries, item->words, out->entry_count * sizeof(*out->entries));
	} else {
		gather_entries(job, item);
	}
	out->total_entries += out->entry_count;
	write_block(job, record);
	return 0;
}

static int begin(struct export_job *job)
{
	const struct arch *arch = job->cursor->arch;
	const char *path = job->cursor->trace->header.module.name;
	struct x64dbg *out = job->state;
	json_t *header;
	uint32_t size;

	out->memory = memory_create(job->cursor);
	out->staleness = staleness_create(job->cursor);
	if (arch->elf_machine != EM_386 && arch->elf_machine != EM_X86_64) {
		report_error("x64dbg shows only x86 and x86-64, and %s is of %s",
			     job->cursor->trace->path, arch->name);
		return report_hint("Tenet can show it: use --format tenet-text");
	}
	out->layout = x64dbg_layout_of(arch);
	out->word_size = arch->word_size;
	header = json_pack("{si ss ss}", "ver", 1, "arch", out->layout->name, "compression", "");
	json_put(header, "path", export_text(path));
	size = json_dumpb(header, NULL, 0, JSON_COMPACT);
	fputs(X64DBG_MAGIC, job->file->stream);
	fwrite(&size, sizeof(size), 1, job->file->stream);
	json_dumpf(header, job->file->stream, JSON_COMPACT);
	json_decref(header);
	return 0;
}

static int end(struct export_job *job)
{
	const struct x64dbg *out = job->state;

	json_put(job->summary, "memory_entries", json_count(out->total_entries));
	export_admit(job, "filled_in", out->filled,
		     "memory entries in which unknown bytes were filled in");
	export_admit(job, "entries_left_out", out->left_out,
		     "memory entries left out because an instruction holds only 32");
	return 0;
}

static void release(struct export_job *job)
{
	struct x64dbg *out = job->state;

	staleness_destroy(out->staleness);
	memory_destroy(out->memory);
}

const struct export_format export_x64dbg = {
	.name = "x64dbg",
	.state_size = sizeof(struct x64dbg),
	.needs_history = true,
	.begin = begin,
	.take = take,
	.end = end,
	.release = release,
};
