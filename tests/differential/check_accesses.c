// SPDX-License-Identifier: MIT
/* Compares the decoder's account of a trial with what happened. */
#include <err.h>
#include <stdio.h>

#include "differential.h"

struct access {
	u64 offset; /* in the buffer */
	u32 size;
	bool write;
	const u8 *value;
};

static const struct trial *current;
static struct access accesses[A64_MAX_ACCESSES];
static u8 values[A64_MAX_ACCESS_BYTES];
static size_t access_count, value_bytes;

static void require(bool condition, const char *complaint)
{
	if (condition)
		return;
	for (size_t i = 0; i < access_count; i++)
		fprintf(stderr, "%s of %u bytes at buffer%+ld\n",
			accesses[i].write ? "write" : "read", accesses[i].size,
			(long)accesses[i].offset);
	errx(1, "instruction %08x, vector length %u: %s", current->code, current->before.sve.vl,
	     complaint);
}

static void collect(struct a64_sink *sink, bool write, u64 addr, u32 size, const void *value)
{
	u64 offset = UNTAGGED(addr) - BUFFER_ADDR;

	(void)sink;
	require(access_count < A64_MAX_ACCESSES && (!value || value_bytes + size <= sizeof(values)),
		"more is reported than the interface allows");
	if (value) {
		value = memcpy(values + value_bytes, value, size);
		value_bytes += size;
	}
	accesses[access_count++] = (struct access){ offset, size, write, value };
	require(size && offset < BUFFER_SIZE && offset + size <= BUFFER_SIZE,
		"a reported access would have faulted");
}

static void low_halves(const struct a64_sve *sve, struct a64_vectors *vectors)
{
	for (size_t i = 0; i < 32; i++)
		memcpy(vectors->v[i], sve->bytes + i * sve->vl, sizeof(vectors->v[i]));
}

static bool decode(unsigned int class)
{
	static struct a64_sink sink = { .access = collect };
	struct a64_vectors old, new;
	bool sve = class & A64_SVE_MEMORY;
	const struct a64_state before = { &current->before.regs, &old,
					  sve ? &current->before.sve : NULL };
	const struct a64_state after = { &current->after.regs, &new,
					 sve ? &current->after.sve : NULL };

	access_count = value_bytes = 0;
	low_halves(&current->before.sve, &old);
	low_halves(&current->after.sve, &new);
	require(class & A64_VECTORS || !memcmp(&old, &new, sizeof(old)),
		"a vector changed without A64_VECTORS");
	sink.zva_size = cpu_zva_size();
	return !(class & A64_MEMORY) || a64_accesses(current->code, &before, &after, &sink);
}

/* Bulk operations aside, only xzr or a register named twice excuses an unknown value. */
static bool may_lose_value(u32 code)
{
	u32 rt = FIELD(code, 0), rn = FIELD(code, 5), rt2 = FIELD(code, 10), rs = FIELD(code, 16);
	bool pair = (code & 0x3a000000) == 0x28000000 || (code & 0xbfa00000) == 0x88200000;
	bool store_exclusive = (code & 0x3fc00000) == 0x08000000;

	if (a64_is_copy_or_set(code))
		return is_copy(code) || accesses[0].size > A64_MAX_ACCESS_BYTES;
	if ((code & 0xff200c00) == 0x19200000) /* 128-bit atomics */
		return rt == rs;
	if (code & 1 << 26)
		return pair && rt == rt2;
	return rt == 31 || rt == rn || (pair && (rt2 == 31 || rt2 == rt || rt2 == rn)) ||
	       (store_exclusive && (rs == rt || rs == rt2));
}

/* The same for an exclusive's status or a compare's old value, and so for whether it stored. */
static bool may_lose_outcome(u32 code)
{
	u32 rs = FIELD(code, 16);

	return (code & 0x3f000000) == 0x08000000 && (rs >= 30 || rs == FIELD(code, 5));
}

/* Turns @memory, as it was before, into what the buffer should hold now. */
static void replay(u8 *memory)
{
	for (const struct access *a = accesses; a < accesses + access_count; a++) {
		require(a->value || may_lose_value(current->code), "a value is needlessly unknown");
		if (a->write && is_copy(current->code))
			memmove(memory + a->offset, memory + accesses[0].offset, a->size);
		else if (a->write)
			memcpy(memory + a->offset, a->value ? a->value : BUFFER + a->offset,
			       a->size);
		else if (a->value)
			require(!memcmp(memory + a->offset, a->value, a->size),
				"a read differs from memory");
	}
	require(!memcmp(memory, BUFFER, BUFFER_SIZE), "the writes do not explain memory");
}

/* Also finds a missed write that happened to store what was there. */
static void run_with_unread_bytes_inverted(void)
{
	static u8 memory[BUFFER_SIZE];
	static struct cpu after;
	u64 word, fault_addr;

	for (size_t i = 0; i < BUFFER_SIZE; i += sizeof(word)) {
		memcpy(&word, current->memory + i, sizeof(word));
		word = ~word;
		memcpy(memory + i, &word, sizeof(word));
	}
	for (const struct access *a = accesses; a < accesses + access_count; a++)
		if (!a->write)
			memcpy(memory + a->offset, current->memory + a->offset, a->size);
	memcpy(BUFFER, memory, BUFFER_SIZE);
	require(!cpu_run(current, &after, &fault_addr), "the second run faulted");
	require(!memcmp(&after.regs, &current->after.regs, sizeof(after.regs)) &&
			!memcmp(after.sve.bytes, current->after.sve.bytes, sve_size(after.sve.vl)),
		"bytes outside the reads change the result");
	replay(memory);
}

/* What the module emulates with must match the access that replay() has confirmed. */
static void check_emulation(unsigned int class)
{
	const struct access *access = &accesses[access_count - 1];
	const u8 *truth = (access->write ? BUFFER : current->memory) + access->offset;
	u64 expected[2] = { 0 }, old = 0;
	struct a64_atomic atomic;

	if (class & A64_LOAD_EXCLUSIVE) {
		a64_load_exclusive(current->code, &current->before.regs, &current->after.regs,
				   &atomic);
	} else if (!a64_atomic_operands(current->code, &current->before.regs, &atomic)) {
		require(access->offset % (FIELD(current->code, 5) == 31 ? 16 : access->size) ||
				may_lose_value(current->code),
			"emulation is needlessly refused");
		return;
	}
	require(UNTAGGED(atomic.addr) - BUFFER_ADDR == access->offset &&
			atomic.size == access->size,
		"the emulated access is another one");
	require(!access->value || __builtin_popcountl(atomic.known[0]) +
						  __builtin_popcountl(atomic.known[1]) ==
					  8 * (int)atomic.size,
		"known bits are said to be unknown");
	if (class & A64_BLIND_ATOMIC) {
		memcpy(&old, current->memory + access->offset, access->size);
		atomic.value[0] = a64_atomic_result(current->code, old, atomic.value[0]);
	}
	memcpy(expected, truth, access->size);
	for (int i = 0; i < 2; i++)
		require(atomic.value[i] == (expected[i] & atomic.known[i]),
			"the emulated value differs from memory");
}

enum outcome check_trial(const struct trial *trial)
{
	static u8 memory[BUFFER_SIZE];
	unsigned int class = a64_classify(trial->code), outcome = NO_ACCESS;

	current = trial;
	if (!decode(class)) {
		require(trial->void_lanes || may_lose_outcome(trial->code), "not decoded");
		return OUTCOMES;
	}
	replay(memcpy(memory, trial->memory, BUFFER_SIZE));
	if (access_count && class & (A64_LOAD_EXCLUSIVE | A64_STORE_EXCLUSIVE | A64_BLIND_ATOMIC))
		check_emulation(class);
	run_with_unread_bytes_inverted();
	for (size_t i = 0; i < access_count; i++)
		outcome |= accesses[i].write ? WRITES : READS;
	return outcome;
}
