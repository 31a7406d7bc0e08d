// SPDX-License-Identifier: MIT
#include "trace/backends/x64dbg_blocks.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "arch/disassemble.h"
#include "qbdt_util.h"
#include "util/alloc.h"
#include "util/json.h"

#define FILE_HEAD 8
#define MAX_HEADER_KIB 100
#define WINDOW ((size_t)256 << 10)

#define PRIVATE_HEAD 5
#define FIRST_PRIVATE_TYPE 0x80
#define UNCHANGED 1

/* How far two readings of a block are followed, to see which one makes sense. */
#define TRIAL_BLOCKS 4
#define FULL_SENSE 5

/* Where the parts of a block are. The pointers last until the window moves. */
struct parts {
	uint64_t end;
	bool is_private, has_tid;
	size_t code_size, word_count, entry_count;
	const uint8_t *tid, *code, *gaps, *words, *flags, *addrs, *befores, *afters;
};

/* The @size bytes at @offset, or NULL with the cause in @error. */
static const uint8_t *fetch(struct x64dbg_file *file, uint64_t offset, size_t size,
			    struct qbdt_error *error)
{
	if (offset < file->window_offset ||
	    offset + size > file->window_offset + file->window_size) {
		ssize_t count = pread(file->fd, file->window, WINDOW, (off_t)offset);

		file->window_offset = offset;
		file->window_size = count < 0 ? 0 : count;
		if (count < 0) {
			qbdt_fail_errno(error, offset, "cannot read");
			return NULL;
		}
	}
	if (offset + size <= file->window_offset + file->window_size && offset + size <= file->size)
		return file->window + (offset - file->window_offset);
	qbdt_fail(error, QBDT_ERROR_TRUNCATED, offset, "the file ends inside %s",
		  file->first_block ? "a block" : "its header");
	return NULL;
}

bool x64dbg_is_recording(int fd)
{
	char magic[sizeof(X64DBG_MAGIC) - 1];

	return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
	       !memcmp(magic, X64DBG_MAGIC, sizeof(magic));
}

static int accept_header(struct x64dbg_file *file, const json_t *header, struct qbdt_error *error)
{
	const char *arch = json_get_text(header, "arch");

	if (!json_is_object(header))
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, FILE_HEAD,
				 "the x64dbg header is not a JSON object");
	if (json_number_value(json_object_get(header, "ver")) != 1)
		return qbdt_fail(error, QBDT_ERROR_UNSUPPORTED, FILE_HEAD,
				 "the x64dbg header's \"ver\" is not 1");
	if (*json_get_text(header, "compression"))
		return qbdt_fail(error, QBDT_ERROR_UNSUPPORTED, FILE_HEAD,
				 "the x64dbg header names a compression, and none is known");
	if (strcmp(arch, "x64") != 0 && strcmp(arch, "x86") != 0)
		return qbdt_fail(error, QBDT_ERROR_UNSUPPORTED, FILE_HEAD,
				 "the x64dbg header's \"arch\" is neither x86 nor x64");
	file->arch = strcmp(arch, "x64") ? &arch_x86 : &arch_x86_64;
	file->disassembler = disassembler_create(file->arch);
	file->program = xstrdup(json_get_text(header, "path"));
	return 0;
}

int x64dbg_file_open(struct x64dbg_file *file, int fd, struct qbdt_error *error)
{
	const uint8_t *at;
	struct stat status;
	json_t *header;
	size_t size;
	int result;

	*file = (struct x64dbg_file){ .fd = fd, .window = xcalloc(WINDOW, 1) };
	if (fstat(fd, &status))
		return qbdt_fail_errno(error, 0, "cannot read");
	file->size = status.st_size;
	at = fetch(file, 0, FILE_HEAD, error);
	if (!at)
		return -1;
	size = get32(at + strlen(X64DBG_MAGIC));
	if (size > MAX_HEADER_KIB << 10)
		return qbdt_fail(error, QBDT_ERROR_LIMIT, strlen(X64DBG_MAGIC),
				 "the x64dbg header is longer than %d KiB", MAX_HEADER_KIB);
	at = fetch(file, FILE_HEAD, size, error);
	if (!at)
		return -1;
	file->first_block = FILE_HEAD + size;
	header = json_loadb((const char *)at, size, JSON_DISABLE_EOF_CHECK, NULL);
	result = accept_header(file, header, error);
	json_decref(header);
	return result;
}

void x64dbg_file_close(struct x64dbg_file *file)
{
	disassembler_destroy(file->disassembler);
	free(file->program);
	free(file->window);
}

static bool refuse(struct qbdt_error *error, uint64_t offset, const char *cause)
{
	qbdt_fail(error, QBDT_ERROR_DAMAGED, offset, "%s", cause);
	return false;
}

static bool split_private(struct x64dbg_file *file, uint64_t offset, struct parts *parts,
			  struct qbdt_error *error)
{
	const uint8_t *at = fetch(file, offset, PRIVATE_HEAD, error);

	if (!at)
		return false;
	*parts = (struct parts){ .end = offset + PRIVATE_HEAD + get32(at + 1), .is_private = true };
	if (parts->end > file->size)
		qbdt_fail(error, QBDT_ERROR_TRUNCATED, offset,
			  "the file ends inside a private block");
	return parts->end <= file->size;
}

/* With @add_tid, as if the block's flag for a thread id were set. */
static bool split(struct x64dbg_file *file, uint64_t offset, bool add_tid, struct parts *parts,
		  struct qbdt_error *error)
{
	const size_t word = file->arch->word_size, limit = x64dbg_layout_of(file->arch)->words;
	const uint8_t *at = fetch(file, offset, X64DBG_BLOCK_HEAD, error);
	size_t code_at, flags_at, size, words;

	if (!at)
		return false;
	if (at[0] >= FIRST_PRIVATE_TYPE)
		return split_private(file, offset, parts, error);
	if (at[0])
		return refuse(error, offset, "a block is of an unknown type");
	if (at[2] > X64DBG_MAX_ENTRIES)
		return refuse(error, offset, "a block has more than 32 memory entries");
	if (!(at[3] & 15) || at[3] & 0x70)
		return refuse(error, offset, "a block's instruction is not of 1 to 15 bytes");
	*parts = (struct parts){ .has_tid = add_tid || at[3] & X64DBG_HAS_TID,
				 .code_size = at[3] & 15,
				 .word_count = at[1],
				 .entry_count = at[2] };
	code_at = X64DBG_BLOCK_HEAD + (parts->has_tid ? sizeof(uint32_t) : 0);
	flags_at = code_at + parts->code_size + parts->word_count * (1 + word);
	size = flags_at + parts->entry_count * (1 + 2 * word);
	at = fetch(file, offset, size, error);
	for (size_t i = 0; at && i < parts->entry_count; i++)
		size += at[flags_at + i] & UNCHANGED ? 0 : word;
	if (!at || !(at = fetch(file, offset, size, error)))
		return false;
	parts->end = offset + size;
	parts->tid = at + X64DBG_BLOCK_HEAD;
	parts->code = at + code_at;
	parts->gaps = parts->code + parts->code_size;
	parts->words = parts->gaps + parts->word_count;
	parts->flags = at + flags_at;
	parts->addrs = parts->flags + parts->entry_count;
	parts->befores = parts->addrs + parts->entry_count * word;
	parts->afters = parts->befores + parts->entry_count * word;
	words = parts->word_count;
	for (size_t i = 0; i < parts->word_count; i++)
		words += parts->gaps[i];
	return words <= limit ||
	       refuse(error, offset, "a block sets a register that does not exist");
}

/* Up to FULL_SENSE. A real block nearly always has sound code, plain flags and its ip. */
static int sense_of_block(const struct x64dbg_file *file, const struct parts *parts)
{
	bool has_ip = false, has_plain_flags = true;

	if (parts->is_private)
		return FULL_SENSE;
	for (size_t i = 0, index = 0; i < parts->word_count; i++, index++) {
		index += parts->gaps[i];
		has_ip |= index == x64dbg_layout_of(file->arch)->general;
	}
	for (size_t i = 0; i < parts->entry_count; i++)
		has_plain_flags &= parts->flags[i] <= UNCHANGED;
	return FULL_SENSE - !has_ip - !has_plain_flags -
	       (disassemble(file->disassembler, 0, parts->code, parts->code_size)->size !=
		parts->code_size);
}

/* The sum for the @blocks from @offset on, as far as they can be read. */
// NOLINTNEXTLINE(misc-no-recursion): @blocks bounds it.
static int sense_of(struct x64dbg_file *file, uint64_t offset, bool add_tid, int blocks)
{
	struct qbdt_error ignored;
	struct parts parts;
	int own, rest, repaired = 0;

	if (!blocks || offset == file->size)
		return FULL_SENSE * blocks;
	if (!split(file, offset, add_tid, &parts, &ignored))
		return 0;
	own = sense_of_block(file, &parts);
	rest = sense_of(file, parts.end, false, blocks - 1);
	if (parts.has_tid && rest < FULL_SENSE * (blocks - 1))
		repaired = sense_of(file, parts.end, true, blocks - 1);
	return own + (rest > repaired ? rest : repaired);
}

/*
 * From 2017 until pull request 3920, x64dbg wrote the id of an incoming thread without its flag.
 * The outgoing thread's last block always has both.
 */
static bool lacks_flag(struct x64dbg_file *file, uint64_t offset, uint32_t last_tid)
{
	int as_written = sense_of(file, offset, false, TRIAL_BLOCKS);
	struct qbdt_error ignored;
	struct parts parts;

	return as_written < FULL_SENSE * TRIAL_BLOCKS &&
	       split(file, offset, true, &parts, &ignored) && !parts.is_private &&
	       get32(parts.tid) != last_tid &&
	       sense_of(file, offset, true, TRIAL_BLOCKS) > MAX(as_written, FULL_SENSE - 1);
}

static uint64_t word_at(const uint8_t *words, size_t index, size_t word)
{
	return word == 8 ? get64(words + 8 * index) : get32(words + 4 * index);
}

static void take(struct x64dbg_block *block, const struct parts *parts, size_t word)
{
	size_t index = 0, changed = 0;

	block->end = parts->end;
	block->has_tid = parts->has_tid;
	if (parts->has_tid)
		block->tid = get32(parts->tid);
	block->code_size = parts->code_size;
	memcpy(block->code, parts->code, parts->code_size);
	for (size_t i = 0; i < parts->word_count; i++, index++) {
		index += parts->gaps[i];
		memcpy(block->context + index * word, parts->words + i * word, word);
	}
	block->entry_count = parts->entry_count;
	for (size_t i = 0; i < parts->entry_count; i++) {
		struct memory_word *entry = &block->entries[i];

		entry->addr = word_at(parts->addrs, i, word);
		entry->before = entry->after = word_at(parts->befores, i, word);
		if (!(parts->flags[i] & UNCHANGED))
			entry->after = word_at(parts->afters, changed++, word);
	}
}

bool x64dbg_file_advance(struct x64dbg_file *file, struct x64dbg_block *block,
			 struct qbdt_error *error)
{
	struct parts parts;

	for (uint64_t offset = block->end; offset < file->size; offset = parts.end) {
		bool repair = block->has_tid && lacks_flag(file, offset, block->tid);

		if (!split(file, offset, repair, &parts, error))
			return false;
		if (parts.is_private)
			continue;
		if (repair && !file->first_repair)
			file->first_repair = offset;
		block->offset = offset;
		take(block, &parts, file->arch->word_size);
		return true;
	}
	return false;
}
