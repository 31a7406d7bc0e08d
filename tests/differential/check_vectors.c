// SPDX-License-Identifier: MIT
/* Runs one instruction through its handler and on the CPU. Stands in for the interpreter's core. */
#include <err.h>
#include <stdio.h>

#include "vectors.h"

struct access {
	u64 addr;
	u32 size;
	u32 write;
};

struct accesses {
	struct access list[A64_MAX_ACCESSES];
	size_t count;
};

static struct a64_cpu model;
static struct a64_vectors model_vectors;
static struct a64_sve model_sve;
static u8 model_memory[BUFFER_SIZE];
static struct accesses made, decoded;
static bool sve_traps;

static u8 *access_memory(u64 addr, u32 size, bool write)
{
	if (addr - BUFFER_ADDR > BUFFER_SIZE - size)
		return NULL;
	made.list[made.count++] = (struct access){ addr, size, write };
	return model_memory + (addr - BUFFER_ADDR);
}

bool a64_load(struct a64_cpu *cpu, u64 addr, u32 size, void *value)
{
	const u8 *bytes = access_memory(addr, size, false);

	(void)cpu;
	if (bytes)
		memcpy(value, bytes, size);
	else
		memset(value, 0x5a, size);
	return bytes;
}

bool a64_store(struct a64_cpu *cpu, u64 addr, u32 size, const void *value)
{
	u8 *bytes = access_memory(addr, size, true);

	(void)cpu;
	if (bytes)
		memcpy(bytes, value, size);
	return bytes;
}

static struct a64_sve *fetch_sve(struct a64_cpu *cpu)
{
	(void)cpu;
	return sve_traps ? NULL : &model_sve;
}

static void load_model(struct trial *trial, struct controls controls)
{
	struct a64_sve *sve = &trial->before.sve;
	u32 rt = a64_rt(trial->code);

	model.regs = trial->before.regs;
	model.nzcv = trial->before.regs.pstate >> 28;
	model.fpcr = controls.fpcr;
	model.fpsr = controls.fpsr;
	model.changed_gprs = model.changed_vectors = 0;
	model.written_v = model.written_z = model.written_p = 0;
	model.vectors = &model_vectors;
	model.vl = model_sve.vl = sve->vl;
	model.sve = NULL;
	model.fetch_sve = fetch_sve;
	sve_traps = !below(32);
	made.count = 0;
	memcpy(model_sve.bytes, sve->bytes, sve_size(sve->vl));
	for (u32 i = 0; i < 32; i++)
		memcpy(model_vectors.v[i], z_of(sve, i), 16);
	if (is_sve(trial->code) && below(2)) {
		/* As if an earlier instruction had written Vt, which leaves the copy of Zt stale. */
		memset(z_of(sve, rt) + 16, 0, sve->vl - 16);
		memset(z_of(&model_sve, rt), 0xa5, sve->vl);
		model.written_v = 1U << rt;
	}
	if (is_sve_access(trial->code)) {
		memcpy(model_memory, trial->memory, BUFFER_SIZE);
		memcpy(BUFFER, trial->memory, BUFFER_SIZE);
	}
}

static void print_vector(const char *name, const u8 *vector)
{
	u64 words[2];

	memcpy(words, vector, sizeof(words));
	fprintf(stderr, "%-10s %016lx %016lx\n", name, words[1], words[0]);
}

static void expect(bool holds, struct trial *trial, const char *complaint)
{
	struct a64_sve *sve = &trial->before.sve;
	u32 code = trial->code;

	if (holds)
		return;
	print_vector("Vn", z_of(sve, a64_rn(code)));
	print_vector("Vm", z_of(sve, a64_rm(code)));
	print_vector("Va", z_of(sve, a64_rt2(code)));
	print_vector("Vd before", z_of(sve, a64_rt(code)));
	print_vector("Vd wanted", z_of(&trial->after.sve, a64_rt(code)));
	print_vector("Vd", (const u8 *)model_vectors.v[a64_rt(code)]);
	errx(1, "%08x: %s (Xn %lx, Xm %lx, FPCR %x)", code, complaint,
	     trial->before.regs.x[a64_rn(code)], trial->before.regs.x[a64_rm(code)], model.fpcr);
}

static void expect_registers(struct trial *trial, struct cpu *wanted)
{
	struct cpu *before = &trial->before;
	u32 vl = model.vl, gprs = 0, vectors = 0;

	for (u32 i = 0; i < 32; i++) {
		const u64 *v = model_vectors.v[i];
		u64 old[2], new[2];

		memcpy(old, z_of(&before->sve, i), sizeof(old));
		memcpy(new, z_of(&wanted->sve, i), sizeof(new));
		expect(model.regs.x[i] == wanted->regs.x[i], trial, "a general register differs");
		expect(v[0] == new[0] && v[1] == new[1], trial, "a V register differs");
		gprs |= (u32)(before->regs.x[i] != wanted->regs.x[i]) << i;
		vectors |= (u32)(old[0] != new[0] || old[1] != new[1]) << i;
	}
	expect(model.changed_gprs == gprs && model.changed_vectors == vectors, trial,
	       "the wrong registers are marked as changed");
	expect(model.nzcv == wanted->regs.pstate >> 28, trial, "NZCV differs");
	for (u32 left = model.written_v; left; left &= left - 1)
		a64_z(&model, __builtin_ctz(left));
	expect(!memcmp(model_sve.bytes, wanted->sve.bytes, sve_size(vl)), trial,
	       "a Z or P register differs");
}

/* Only what is marked goes back to the hardware. */
static void expect_marks(struct trial *trial)
{
	struct a64_sve *before = &trial->before.sve;

	for (u32 i = 0; i < 32; i++)
		expect(model.written_z >> i & 1 ||
			       !memcmp(z_of(before, i), z_of(&model_sve, i), model.vl),
		       trial, "a Z register is not marked as written");
	for (u32 i = 0; i <= A64_FFR; i++)
		expect(model.written_p >> i & 1 ||
			       !memcmp(p_of(before, i), p_of(&model_sve, i), model.vl / 8),
		       trial, "a predicate is not marked as written");
}

static void note_access(struct a64_sink *sink, bool write, u64 addr, u32 size, const void *value)
{
	(void)sink, (void)value;
	decoded.list[decoded.count++] = (struct access){ addr, size, write };
}

/* Both engines must cut an instruction's accesses in the same way. */
static void expect_accesses(struct trial *trial)
{
	const struct a64_state before = { &trial->before.regs, &model_vectors, &trial->before.sve };
	const struct a64_state after = { &trial->after.regs, &model_vectors, &trial->after.sve };
	static struct a64_sink sink = { .access = note_access };

	decoded.count = 0;
	expect(a64_accesses(trial->code, &before, &after, &sink) && decoded.count == made.count &&
		       !memcmp(decoded.list, made.list, made.count * sizeof(made.list[0])),
	       trial, "the step engine would record other accesses");
}

static int run_on_cpu(struct trial *trial, struct controls *controls)
{
	u64 fault_addr, fpsr;
	int signal;

	asm volatile("msr fpcr, %0\nmsr fpsr, %1" ::"r"((u64)controls->fpcr),
		     "r"((u64)controls->fpsr)
		     : "memory");
	signal = cpu_run(trial, &trial->after, &fault_addr);
	asm volatile("mrs %0, fpsr\nmsr fpcr, xzr" : "=r"(fpsr)::"memory");
	controls->fpsr = fpsr;
	return signal;
}

bool compare_with_cpu(a64_handler handler, struct trial *trial, struct controls controls)
{
	u32 code = trial->code;
	bool taken;

	load_model(trial, controls);
	taken = handler(&model, code);
	expect(!(taken && is_sve(code) && sve_traps), trial, "SVE ran without leave");
	if (taken)
		expect(!run_on_cpu(trial, &controls), trial, "the CPU traps");
	model.sve = &model_sve;
	expect_registers(trial, taken ? &trial->after : &trial->before);
	expect(model.fpsr == controls.fpsr, trial, "FPSR differs");
	if (is_sve(code))
		expect_marks(trial);
	if (is_sve_access(code))
		expect(!memcmp(model_memory, BUFFER, BUFFER_SIZE), trial, "memory differs");
	if (is_sve_access(code) && taken)
		expect_accesses(trial);
	else
		expect(!made.count, trial, "memory was accessed");
	return taken;
}
