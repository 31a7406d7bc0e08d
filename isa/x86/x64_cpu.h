/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The x86-64 interpreter of the fast engine. Pure integer C over a copy of the registers, so that
 * the host can test it. It runs only what it understands in full, and leaves the rest to the hardware.
 */
#ifndef TIPTOE_X64_CPU_H
#define TIPTOE_X64_CPU_H

#include "isa/common/isa_run.h"
#include "x64_flags.h"
#include "x64_op.h"

#define X64_PAGE 4096ULL
#define X64_KNOWN_PAGES 512
/* Whatever is higher is left to the hardware: the kernel, tagged pointers, a fifth level of tables. */
#define X64_ADDRESS_BITS 47
#define X64_LONGEST_RUN 4096 /* each iteration of a rep counts */
#define X64_LONGEST_STRETCH 512 /* bytes that a rep moves at once */
#define X64_LOCKED_TRIES 8
#define X64_CHAIN_BYTES 16 /* that the loops fetch at once */
#define X64_ACCESS_WORDS (2 * (2 + X64_LONGEST_STRETCH / 8))

struct x64_cache;
struct x64_cached_code;
struct x64_code_cache;
struct x64_cpu;

/* What the interpreter needs of whoever runs it. Only the loops call the last three. */
struct x64_machine {
	/* Whether the page of @addr is the target's, and no device's memory. */
	bool (*is_ordinary)(struct x64_cpu *cpu, u64 addr);
	/* Sets @uppers, for the first instruction of a run that has VEX. */
	void (*fetch_uppers)(struct x64_cpu *cpu);
	/* Moves the window to pc. False ends the run. */
	bool (*move_window)(struct x64_cpu *cpu);
	/* With @tracks_sp, after an instruction that found @sp. @use is an enum tiptoe_sp_use. */
	void (*used_sp)(struct x64_cpu *cpu, unsigned int use, u64 sp);
	/* After a call, a return or an indirect jump, with sp outside the usual range. */
	bool (*ends_run)(struct x64_cpu *cpu);
};

struct x64_window {
	u64 start, end;
	u64 quick_end; /* before it, a chain stays in the window, and the next fetch in the mapping */
	u64 code_end; /* of the mapping, which is at least a page */
};

/* The loops' own. */
struct x64_looping {
	struct isa_run *run;
	u32 limit;
	bool is_near_end; /* of a window, and nothing else has stopped the loop */
	const struct x64_cached_code *past_last; /* the last that has run, unless @run has it */
	struct x64_window previous; /* a call through a PLT soon comes back to it */
};

struct x64_cpu {
	u64 regs[X64_REGISTERS]; /* the status flags in X64_FLAGS mean nothing */
	struct x64_flags flags;
	u64 (*xmm)[2];
	u64 (*uppers)[2]; /* the upper halves of the ymm registers, or NULL so far */
	u32 mxcsr;
	u64 features;
	struct x64_model model;
	const struct x64_machine *machine;

	/* Of the running instruction. */
	u64 next_pc;
	u32 iterations; /* that a rep may make, and then that it has made */
	u32 written_gprs;
	u32 access_words;
	u32 consulted; /* the enum x64_class whose rule it followed */
	bool was_overtaken; /* by another CPU, between its load and its locked store */

	/* What must go back to the hardware. A register in @written_ymm has nothing above bit 255. */
	u32 written_xmm, written_ymm;
	bool has_zeroed_uppers, has_moved_pair;

	/* For telling a call through a PLT. */
	u64 branch_slots[2]; /* whence the last two calls or indirect jumps took their targets */
	u64 pushed_from, pushed_before; /* the last push from memory, and where it ended */

	/* For the loops. The code in the window may run while *@code_changes is @code_generation. */
	struct x64_window window;
	const int *code_changes;
	u32 code_generation;
	bool tracks_sp;
	u64 usual_sp, usual_sp_size;
	struct x64_cache *cache; /* for a thread that is recorded */
	struct x64_code_cache *followed_code; /* or else this */
	u64 *cursor; /* where the next miss or write goes */
	u32 index; /* in its run, of the instruction that a handler is running */
	struct x64_looping looping;

	/* Outside the kernel, an address without these bits is an offset from @memory. */
	u8 *memory;
	u64 ignored_bits;

	u64 known_pages[X64_KNOWN_PAGES]; /* found to be ordinary; zero them to forget */
	u64 accesses[X64_ACCESS_WORDS + 2]; /* as in isa_log.h; copies may overrun */
};

/* Each has its kind's part of x64_execute(). A store that may fail comes before any other change. */
typedef bool x64_handler(struct x64_cpu *cpu, const struct x64_op *op);

extern x64_handler *const x64_handlers[X64_KINDS];

/*
 * Runs @op, which is at regs[X64_IP], and sets @next_pc. Returns false to leave it to the hardware,
 * and has then changed no register and no memory.
 */
ISA_INLINE bool x64_execute(struct x64_cpu *cpu, const struct x64_op *op, u32 iterations)
{
	cpu->next_pc = cpu->regs[X64_IP] + op->length;
	cpu->iterations = op->kind == X64_STRING ? iterations : 1;
	for (u32 i = 0; i < X64_LOCKED_TRIES; i++) {
		cpu->access_words = 0;
		cpu->was_overtaken = false;
		if (ISA_LIKELY(x64_handlers[op->kind](cpu, op)))
			return true;
		if (!cpu->was_overtaken)
			break;
	}
	return false;
}

static inline void x64_set_window(struct x64_cpu *cpu, u64 start, u64 end, u64 code_end)
{
	end = end < code_end ? end : code_end;
	cpu->window = (struct x64_window){ start, start, start, code_end };
	if (end <= start)
		return;
	cpu->window.end = end;
	/* The next chain is fetched before its address is looked at. */
	end = end < code_end - X64_CHAIN_BYTES ? end : code_end - X64_CHAIN_BYTES;
	if (code_end > X64_CHAIN_BYTES && end > start + X64_CHAIN_BYTES)
		cpu->window.quick_end = end - X64_CHAIN_BYTES;
}

static inline u64 x64_rflags(const struct x64_cpu *cpu)
{
	return (cpu->regs[X64_FLAGS] & ~(u64)X64_STATUS) | x64_status_of(cpu->flags);
}

static inline void x64_set_rflags(struct x64_cpu *cpu, u64 rflags)
{
	cpu->regs[X64_FLAGS] = rflags;
	cpu->flags = x64_flags_from(rflags);
}

#endif
