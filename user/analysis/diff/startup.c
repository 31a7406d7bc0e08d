// SPDX-License-Identifier: MIT
/* The stack begins with argc and argv. Further up, AT_RANDOM is followed by its pointer. */
#include "analysis/diff/startup.h"

#include <elf.h>
#include <string.h>

#include "util/text.h"

#define STARTUP_BYTES (4 << 20)
#define RANDOM_BYTES 16

void startup_init(struct startup *startup, const struct diff_run *run,
		  const struct diff_step *first, const struct cursor *other)
{
	*startup = (struct startup){};
	if (first->n || !trace_can(run->cursor->trace, TRACE_HAS_KERNEL))
		return;
	startup->sp = first->before->regs[run->cursor->arch->sp_slot];
	startup->command = run->cursor->trace->recording.head.command;
	startup->other_command = other->trace->recording.head.command;
}

bool startup_holds(const struct startup *startup, uint64_t addr)
{
	return startup->sp && addr - startup->sp < STARTUP_BYTES;
}

/* Where lengths differ, arguments are read in other pieces, so comparing reads would miss them. */
static void mark_argument(const struct startup *startup, struct diff_run *run, size_t index,
			  uint64_t addr)
{
	const char *text = json_string_value(json_array_get(startup->command, index));
	const char *other = json_string_value(json_array_get(startup->other_command, index));

	if (text && other && strcmp(text, other) != 0)
		causes_set_memory(&run->causes, addr, text_unescaped_size(text) + 1, CAUSE_INPUT);
}

static void watch_word(struct startup *startup, struct diff_run *run, uint64_t addr, uint64_t word)
{
	const uint64_t index = (addr - startup->sp) / sizeof(word);

	if (!index) {
		if (word != json_array_size(startup->command))
			startup->command = NULL;
	} else if (startup->has_found_random && index > json_array_size(startup->command)) {
		return;
	} else if (word == AT_RANDOM) {
		startup->random_at = addr + sizeof(word);
	} else if (addr == startup->random_at && startup_holds(startup, word)) {
		causes_set_memory(&run->causes, word, RANDOM_BYTES, CAUSE_CHANCE);
		startup->has_found_random = true;
	} else if (startup_holds(startup, word)) {
		startup->strings = index == 1 ? word : startup->strings;
		mark_argument(startup, run, index - 1, word);
	}
}

void startup_watch(struct startup *startup, struct diff_run *run, const struct diff_step *step)
{
	for (size_t i = 0; i < step->inst.access_count; i++) {
		const struct qbdt_access *access = &step->inst.accesses[i];
		uint64_t word;

		if (!startup_holds(startup, access->addr) || access->direction != QBDT_READ ||
		    !access->value || access->addr % sizeof(word))
			continue;
		for (size_t at = 0; at + sizeof(word) <= access->size; at += sizeof(word)) {
			memcpy(&word, (const uint8_t *)access->value + at, sizeof(word));
			watch_word(startup, run, access->addr + at, word);
		}
	}
}
