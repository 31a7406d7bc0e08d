// SPDX-License-Identifier: MIT
#include "record/syscalls/output_buffers.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stddef.h>

#include "arch/arch.h"
#include "record/syscalls/syscall_table.h"
#include "util/alloc.h"

/* By syscall number: its rows, in the order of the tables. */
static struct rows {
	const struct syscall_row **list;
	size_t count, capacity;
} rows_of[TIPTOE_SYSCALL_NUMBERS];

static void index_table(const struct syscall_row *table, size_t count)
{
	for (const struct syscall_row *row = table; row < table + count; row++) {
		struct rows *rows = &rows_of[row->nr];

		ARRAY_ADD(rows->list, rows->count, rows->capacity) = row;
	}
}

static void index_tables(void)
{
	index_table(syscall_rows, syscall_row_count);
	index_table(command_rows, command_row_count);
	index_table(ioctl_rows, ioctl_row_count);
}

static const struct rows *find_rows(int nr)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, index_tables);
	return &rows_of[nr];
}

static unsigned int list_inputs(struct tiptoe_output *outputs, unsigned int count, int nr)
{
	const unsigned int descriptors = arch_syscall_descriptors(arch_native(), nr);

	for (int arg = 0; arg < TIPTOE_SYSCALL_ARGS; arg++)
		if (descriptors >> arg & 1 && count < TIPTOE_MAX_OUTPUTS)
			outputs[count++] =
				(struct tiptoe_output){ nr, TIPTOE_OUTPUT_DESCRIPTOR,
							TIPTOE_ON_ENTRY, TIPTOE_OUTPUT_IS_INPUT,
							.pointer = ARG(arg) };
	for (size_t i = 0; i < input_row_count; i++) {
		if (input_rows[i].nr != nr)
			continue;
		assert(count < TIPTOE_MAX_OUTPUTS);
		outputs[count] = input_rows[i].output;
		outputs[count++].nr = nr;
	}
	return count;
}

unsigned int syscall_outputs_list(struct tiptoe_output *outputs)
{
	unsigned int count = 0;

	for (int nr = 0; nr < TIPTOE_SYSCALL_NUMBERS; nr++) {
		const struct rows *rows = find_rows(nr);

		for (size_t i = 0; i < rows->count; i++) {
			if (!rows->list[i]->output.when)
				continue;
			assert(count < TIPTOE_MAX_OUTPUTS);
			outputs[count] = rows->list[i]->output;
			outputs[count++].nr = nr;
		}
		count = list_inputs(outputs, count, nr);
	}
	return count;
}

/* A selector on memory or on the result says whether it writes, not which use of a syscall it is. */
static bool is_about(const struct syscall_row *row, const struct tiptoe_syscall *call)
{
	for (int i = 0; i < TIPTOE_SELECTORS; i++) {
		const struct tiptoe_selector *selector = &row->output.selectors[i];

		if (!selector->operand.width && selector->operand.arg < TIPTOE_SYSCALL_ARGS &&
		    !tiptoe_selects(selector, call->args[selector->operand.arg]))
			return false;
	}
	return true;
}

static bool did_nothing(const struct tiptoe_syscall *call)
{
	const __s64 result = (__s64)call->result;

	return call->record.flags & TIPTOE_SYSCALL_REFUSED || result == -ENOSYS ||
	       result == -ENOTTY || result == -EBADF;
}

bool syscall_is_described(const struct tiptoe_syscall *call)
{
	const struct rows *rows;
	bool is_described = false;

	if (did_nothing(call))
		return true;
	if (call->nr < 0 || call->nr >= TIPTOE_SYSCALL_NUMBERS)
		return false;
	rows = find_rows(call->nr);
	for (size_t i = 0; i < rows->count; i++) {
		if (!is_about(rows->list[i], call))
			continue;
		if (rows->list[i]->obstacle)
			return false;
		is_described = true;
	}
	return is_described || syscall_writes_nothing[call->nr];
}

bool syscall_is_listed(int nr)
{
	return syscall_writes_nothing[nr] || find_rows(nr)->count;
}
