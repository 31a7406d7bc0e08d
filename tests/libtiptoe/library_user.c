// SPDX-License-Identifier: MIT
/* Uses libtiptoe through its headers alone. $ENGINE is step or fast. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../programs/check.h"
#include "libtiptoe/tiptoe.h"

#define ALL_EVENTS (2 * TIPTOE_EVENT_TRANSFER_RETURN - 1)
#define FUNCTION(name) ((void (*)(void))(name))
#define STACK_SIZE 65536

static struct tiptoe_recorder *recorder;

static struct tiptoe_options usual_options(void)
{
	const char *engine = getenv("ENGINE");

	return (struct tiptoe_options){ .size = sizeof(struct tiptoe_options),
					.engine = engine && !strcmp(engine, "step") ?
							  TIPTOE_ENGINE_STEP :
							  TIPTOE_ENGINE_AUTO };
}

static struct tiptoe_observer *observing(struct tiptoe_hook hook)
{
	struct tiptoe_observer *observer = tiptoe_observer_new();

	hook.size = sizeof(hook);
	CHECK(!tiptoe_observe(observer, &hook));
	return observer;
}

static struct tiptoe_stats stats_now(void)
{
	struct tiptoe_stats stats = { .size = sizeof(stats) };

	tiptoe_get_stats(recorder, &stats);
	return stats;
}

static void print_text(FILE *out, const char *key, const char *text)
{
	if (!text)
		return;
	fprintf(out, ",\"%s\":\"", key);
	for (; *text; text++)
		fprintf(out, *text < ' ' || *text > '~' || strchr("\"\\", *text) ? "\\u%04x" : "%c",
			(unsigned char)*text);
	fputc('"', out);
}

static void print_words(FILE *out, const char *key, const uint64_t *words, size_t count)
{
	fprintf(out, ",\"%s\":[", key);
	for (size_t i = 0; i < count; i++)
		fprintf(out, "%s%" PRIu64, i ? "," : "", words[i]);
	fputc(']', out);
}

static enum tiptoe_action print_event(const struct tiptoe_event *event, void *out)
{
	fprintf(out,
		"{\"kind\":%u,\"pid\":%" PRIu64 ",\"tid\":%" PRIu64 ",\"n\":%" PRIu64
		",\"pc\":%" PRIu64 ",\"offsets\":[%" PRIu64 ",%" PRIu64 "],\"addr\":%" PRIu64
		",\"value\":\"",
		event->kind, event->pid, event->tid, event->n, event->pc, event->module_offset,
		event->symbol_offset, event->addr);
	for (size_t i = 0; event->value && i < event->size; i++)
		fprintf(out, "%02x", event->value[i]);
	fputc('"', out);
	print_text(out, "module", event->module);
	print_text(out, "symbol", event->symbol);
	print_text(out, "mnemonic", event->mnemonic);
	print_text(out, "operands", event->operands);
	print_text(out, "name", event->name);
	print_text(out, "string0", event->strings[0]);
	print_text(out, "string1", event->strings[1]);
	print_words(out, "args", event->args, event->arg_count);
	print_words(out, "result", &event->result, event->has_result);
	if (event->kind == TIPTOE_EVENT_INSTRUCTION) {
		print_words(out, "before", event->before->regs, QBDT_MAX_SLOTS);
		print_words(out, "after", event->after->regs, QBDT_MAX_SLOTS);
	}
	fputs("}\n", out);
	return TIPTOE_CONTINUE;
}

static struct tiptoe_observer *printing_to(const char *path)
{
	FILE *out = fopen(path, "w");

	CHECK(out);
	return observing(
		(struct tiptoe_hook){ .events = ALL_EVENTS, .callback = print_event, .data = out });
}

NAMED static uint64_t weigh(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f,
			    uint64_t g, uint64_t h)
{
	return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

static void keep_as(const char *name)
{
	char meta[64];

	snprintf(meta, sizeof(meta), "%s.meta", name);
	CHECK(!rename("trace.bin", name) && !rename("trace.bin.meta", meta));
}

static uint64_t call_into(const char *name, void (*function)(void), const uint64_t *args,
			  size_t count)
{
	uint64_t result;

	CHECK(!tiptoe_run_call(recorder, function, args, count, &result));
	keep_as(name);
	return result;
}

/* The library itself closes descriptors, and that must not be taken for the call. */
static void calls(void)
{
	struct tiptoe_options options = usual_options();
	struct tiptoe_pc pcs[TIPTOE_LATEST_PCS];
	size_t count;

	options.observer = printing_to("events");
	CHECK((recorder = tiptoe_open(&options)));
	CHECK((int)call_into("close.bin", FUNCTION(close), (uint64_t[]){ 777 }, 1) == -1 &&
	      errno == EBADF);
	CHECK(call_into("weigh.bin", FUNCTION(weigh), (uint64_t[]){ 1, 2, 3, 4, 5, 6, 7, 8 }, 8) ==
	      204);
	count = tiptoe_latest_pcs(recorder, pcs, TIPTOE_LATEST_PCS);
	CHECK(count == stats_now().instructions && stats_now().has_ended);
	for (size_t i = 0; i < count; i++)
		printf("0x%" PRIx64 "\n", pcs[i].pc);
	tiptoe_close(recorder);
	CHECK(wait(NULL) < 0 && errno == ECHILD);
}

NAMED static void flush_all(void)
{
	usleep(100000);
	fflush(NULL);
}

/* No event comes, so the library's thread waits all the while. */
static void flushing(void)
{
	struct tiptoe_options options = usual_options();

	options.observer = observing((struct tiptoe_hook){ .events = TIPTOE_EVENT_INSTRUCTION,
							   .mnemonic = "none",
							   .callback = print_event,
							   .data = stdout });
	CHECK((recorder = tiptoe_open(&options)));
	CHECK(!tiptoe_run_call(recorder, flush_all, NULL, 0, NULL));
	tiptoe_close(recorder);
}

NAMED static void anchors(uint64_t count)
{
	while (count--) {
		tiptoe_force_anchor(recorder);
		getuid();
	}
}

/* For each system call, whether its instruction has an anchor. */
static void print_anchors(const char *path)
{
	struct qbdt_error error;
	struct qbdt_reader *reader = qbdt_reader_open(open(path, O_RDONLY), &error);
	const struct qbdt_record *record;
	uint64_t anchored = 0;

	CHECK(reader);
	while ((record = qbdt_reader_next(reader)))
		if (record->kind == QBDT_ANCHOR)
			anchored = record->n;
		else if (record->kind == QBDT_SVC)
			printf("%d", record->n == anchored);
	putchar('\n');
	qbdt_reader_close(reader);
}

static void anchoring(void)
{
	struct tiptoe_options options = usual_options();

	CHECK((recorder = tiptoe_open(&options)));
	call_into("anchors.bin", FUNCTION(anchors), (uint64_t[]){ 20 }, 1);
	print_anchors("anchors.bin");
	tiptoe_close(recorder);
}

/* Register N holds 0x100 + N, and vector N has 0x200 + N and 0x300 + N. */
static void from_registers(void)
{
	bool is_arm = getenv("IS_ARM64");
	enum qbdt_arch arch = is_arm ? QBDT_ARCH_ARM64 : QBDT_ARCH_X86_64;
	uint64_t *stack =
		mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int sp = tiptoe_register_slot(arch, is_arm ? "SP" : "RSP");
	struct tiptoe_options options = usual_options();
	struct qbdt_state state = { .nzcv = 0xa };
	uint64_t result;

	for (int i = 0; i < QBDT_VECTORS; i++) {
		state.regs[i] = 0x100 + i;
		state.vectors[i] = (struct qbdt_vector){ 0x200 + i, 0x300 + i };
	}
	CHECK(sp >= 0 && stack != MAP_FAILED && (recorder = tiptoe_open(&options)));
	state.regs[sp] = 0;
	CHECK(!tiptoe_run_at(recorder, (uintptr_t)weigh, &state, &result));
	keep_as("our_stack.bin");

	stack += STACK_SIZE / sizeof(*stack) - (is_arm ? 4 : 3);
	stack[0] = tiptoe_return_address();
	stack[1] = 0x106;
	stack[2] = 0x107;
	state.regs[sp] = (uintptr_t)stack;
	if (is_arm)
		state.regs[tiptoe_register_slot(arch, "x30")] = tiptoe_return_address();
	CHECK(!tiptoe_run_at(recorder, (uintptr_t)weigh, &state, &result));
	printf("%" PRIu64 " %p\n", result, (void *)stack);
	tiptoe_close(recorder);
}

/* Records $PROGRAM $ARGUMENT from $START, within $MODULE if that is set, then reads the file. */
static void live_then_file(void)
{
	struct tiptoe_place places[] = { { TIPTOE_PLACE_MODULE, getenv("MODULE") },
					 { TIPTOE_PLACE_START, getenv("START") } };
	struct tiptoe_options options = usual_options();
	char *command[] = { getenv("PROGRAM"), getenv("ARGUMENT"), NULL };
	int status;

	options.command = command;
	options.places = places + !places[0].text;
	options.place_count = 1 + !!places[0].text;
	options.observer = printing_to("live");
	CHECK((recorder = tiptoe_open(&options)) && !tiptoe_start(recorder));
	CHECK(!tiptoe_wait(recorder, &status));
	CHECK(!tiptoe_read(tiptoe_output_path(recorder), printing_to("file")));
	printf("status %d\n", status);
	tiptoe_close(recorder);
}

static pid_t start_spinning(void)
{
	pid_t pid = fork();

	CHECK(pid >= 0);
	if (pid)
		return pid;
	for (;;)
		getuid();
}

static void check_it_runs_on(pid_t pid)
{
	int status;

	CHECK(!kill(pid, SIGUSR1) && waitpid(pid, &status, 0) == pid);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
}

static enum tiptoe_action end_at_the_fifth(const struct tiptoe_event *event, void *count)
{
	CHECK(!strcmp(event->name, "getuid") || !*(int *)count);
	return ++*(int *)count == 5 ? TIPTOE_END : TIPTOE_CONTINUE;
}

static void ended_by_callback(void)
{
	struct tiptoe_options options = usual_options();
	pid_t pid = start_spinning();
	int count = 0;

	usleep(100000);
	options.pids = &pid;
	options.pid_count = 1;
	options.observer = observing((struct tiptoe_hook){
		.events = TIPTOE_EVENT_SYSCALL, .callback = end_at_the_fifth, .data = &count });
	CHECK((recorder = tiptoe_open(&options)) && !tiptoe_start(recorder));
	CHECK(!tiptoe_wait(recorder, NULL) && count == 5);
	tiptoe_close(recorder);
	check_it_runs_on(pid);
}

static void stop_recording(int signal)
{
	(void)signal;
	tiptoe_stop(recorder); /* NOLINT: it is made for signal handlers */
}

static void stopped_by_signal(void)
{
	struct tiptoe_options options = usual_options();
	pid_t pid = start_spinning();
	struct tiptoe_pc latest;

	options.pids = &pid;
	options.pid_count = 1;
	CHECK((recorder = tiptoe_open(&options)) && !tiptoe_start(recorder));
	CHECK(tiptoe_start(recorder) && strstr(tiptoe_error(), "in use"));
	while (stats_now().instructions < 2 * TIPTOE_LATEST_PCS)
		usleep(1000);
	CHECK(!stats_now().has_ended);
	CHECK(tiptoe_latest_pcs(recorder, &latest, 1) == 1 && latest.tid == (uint64_t)pid);
	CHECK(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = stop_recording }, NULL));
	ualarm(50000, 0);
	CHECK(!tiptoe_wait(recorder, NULL) && tiptoe_latest_pcs(recorder, &latest, 1));
	printf("%" PRIu64 " 0x%" PRIx64 "\n", stats_now().instructions, latest.pc);
	tiptoe_close(recorder);
	check_it_runs_on(pid);
}

/* The caller goes, and leaves its target and its recorder behind. */
static void abandoned(void)
{
	struct tiptoe_options options = usual_options();
	pid_t pid = start_spinning();

	options.pids = &pid;
	options.pid_count = 1;
	CHECK((recorder = tiptoe_open(&options)) && !tiptoe_start(recorder));
	while (!stats_now().instructions)
		usleep(1000);
	raise(SIGKILL);
}

static void print_message(enum tiptoe_message_kind kind, const char *text, void *unused)
{
	(void)unused;
	printf("%d %s\n", kind, text);
}

NAMED static void must_not_run(void)
{
	abort();
}

static void mistakes(void)
{
	struct {
		struct tiptoe_options known;
		uint64_t later;
	} grown = { usual_options(), 0 };
	struct tiptoe_options options = usual_options();
	struct tiptoe_stats early = { .size = 2 * sizeof(uint64_t), .syscalls = 77 };
	uint64_t result = 0;
	pid_t nobody = INT32_MAX;

	tiptoe_set_message_handler(print_message, NULL);
	CHECK(!tiptoe_open(&(struct tiptoe_options){}));
	grown.known.size = sizeof(grown);
	CHECK((recorder = tiptoe_open(&grown.known)));
	tiptoe_get_stats(recorder, &early);
	CHECK(early.syscalls == 77);
	CHECK(tiptoe_start(recorder) && tiptoe_wait(recorder, NULL));
	tiptoe_close(recorder);
	grown.later = 1;
	CHECK(!tiptoe_open(&grown.known));

	options.output = "no/such/\033directory";
	CHECK((recorder = tiptoe_open(&options)));
	CHECK(tiptoe_run_call(recorder, must_not_run, NULL, 0, NULL) == -1);
	CHECK(strstr(tiptoe_error(), "no/such/\\x1bdirectory"));
	tiptoe_close(recorder);

	options.output = NULL;
	options.places = &(struct tiptoe_place){ TIPTOE_PLACE_MODULE, "libnothing.so" };
	options.place_count = 1;
	CHECK((recorder = tiptoe_open(&options)));
	CHECK(tiptoe_run_call(recorder, FUNCTION(weigh), &(uint64_t){ 5 }, 1, &result) == 1);
	CHECK(result == 5);
	tiptoe_close(recorder);

	options.pids = &nobody;
	options.pid_count = 1;
	CHECK((recorder = tiptoe_open(&options)) && tiptoe_start(recorder));
	tiptoe_close(recorder);
}

SCENARIOS(SCENARIO(calls), SCENARIO(flushing), SCENARIO(anchoring), SCENARIO(from_registers),
	  SCENARIO(live_then_file), SCENARIO(ended_by_callback), SCENARIO(stopped_by_signal),
	  SCENARIO(abandoned), SCENARIO(mistakes))
