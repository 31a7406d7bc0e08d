// SPDX-License-Identifier: MIT
// build: isa/x86/x64_*.c isa/common/isa_*.c
/*
 * Usage: random_x64 check SEED COUNT
 *        random_x64 write SEED COUNT >PROGRAM
 * The first holds the interpreter to this processor, which runs each instruction under the trap flag.
 * The second writes straight-line code for random_x64_run.
 */
#include <asm/prctl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "check.h"
#include "isa/x86/x64_loops.h"
#include "isa/x86/x64_probe.h"
#include "isa/x86/x64_vec.h"
#include "tests/include/random_x64.h"

#define TRAP_FLAG 0x100
#define INT3 0xcc
#define UPPERS_AT 576 /* in an xsave area */
#define SAVED_FEATURES_AT 512
#define MOST_FAILURES 20
#define PC (ARENA + 64)

struct state {
	u64 regs[X64_FLAGS + 1];
	u64 xmm[X64_VECTORS][2], uppers[X64_VECTORS][2];
	u64 mxcsr;
};

static const u8 context_slots[] = { REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
				    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13,
				    REG_R14, REG_R15, REG_RBP, REG_RSP, REG_RIP, REG_EFL };

static struct x64_cpu cpu;
static u64 xmm[X64_VECTORS][2], uppers[X64_VECTORS][2];
static u8 shadow[ARENA_SIZE];
static struct state real;
static u32 steps_left;
static int fault;

static void move_state(mcontext_t *context, bool loads)
{
	u8 *area = (u8 *)context->fpregs;
	u64 *saved = (u64 *)(area + SAVED_FEATURES_AT);
	const bool has_uppers = cpu.features & X64_HAS_AVX2;

	if (loads) {
		for (u32 i = 0; i <= X64_FLAGS; i++)
			context->gregs[context_slots[i]] =
				real.regs[i] | (i == X64_FLAGS) * TRAP_FLAG;
		memcpy(context->fpregs->_xmm, real.xmm, sizeof(real.xmm));
		context->fpregs->mxcsr = real.mxcsr;
		if (has_uppers)
			memcpy(area + UPPERS_AT, real.uppers, sizeof(real.uppers));
		*saved |= has_uppers ? 6 : 2;
		return;
	}
	for (u32 i = 0; i <= X64_FLAGS; i++)
		real.regs[i] = context->gregs[context_slots[i]];
	real.regs[X64_FLAGS] &= X64_STATUS | X64_DF;
	memcpy(real.xmm, context->fpregs->_xmm, sizeof(real.xmm));
	real.mxcsr = context->fpregs->mxcsr;
	memset(real.uppers, 0, sizeof(real.uppers));
	if (has_uppers && *saved & 4)
		memcpy(real.uppers, area + UPPERS_AT, sizeof(real.uppers));
}

/* The first signal is main()'s int3, and the last returns to it. */
static void on_signal(int number, siginfo_t *info, void *data)
{
	mcontext_t *context = &((ucontext_t *)data)->uc_mcontext;
	static gregset_t caller;
	static bool is_running;

	(void)info;
	if (!is_running) {
		memcpy(caller, context->gregs, sizeof(caller));
		move_state(context, true);
		is_running = true;
	} else if (number != SIGTRAP || !--steps_left) {
		fault = number == SIGTRAP ? 0 : number;
		move_state(context, false);
		memcpy(context->gregs, caller, sizeof(caller));
		context->fpregs->mxcsr = 0x1f80;
		is_running = false;
	}
}

static void save(struct state *state)
{
	memcpy(state->regs, cpu.regs, sizeof(state->regs));
	state->regs[X64_FLAGS] = x64_rflags(&cpu);
	memcpy(state->xmm, xmm, sizeof(xmm));
	memcpy(state->uppers, uppers, sizeof(uppers));
	state->mxcsr = cpu.mxcsr;
}

static void run_on_hardware(u32 steps)
{
	steps_left = steps;
	asm volatile("int3"
		     :
		     :
		     : "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
		       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}

static bool stay(struct x64_cpu *unused)
{
	(void)unused;
	return false;
}

/* Through one of the two loops. Returns how many instructions or iterations ran. */
static u32 interpret(const struct x64_op *op)
{
	static struct x64_code_cache followed;
	static struct x64_cache cache;
	static u64 out[4096];
	const u32 limit = op->kind == X64_STRING ? 1 + below(200) : 1;
	struct isa_run run = { .cursor = out, .full = out + 2048, .left = limit };

	x64_set_window(&cpu, ARENA, ARENA + X64_PAGE,
		       one_in(8) ? PC + op->length + below(32) : ARENA + X64_PAGE);
	cpu.has_zeroed_uppers = false;
	cpu.followed_code = &followed;
	cpu.cache = one_in(2) ? &cache : NULL;
	if (cpu.cache && one_in(2))
		memcpy(cache.values.data + DATA % ISA_DATA_CACHE, shadow + (DATA - ARENA),
		       DATA_SIZE);
	if (one_in(8))
		memset(cpu.known_pages, 0, sizeof(cpu.known_pages));
	(cpu.cache ? x64_run_logging : x64_run_following)(&cpu, &run);
	return limit - run.left;
}

static void plant(u64 addr, u32 size)
{
	for (; size && addr - DATA <= DATA_SIZE - 8; size -= 8, addr += 8) {
		const u64 value = one_in(4) ? cpu.regs[X64_AX] : random_edge();

		memcpy(shadow + (addr - ARENA), &value, sizeof(value));
		memcpy((void *)addr, &value, sizeof(value));
	}
}

/* Its scalar fused multiplications load a whole vector, and so fault where no processor does. */
static bool is_overread_by_qemu(const struct x64_op *op)
{
	return op->kind == X64_VECTOR_FLOAT && (op->detail & X64_OPERATION_MASK) >= X64_F_FUSED &&
	       op->flags & X64_IN_MEMORY && !is_in_data(&cpu, x64_address(&cpu, op) + 15);
}

static void report(const struct drawn *drawn, const struct state *before, const struct state *own)
{
	const u64 *old = (const u64 *)before, *wanted = (const u64 *)&real, *got = (const u64 *)own;

	for (u32 i = 0; i < drawn->op.length; i++)
		fprintf(stderr, "%02x", drawn->code[i]);
	fprintf(stderr, ": signal %d", fault);
	for (size_t i = 0; i < sizeof(real) / sizeof(u64); i++)
		if (wanted[i] != got[i])
			fprintf(stderr, ", word %zu was %lx, is %lx, not %lx", i, old[i], wanted[i],
				got[i]);
	fputc('\n', stderr);
}

/* Returns 1 if both agree, 0 if the interpreter refused and changed nothing, and otherwise -1. */
static int check_one(void)
{
	struct state before, own;
	struct drawn drawn;
	u32 steps;

	randomize_registers(&cpu);
	cpu.regs[X64_IP] = PC;
	draw(&drawn, PC, cpu.features);
	aim(&drawn, &cpu);
	plant(drawn.op.flags & X64_IN_MEMORY ? x64_address(&cpu, &drawn.op) : cpu.regs[X64_SP], 32);
	if (is_overread_by_qemu(&drawn.op))
		return 0;
	memset(drawn.code + drawn.op.length, INT3, sizeof(drawn.code) - drawn.op.length);
	memcpy(shadow + (PC - ARENA), drawn.code, sizeof(drawn.code));
	memcpy((void *)PC, drawn.code, sizeof(drawn.code));
	save(&before);
	real = before;
	steps = interpret(&drawn.op);
	save(&own);
	fault = 0;
	if (steps)
		run_on_hardware(steps);
	/* QEMU's emulator takes one step more to leave a rep. */
	if (steps && drawn.op.kind == X64_STRING && real.regs[X64_IP] == PC && !real.regs[X64_CX])
		run_on_hardware(1);
	if (!fault && !memcmp(&own, &real, sizeof(own)) &&
	    !memcmp(shadow + (DATA - ARENA), (void *)DATA, DATA_SIZE))
		return steps != 0;
	report(&drawn, &before, &own);
	memcpy(shadow + (DATA - ARENA), (void *)DATA, DATA_SIZE);
	return -1;
}

static int check(u64 count)
{
	static u8 stack[1 << 16];
	static const int signals[] = { SIGTRAP, SIGILL, SIGFPE, SIGSEGV, SIGBUS };
	const struct sigaction action = { .sa_sigaction = on_signal,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK };
	u64 agreed = 0, failed = 0;

	CHECK(mmap((void *)ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == (void *)ARENA);
	CHECK(!sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL));
	for (size_t i = 0; i < sizeof(signals) / sizeof(*signals); i++)
		CHECK(!sigaction(signals[i], &action, NULL));
	CHECK(!syscall(SYS_arch_prctl, ARCH_GET_FS, &cpu.regs[X64_FS_BASE]));
	for (u64 i = 0; i < count && failed < MOST_FAILURES; i++) {
		const int outcome = check_one();

		agreed += outcome > 0;
		failed += outcome < 0;
	}
	printf("%lu agree; the rules are", agreed);
	for (u32 i = 0; i < X64_CLASSES; i++)
		printf(" %x", cpu.model.rules[i]);
	putchar('\n');
	return failed != 0;
}

static u64 emit(u64 pc, const void *code, size_t size)
{
	CHECK(fwrite(code, size, 1, stdout) == 1);
	return pc + size;
}

static u64 emit_move(u64 pc, u32 slot)
{
	u32 number = 0;

	while (x64_slot(number) != slot)
		number++;
	pc = emit(pc, (const u8[]){ 0x48 | number / 8, 0xb8 | number % 8 }, 2);
	return emit(pc, &cpu.regs[slot], sizeof(u64));
}

static void emit_call(u64 number, u64 first, u64 second, u64 third)
{
	const u64 values[] = {
		[X64_AX] = number, [X64_DI] = first, [X64_SI] = second, [X64_DX] = third
	};

	memcpy(cpu.regs, values, sizeof(values));
	for (u32 i = 0; i <= X64_DI; i++)
		emit_move(0, i);
	emit(0, (const u8[]){ 0x0f, 0x05 }, 2);
}

static bool is_well_within_data(u32 reg)
{
	const u64 margin = 8 * cpu.regs[X64_CX];

	return is_in_data(&cpu, cpu.regs[reg] - margin) &&
	       is_in_data(&cpu, cpu.regs[reg] + margin + 8);
}

static bool stays_in_line(const struct x64_op *op)
{
	return !x64_is_branch(op->kind) && !(op->flags & X64_IN_FS) &&
	       (op->kind != X64_STRING ||
		(is_well_within_data(X64_SI) && is_well_within_data(X64_DI)));
}

/*
 * Each case sets the registers that it takes addresses from, and inherits the rest. The interpreter tells
 * which would fault or branch, and those are left out. The code is to lie right after the data.
 */
static int write_program(u64 count)
{
	u64 pc = DATA + DATA_SIZE;

	for (u32 at = 0; at < DATA_SIZE; at += 8)
		*(isa_any_word *)(shadow + (DATA - ARENA) + at) = random_edge();
	emit(0, shadow + (DATA - ARENA), DATA_SIZE);
	cpu.mxcsr = 0x1f80;
	while (count) {
		u64 old[X64_GPRS], end = pc, changed = 0;
		struct drawn drawn;

		memcpy(old, cpu.regs, sizeof(old));
		cpu.regs[X64_IP] = pc;
		draw(&drawn, pc, cpu.features);
		cpu.regs[below(X64_GPRS)] = random_edge();
		aim(&drawn, &cpu);
		for (u32 i = 0; i < X64_GPRS; i++)
			changed |= (u64)(old[i] != cpu.regs[i]) << i;
		/* What is relative to rip moves a little. */
		cpu.regs[X64_IP] += 10 * __builtin_popcountll(changed);
		x64_decode(&drawn.op, drawn.code, cpu.regs[X64_IP], cpu.features);
		for (u32 i = 0; i < X64_GPRS; i++)
			if (changed >> i & 1)
				end = emit_move(end, i);
		pc = end;
		if (!stays_in_line(&drawn.op) || !x64_execute(&cpu, &drawn.op, 1))
			continue;
		while (cpu.next_pc == pc)
			CHECK(x64_execute(&cpu, &drawn.op, 1));
		pc = emit(pc, drawn.code, drawn.op.length);
		count--;
	}
	emit_call(SYS_write, 1, DATA, DATA_SIZE);
	emit_call(SYS_exit, 0, 0, 0);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct x64_machine machine = { .is_ordinary = is_in_data,
						    .move_window = stay };
	static struct x64_survey survey;
	static const int changes;

	CHECK(argc == 4);
	random_state = strtoull(argv[2], NULL, 0);
	cpu = (struct x64_cpu){ .xmm = xmm,
				.uppers = uppers,
				.features = x64_read_features(),
				.machine = &machine,
				.code_changes = &changes,
				.usual_sp_size = UINT64_MAX,
				.memory = (u8 *)((uintptr_t)shadow - ARENA) };
	x64_survey(&survey, &cpu);
	x64_choose_model(&cpu.model, &survey);
	memset(cpu.regs, 0, sizeof(cpu.regs));
	x64_set_rflags(&cpu, 0);
	return (strcmp(argv[1], "check") ? write_program : check)(strtoull(argv[3], NULL, 0));
}
