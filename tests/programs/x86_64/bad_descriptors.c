// SPDX-License-Identifier: MIT
// build: -static -mno-red-zone
/* A daemon that answers with bad access plans, or not at all. Its target must not notice. */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rings.h"
#include "uapi/x86_operands.h"

#define RING_SIZE (1 << 20)
#define TRAP_FLAG 0x100
#define TARGET_STATUS 7
#define RECORDINGS 3
#define USER_END (1ULL << 56)

static volatile sig_atomic_t signals;

static void count_signal(int number)
{
	signals += number == SIGUSR1;
}

/* Does what a wrong length, flow or operand could upset, and checks the outcome. */
static void target(void)
{
	static uint8_t bytes[64];
	uint64_t sum = 0, flags;

	signal(SIGUSR1, count_signal);
	for (int round = 0; round < 20; round++) {
		/* The module must ask about these 960 compares, as their first prefix counts for nothing. */
		__asm__ volatile(
			".irp at,0,8,16,24; .irp opcode,0x38,0x39,0x3a,0x3b,0x84,0x85\n"
			".irp prefix,0x26,0x2e,0x36,0x3e,0x66; .irp rex,0,2,4,6,8,10,12,14\n"
			".byte 0x40 + \\rex, \\prefix, \\opcode, 0x40, \\at\n"
			".endr; .endr; .endr; .endr"
			:
			: "a"(bytes)
			: "cc");
		__asm__ volatile("mov %%ss, %k0; mov %k0, %%ss; pushf; pushf; popf; pop %0"
				 : "=r"(flags));
		CHECK(!(flags & TRAP_FLAG));
		memset(bytes, round, sizeof(bytes));
		CHECK(!raise(SIGUSR1));
		for (size_t i = 0; i < sizeof(bytes); i++)
			sum += ((volatile uint8_t *)bytes)[i];
	}
	CHECK(signals == 20 && sum == 190 * sizeof(bytes));
	exit(TARGET_STATUS);
}

static struct daemon {
	struct rings rings;
	bool answers, was_asked;
	unsigned long taken, refused, values, kernel_addresses;
} daemon_state;

/* Mostly within range, so that the module has to live with it. */
static uint8_t field(unsigned int limit)
{
	return below(40) ? below(limit) : below(256);
}

static struct tiptoe_x86_operand random_operand(void)
{
	static const int64_t far[] = { -0x7f000000, (int64_t)0xffff888000100000,
				       (int64_t)0xfffffe0000000000, (1LL << 47) - 4 };
	struct tiptoe_x86_operand operand = {
		.displacement = below(3) ? (int64_t)below(8192) - 4096 : far[below(4)],
		.size = below(4) ? 1U << below(7) : below(TIPTOE_X86_MAX_OPERAND + 50),
		.form = field(TIPTOE_X86_FORMS),
		.flags = field(TIPTOE_X86_OPERAND_FLAGS + 1),
		.base = below(2) ? field(TIPTOE_X86_NONE + 1) : TIPTOE_X86_SP,
		.index = below(2) ? field(32) : TIPTOE_X86_NONE,
		.shift = field(4),
		.index_size = 4 << below(2),
		.element = 1 << below(4),
		.mask = field(16),
		.source = below(2) ? field(TIPTOE_X86_SOURCES) : TIPTOE_X86_IN_MEMORY,
		.value = field(TIPTOE_X86_SLOTS),
		.upper_value = field(TIPTOE_X86_SLOTS),
	};

	if (below(3))
		operand.flags &= ~(TIPTOE_X86_FS | TIPTOE_X86_GS | TIPTOE_X86_SHORT_ADDRESS);
	if (operand.displacement < -4096)
		operand.base = TIPTOE_X86_NONE;
	return operand;
}

static int add_plans(const struct tiptoe_x86_descriptor *descriptors, uint32_t count)
{
	return ioctl(daemon_state.rings.fd, TIPTOE_IOC_ADD_X86_DESCRIPTORS,
		     &(struct tiptoe_x86_descriptors){ (uintptr_t)descriptors, count, 0 });
}

/* Now and then the answer comes without any plan. */
static void answer_badly(uint64_t thread, const struct tiptoe_x86_upcall *upcall)
{
	while (below(30)) {
		struct tiptoe_x86_descriptor plan = {
			.length = 2 + field(TIPTOE_X86_MAX_CODE - 1),
			.flow = below(2) ? field(TIPTOE_X86_FLOWS) : TIPTOE_X86_MAY_BRANCH,
			.flags = field(TIPTOE_X86_DESCRIPTOR_FLAGS + 1),
			.operand_count = field(TIPTOE_X86_MAX_OPERANDS + 1),
			.operands = { random_operand(), random_operand() },
		};

		memcpy(plan.code, upcall->code, sizeof(plan.code));
		if (!add_plans(&plan, 1)) {
			daemon_state.taken++;
			break;
		}
		CHECK(errno == EINVAL);
		daemon_state.refused++;
	}
	CHECK(!ioctl(daemon_state.rings.fd, TIPTOE_IOC_REPLY,
		     &(struct tiptoe_reply){ .thread = thread, .serial = upcall->serial }));
}

/* A value that is not a register's can only have come from memory, which must be the target's. */
static void check_accesses(const struct tiptoe_instruction *instruction)
{
	const uint8_t *end = (const uint8_t *)instruction + instruction->record.size;
	const __u64 *at = instruction->values + __builtin_popcount(instruction->changed_gprs) +
			  2UL * __builtin_popcount(instruction->changed_vectors);

	while ((const uint8_t *)at < end) {
		const struct tiptoe_access *access = (const void *)at;
		bool has_value = !(access->flags & TIPTOE_ACCESS_NO_VALUE);

		CHECK(!has_value || access->addr < USER_END || access->size <= 16);
		daemon_state.values += has_value;
		daemon_state.kernel_addresses += access->addr >= USER_END && access->size > 16;
		at = access->value + (has_value ? (access->size + 7) / 8 : 0);
	}
	CHECK((const uint8_t *)at == end);
}

static void take_chunk(const struct tiptoe_chunk *chunk)
{
	const struct tiptoe_x86_upcall *upcall = NULL;

	for_each_record(record, chunk) {
		if (record->type == TIPTOE_RECORD_INSTRUCTION)
			check_accesses((const void *)record);
		else if (record->type == TIPTOE_RECORD_UPCALL)
			upcall = (const void *)record;
	}
	if (upcall && daemon_state.answers)
		answer_badly(chunk->thread, upcall);
	daemon_state.was_asked |= !!upcall;
}

/* Returns whether there was a question. */
static bool drain(bool answers)
{
	daemon_state.answers = answers;
	daemon_state.was_asked = false;
	rings_drain(&daemon_state.rings, take_chunk);
	return daemon_state.was_asked;
}

static void begin(uint32_t max_stall_ms)
{
	struct tiptoe_start start = { sizeof(start), .ring_size = RING_SIZE,
				      .max_stall_ms = max_stall_ms };

	CHECK(rings_open(&daemon_state.rings, &start));
	if (!fork()) {
		rings_trace_exec(&daemon_state.rings);
		execl("/proc/self/exe", "bad_descriptors", "target", NULL);
		_exit(1);
	}
}

static void end(void)
{
	rings_close(&daemon_state.rings);
}

static bool has_ended(int options)
{
	int status;

	if (!waitpid(-1, &status, options))
		return false;
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == TARGET_STATUS);
	return true;
}

static void random_plans(void)
{
	for (int seed = 1; seed <= RECORDINGS; seed++) {
		random_state = seed;
		begin(600000);
		while (!has_ended(WNOHANG))
			drain(true);
		end();
	}
	CHECK(daemon_state.taken > 500 && daemon_state.refused > 500);
	CHECK(daemon_state.values > 500 && daemon_state.kernel_addresses > 30);
}

static void bad_requests(void)
{
	static struct tiptoe_x86_descriptor descriptors[TIPTOE_X86_MAX_DESCRIPTORS + 1];

	begin(600000);
	CHECK(add_plans(descriptors, 1) && errno == EINVAL);
	for (int i = 0; i <= TIPTOE_X86_MAX_DESCRIPTORS; i++)
		descriptors[i].length = 1;
	CHECK(!add_plans(descriptors, TIPTOE_X86_MAX_DESCRIPTORS));
	CHECK(add_plans(descriptors, TIPTOE_X86_MAX_DESCRIPTORS + 1) && errno == EINVAL);
	CHECK(add_plans(NULL, 1) && errno == EFAULT);
	end();
	has_ended(0);
}

static void silence(void)
{
	struct tiptoe_status status;

	begin(200);
	has_ended(0);
	CHECK(drain(false));
	CHECK(!ioctl(daemon_state.rings.fd, TIPTOE_IOC_COLLECT, &status));
	CHECK(status.stop_reason == TIPTOE_STOP_STALLED);
}

static void death(void)
{
	for (int answers = 0; answers < 200; answers += 57) {
		begin(600000);
		for (int left = answers; left;)
			left -= drain(true);
		while (!drain(false))
			;
		end();
		has_ended(0);
	}
}

SCENARIOS(SCENARIO(target), SCENARIO(random_plans), SCENARIO(bad_requests), SCENARIO(silence),
	  SCENARIO(death))
