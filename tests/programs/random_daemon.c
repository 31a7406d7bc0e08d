// SPDX-License-Identifier: MIT
// build: -static
/*
 * Usage: random_daemon FIRST_SEED COUNT KERNEL_ADDRESS WORD_THERE
 * Makes a recording of plain_target for each seed, with random settings, requests, answers and ends.
 * The target must be right, and no ring may hold a byte of the kernel's. Prints what it reached.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "plain_target.h"
#include "rings.h"
#include "uapi/x86_operands.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ONE_OF(...) \
	((const uint64_t[]){ __VA_ARGS__ }[below(COUNT_OF(((const uint64_t[]){ __VA_ARGS__ })))])

#define TARGET_UID 4242
#define KERNEL_THREAD 2
#define OUTPUTS 12
#define ZONES 8
#define MAX_STALL_MS 1500
#define MAX_CODE_QUESTIONS 200

static uint64_t kernel_address, kernel_word;
static struct rings rings;
static pid_t target;
static int target_input;
static bool is_aimed;
static unsigned int code_questions;
static atomic_bool meddling;
static struct {
	atomic_ulong instructions, questions, descriptors, taken, refused;
} reached;

static uint64_t wild(void)
{
	return ONE_OF(0, 1, -1, INT32_MAX, UINT32_MAX, 1ULL << 63, kernel_address,
		      (uint64_t)below(INT32_MAX) << below(34));
}

/* Mostly @good, so that the module has to live with the rest. */
static uint64_t mostly(uint64_t good)
{
	return below(60) ? good : wild();
}

static bool request(unsigned long number, const void *argument)
{
	bool taken = ioctl(rings.fd, number, argument) >= 0;

	++*(taken ? &reached.taken : &reached.refused);
	return taken;
}

static struct tiptoe_operand any_operand(void)
{
	return (struct tiptoe_operand){ mostly(below(TIPTOE_OPERAND_RESULT + 1)),
					ONE_OF(0, 0, 0, 4, 8), ONE_OF(0, 0, 8, 4095) };
}

static bool start_at_random(void)
{
	struct tiptoe_output outputs[OUTPUTS];
	struct tiptoe_start start = {
		.size = below(40) ? sizeof(start) : below(sizeof(start)),
		.flags = mostly(below(TIPTOE_FLAGS + 1)),
		.ring_size = TIPTOE_MIN_RING * (below(40) ? 1U << below(3) : below(7)),
		.max_stall_ms = below(8) ? MAX_STALL_MS : below(3),
		.max_instructions = mostly(below(8) ? 0 : below(3000)),
		.outputs = mostly((uintptr_t)outputs),
		.output_count = mostly(below(OUTPUTS + 1)) % (OUTPUTS + 1),
		.reserved = mostly(0),
		.skip_hits = mostly(below(2)),
		.max_hits = mostly(below(4) ? 0 : below(5)),
	};

	for (int i = 0; i < OUTPUTS; i++)
		outputs[i] = (struct tiptoe_output){
			.nr = mostly(i < OUTPUTS / 3 ? MIN(SYS_getppid, SYS_wait4) :
						       MAX(SYS_getppid, SYS_wait4)),
			.kind = mostly(below(TIPTOE_OUTPUT_KINDS)),
			.when = below(256),
			.flags = mostly(below(TIPTOE_OUTPUT_FLAGS + 1)),
			.pointer = any_operand(),
			.count = any_operand(),
			.selectors = { { .operand = any_operand(), .mask = below(2) } },
			.stride = mostly(ONE_OF(0, 0, 1, 64)),
			.size = mostly(ONE_OF(0, 1, 8, 24, 5000, 1 << 16)),
		};
	for (int nr = 0; nr < TIPTOE_SYSCALL_NUMBERS; nr++)
		start.strings[nr] = below(256);
	is_aimed = start.flags & TIPTOE_FILTERED;
	return rings_open(&rings, &start);
}

/* Of those that it can take, only the target is named. */
static void attach_at_random(void)
{
	struct tiptoe_target choice = { .kind = below(TIPTOE_TARGET_UID + 2),
					.reserved = mostly(0) };

	if (choice.kind == TIPTOE_TARGET_UID)
		choice.id = ONE_OF(TARGET_UID, -1);
	else if (choice.kind == TIPTOE_TARGET_CGROUP)
		choice.id = ONE_OF(rings.fd, target_input, -1);
	else
		choice.id = ONE_OF(target, target, getpid(), KERNEL_THREAD, 0, -1);
	request(TIPTOE_IOC_ATTACH, &choice);
}

static uint64_t in_code(void)
{
	return PLAIN_CODE + below(PLAIN_CODE_SIZE / 4) * 4;
}

static struct tiptoe_point random_point(void)
{
	unsigned int kind = below(2) ? TIPTOE_POINT_START : below(TIPTOE_POINT_KINDS);
	unsigned int offset = below(64);

	return (struct tiptoe_point){
		.addr = mostly(kind <= TIPTOE_POINT_STOP ? in_code() : PLAIN_DATA + offset),
		.kind = mostly(kind),
		.size = mostly(1 + below(8 - offset % 8)),
	};
}

static bool answer_at_random(uint64_t thread, uint16_t serial, bool with_plan)
{
	struct tiptoe_point points[TIPTOE_MAX_POINTS];
	struct tiptoe_zone zones[ZONES];
	struct tiptoe_reply answer = {
		.thread = mostly(thread),
		.zones = mostly((uintptr_t)zones),
		.points = mostly((uintptr_t)points),
		.zone_count = with_plan ? 1 + below(ZONES) : 0,
		.point_count = below(30) ? below(4) : below(TIPTOE_MAX_POINTS + 2),
		.flags = mostly(below(4) | !!below(4)),
		.strings = below(256),
		.only_once = below(2),
		.serial = mostly(serial),
	};

	for (int i = 0; i < TIPTOE_MAX_POINTS; i++)
		points[i] = random_point();
	for (int i = 0; i < ZONES; i++)
		zones[i] = (struct tiptoe_zone){
			mostly(i ? PLAIN_CODE + (i - 1) * (PLAIN_CODE_SIZE / ZONES) + below(32) :
				   0),
			mostly(below(8) | below(2))
		};
	return request(TIPTOE_IOC_REPLY, &answer);
}

static void answer_question(const struct tiptoe_chunk *chunk, const struct tiptoe_upcall *upcall)
{
	const struct tiptoe_x86_upcall *about_code = (const void *)upcall;
	bool with_plan = upcall->kind == TIPTOE_UPCALL_FILTER ? below(40) : !below(40);
	uint16_t serial = 0;

	if (upcall->kind == TIPTOE_UPCALL_DECODE) {
		/* bad_descriptors tries other plans. */
		struct tiptoe_x86_descriptor plan = { .length = TIPTOE_X86_MAX_CODE,
						      .flow = below(TIPTOE_X86_FLOWS),
						      .flags = TIPTOE_X86_UNDECODED };

		memcpy(plan.code, about_code->code, sizeof(plan.code));
		plan.flags |= TIPTOE_X86_NO_LENGTH;
		request(TIPTOE_IOC_ADD_X86_DESCRIPTORS,
			&(struct tiptoe_x86_descriptors){ (uintptr_t)&plan, 1, 0 });
		serial = about_code->serial;
		code_questions += code_questions < MAX_CODE_QUESTIONS;
	}
	reached.questions++;
	for (int attempt = 0; attempt < 8; attempt++)
		if (answer_at_random(chunk->thread, serial, with_plan)) {
			reached.descriptors += with_plan;
			return;
		}
}

/* Small negative numbers are results, and the target knows one kernel address. */
static void check_words(const void *from, const void *end)
{
	for (const uint64_t *word = from; (const void *)word < end; word++) {
		if (*word >> 48 != 0xffff || *word > -4096ULL || *word == kernel_address)
			continue;
		fprintf(stderr, "a ring holds %#lx, %td bytes after %#lx\n", *word,
			(const char *)word - (const char *)from, *(const uint64_t *)from);
		exit(1);
	}
}

/* x86-64 code can look like anything. */
static void check_record(const struct tiptoe_record *record)
{
	const struct tiptoe_instruction *instruction = (const void *)record;
	const struct tiptoe_upcall *upcall = (const void *)record;
	const char *end = (const char *)record + record->size;

	CHECK(record->size && record->size % 8 == 0);
	if (record->type == TIPTOE_RECORD_INSTRUCTION && instruction->code <= TIPTOE_X86_MAX_CODE) {
		uint32_t changed = instruction->changed_gprs;

		check_words(record, instruction->values +
					    __builtin_popcount(changed % (1U << TIPTOE_CODE_SLOT)));
		check_words(instruction->values + __builtin_popcount(changed), end);
	} else if (record->type != TIPTOE_RECORD_UPCALL || upcall->kind != TIPTOE_UPCALL_DECODE) {
		check_words(record, end);
	}
}

static void take_chunk(const struct tiptoe_chunk *chunk)
{
	CHECK(!memmem(chunk, chunk->size, &kernel_word, sizeof(kernel_word)));
	check_words(chunk, chunk + 1);
	reached.instructions += chunk->instructions;
	for_each_record(record, chunk) {
		check_record(record);
		if (record->type == TIPTOE_RECORD_UPCALL)
			answer_question(chunk, (const void *)record);
	}
}

static void send_noise(void)
{
	static const unsigned long numbers[] = { TIPTOE_IOC_VERSION,
						 TIPTOE_IOC_START,
						 TIPTOE_IOC_COLLECT,
						 TIPTOE_IOC_REPLY,
						 TIPTOE_IOC_ADD_X86_DESCRIPTORS,
						 TIPTOE_IOC_COUNTERS };
	unsigned long number = below(8) ? numbers[below(COUNT_OF(numbers))] :
					  _IOC(below(4), TIPTOE_IOC, 10 + below(246), below(1024));
	uint64_t noise[128];

	for (size_t i = 0; i < COUNT_OF(noise); i++)
		noise[i] = i < 8 ? wild() : 0;
	request(number, (void *)ONE_OF((uintptr_t)noise, (uintptr_t)noise + 1, 0, -8,
				       kernel_address, (uintptr_t)rings.areas));
}

static void map_at_random(void)
{
	size_t page = getpagesize(), size = page * ONE_OF(1, 2, 17, 1000);
	volatile char *at =
		mmap(NULL, size, ONE_OF(PROT_READ, PROT_READ | PROT_WRITE),
		     ONE_OF(MAP_SHARED, MAP_SHARED | MAP_POPULATE, MAP_PRIVATE), rings.fd,
		     (off_t)((ONE_OF(0, TIPTOE_TAILS_SPAN, wild()) + below(40) * page) & -page));

	if (at == MAP_FAILED)
		return;
	at[size - 1];
	munmap((void *)at, size);
}

static void meddle_once(void)
{
	int fd;

	switch (below(8)) {
	case 0:
		attach_at_random();
		break;
	case 1:
		answer_at_random(below(8), 0, true);
		break;
	case 2:
		fd = ioctl(rings.fd, TIPTOE_IOC_OPEN_FILE, mostly(below(4)));
		CHECK(fd < 0 || (write(fd, "", 1) < 0 && !close(fd)));
		break;
	case 3:
		map_at_random();
		break;
	case 4:
		if (!below(50))
			request(ONE_OF(TIPTOE_IOC_STOP, TIPTOE_IOC_TRACE_EXEC), NULL);
		break;
	default:
		send_noise();
	}
}

static void *meddle(void *seed)
{
	random_state = ~*(unsigned int *)seed;
	while (meddling) {
		meddle_once();
		usleep(1000);
	}
	return NULL;
}

static void start_target(bool is_launched, bool holds_device)
{
	int input[2], started[2];
	char byte;

	CHECK(!pipe2(input, O_CLOEXEC | O_NONBLOCK) && !pipe2(started, O_CLOEXEC));
	CHECK(write(input[1], &kernel_address, sizeof(kernel_address)) > 0);
	target = fork();
	if (!target) {
		if (is_launched)
			rings_trace_exec(&rings);
		if (holds_device)
			dup2(rings.fd, PLAIN_HELD_FD);
		dup2(input[0], STDIN_FILENO);
		CHECK(!setuid(TARGET_UID));
		execlp("plain_target", "plain_target", NULL);
		_exit(1);
	}
	close(input[0]);
	close(started[1]);
	CHECK(target > 0 && !read(started[0], &byte, 1));
	close(started[0]);
	target_input = input[1];
	for (int attempt = 0; !is_launched && attempt < 8; attempt++)
		attach_at_random();
}

static void scribble_on_tails(void)
{
	struct tiptoe_status status;

	for (int i = 0; i < 50; i++) {
		__u64 *tail = &rings.tails[below(rings.count)].bytes;

		*tail = below(2) ? wild() : *tail + below(3 * rings.size) - rings.size;
		request(TIPTOE_IOC_COLLECT, &status);
		usleep(500);
	}
}

/* The last reference is then in a message that only the kernel's garbage collector can reach. */
static void lose_in_a_socket(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(3 * sizeof(int))];
	} control = { .header = { CMSG_LEN(3 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	int fds[3] = { [2] = rings.fd };

	CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
	memcpy(CMSG_DATA(&control.header), fds, sizeof(fds));
	CHECK(!sendmsg(
		fds[0],
		&(struct msghdr){ .msg_control = &control, .msg_controllen = sizeof(control) }, 0));
	rings_close(&rings);
	close(fds[1]);
	close(fds[0]);
	/* The collector runs when a socket is released. */
	close(socket(AF_UNIX, SOCK_DGRAM, 0));
}

static void expect_status(pid_t pid, int expected)
{
	int status;

	CHECK(waitpid(pid, &status, 0) == pid);
	if (status == expected << 8)
		return;
	fprintf(stderr, "a child ended with the wait status %#x\n", status);
	exit(1);
}

static void leave_to_an_heir(void)
{
	pid_t heir = fork();

	if (!heir) {
		for (int i = 0; i < 30; i++)
			meddle_once();
		_exit(0);
	}
	rings_close(&rings);
	expect_status(heir, 0);
}

/* For a while, only the mappings keep the recording. */
static void close_before_unmapping(void)
{
	close(rings.fd);
	rings.fd = -1;
	usleep(below(20000));
	rings_close(&rings);
}

static void close_plainly(void)
{
	rings_close(&rings);
}

static void await_question(void)
{
	struct tiptoe_status status = {};

	for (unsigned long before = reached.questions;
	     reached.questions == before && !status.stop_reason;) {
		CHECK(!ioctl(rings.fd, TIPTOE_IOC_COLLECT, &status));
		rings_drain(&rings, take_chunk);
	}
}

static void record_once(unsigned int seed)
{
	static void (*const ends[])(void) = { close_plainly, close_before_unmapping,
					      lose_in_a_socket, leave_to_an_heir };
	bool holds_device = seed % 5 == 0, is_launched = seed % 7 % 3 != 2;
	pthread_t meddler;

	fprintf(stderr, "seed %u\n", seed);
	random_state = seed;
	while (!start_at_random())
		reached.refused++;
	start_target(is_launched, holds_device);
	if (is_launched && is_aimed)
		await_question();
	meddling = true;
	CHECK(!pthread_create(&meddler, NULL, meddle, &seed));
	/* On x86-64 each new instruction is a question, and a drain that gets no further is free. */
	code_questions = 0;
	for (unsigned int drains = 0, most = below(60); drains < most + code_questions; drains++)
		rings_drain(&rings, take_chunk);
	if (seed % 3 == 0)
		scribble_on_tails();
	meddling = false;
	CHECK(!pthread_join(meddler, NULL));
	ends[seed % COUNT_OF(ends)]();
	/* It gives the device up by a call or by exiting. */
	if (holds_device && seed % 2)
		CHECK(write(target_input, "", 1) == 1);
	close(target_input);
	expect_status(target, PLAIN_STATUS);
}

int main(int argc, char **argv)
{
	CHECK(argc == 5);
	kernel_address = strtoull(argv[3], NULL, 0);
	kernel_word = strtoull(argv[4], NULL, 0);
	for (unsigned int i = 0; i < strtoul(argv[2], NULL, 0); i++)
		record_once(strtoul(argv[1], NULL, 0) + i);
	printf("{\"instructions\":%lu,\"questions\":%lu,\"plans\":%lu,\"taken\":%lu,\"refused\":%lu}\n",
	       reached.instructions, reached.questions, reached.descriptors, reached.taken,
	       reached.refused);
	return 0;
}
