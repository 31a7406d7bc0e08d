// SPDX-License-Identifier: MIT
/* Runs one instruction on a given state. */
#include <err.h>
#include <signal.h>
#include <sys/mman.h>

#include "differential.h"

#define PAGE 4096
/* Within reach of a literal, and beyond that of any other immediate. */
#define SLOT_DISTANCE 0x80000

struct slot {
	u32 fetch_x0;
	u32 prelude;
	u32 code;
	u32 park_x0;
	u32 load_exit;
	u32 branch;
	void (*exit)(void);
};

_Static_assert(offsetof(struct cpu, sve.bytes) == 288, "switch.S has this offset");

void switch_enter(const struct cpu *before, struct cpu *after, const struct slot *slot);
void switch_leave(void);
void switch_abort(void);

static volatile int caught;
static volatile u64 caught_addr;

static struct slot *slot_at(u64 pc)
{
	return (struct slot *)(BUFFER + (s64)((pc & -PAGE) - BUFFER_ADDR));
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;

	if (machine->pc + SLOT_DISTANCE - BUFFER_ADDR > 2 * SLOT_DISTANCE + PAGE) {
		signal(number, SIG_DFL); /* a crash of ours or of the decoder */
		return;
	}
	caught = number;
	caught_addr = (u64)info->si_addr;
	machine->pc = (u64)switch_abort;
}

static void map(void *addr, size_t size, int protection)
{
	if (mmap(addr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != addr)
		err(2, "mmap");
}

void cpu_init(void)
{
	static u8 stack[256 * 1024];
	const stack_t alternate = { .ss_sp = stack, .ss_size = sizeof(stack) };
	const struct sigaction action = { .sa_sigaction = on_fault,
					  .sa_flags = SA_SIGINFO | SA_ONSTACK };

	if (sigaltstack(&alternate, NULL) || sigaction(SIGILL, &action, NULL) ||
	    sigaction(SIGSEGV, &action, NULL) || sigaction(SIGBUS, &action, NULL))
		err(2, "cannot catch faults");
	map(BUFFER, BUFFER_SIZE, PROT_READ | PROT_WRITE);
	for (int above = 0; above < 2; above++) {
		struct slot *slot = slot_at(cpu_pc(above));

		map(slot, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
		*slot = (struct slot){
			.fetch_x0 = 0xd53bd040, /* mrs x0, tpidr_el0 */
			.park_x0 = 0xd51bd040, /* msr tpidr_el0, x0 */
			.load_exit = 0x58000040, /* ldr x0, . + 8 */
			.branch = 0xd61f0000, /* br x0 */
			.exit = switch_leave,
		};
	}
}

u64 cpu_pc(bool above_buffer)
{
	return BUFFER_ADDR + (above_buffer ? SLOT_DISTANCE : -SLOT_DISTANCE) +
	       offsetof(struct slot, code);
}

u32 cpu_zva_size(void)
{
	u64 id;

	asm("mrs %0, dczid_el0" : "=r"(id));
	return 4U << (id & 15);
}

u64 cpu_sign(u64 pointer, bool key_b)
{
	if (key_b)
		asm(".arch armv8.3-a\npacdzb %0" : "+r"(pointer));
	else
		asm(".arch armv8.3-a\npacdza %0" : "+r"(pointer));
	return pointer;
}

int cpu_run(const struct trial *trial, struct cpu *after, u64 *fault_addr)
{
	struct slot *slot = slot_at(trial->before.regs.pc);

	/* Any write makes an emulator translate the page again. */
	if (slot->code != trial->code || slot->prelude != trial->prelude) {
		slot->prelude = trial->prelude;
		slot->code = trial->code;
		__builtin___clear_cache((char *)slot, (char *)(slot + 1));
	}
	caught = 0;
	switch_enter(&trial->before, after, slot);
	after->regs.pc = trial->before.regs.pc + 4;
	after->sve.vl = trial->before.sve.vl;
	*fault_addr = caught_addr;
	return caught;
}
