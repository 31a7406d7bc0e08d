// SPDX-License-Identifier: GPL-2.0-only
#include "string_records.h"

#include <linux/uaccess.h>

#define MAX_ARGUMENTS SZ_16K

bool tiptoe_capture_string(struct tiptoe_stream *stream, unsigned int arg, u64 addr, long limit)
{
	struct tiptoe_string *string;
	long length;

	limit = min(limit, (long)tiptoe_stream_spare(stream) - (long)sizeof(*string));
	if (!addr || limit <= 0)
		return true;
	string = tiptoe_stream_add(stream, TIPTOE_RECORD_STRING, sizeof(*string) + limit);
	length = strncpy_from_user(string->text, u64_to_user_ptr(addr), limit);
	if (length < 0) {
		tiptoe_stream_trim(stream, &string->record, 0);
		return false;
	}
	string->record.flags = length == limit ? TIPTOE_STRING_TRUNCATED : 0;
	string->arg = arg;
	string->addr = addr;
	string->length = length;
	tiptoe_stream_trim(stream, &string->record, sizeof(*string) + length);
	return true;
}

void tiptoe_report_arguments(struct tiptoe_thread *thread)
{
	unsigned long start = READ_ONCE(current->mm->arg_start);
	unsigned long whole = READ_ONCE(current->mm->arg_end) - start;
	u32 size = min_t(unsigned long, whole, MAX_ARGUMENTS);
	struct tiptoe_stream *stream = thread->stream;
	struct tiptoe_string *arguments;

	if (!stream->space->parent_id ||
	    test_and_set_bit(TIPTOE_SPACE_TOLD_ARGUMENTS, &stream->space->flags))
		return;
	arguments = tiptoe_stream_add(stream, TIPTOE_RECORD_ARGUMENTS, sizeof(*arguments) + size);
	if (!arguments)
		return;
	arguments->length = size - copy_from_user(arguments->text, (void __user *)start, size);
	arguments->record.flags = arguments->length < whole ? TIPTOE_STRING_TRUNCATED : 0;
}

void tiptoe_report_name(struct tiptoe_thread *thread)
{
	struct tiptoe_name *record;
	char name[TASK_COMM_LEN];

	/* Another thread may be renaming it. The next call then sees the rest. */
	data_race(memcpy(name, current->comm, sizeof(name)));
	if (!tiptoe_thread_is_recording(thread) || !memcmp(name, thread->name, sizeof(name)) ||
	    !tiptoe_stream_spare(thread->stream))
		return;
	memcpy(thread->name, name, sizeof(name));
	record = tiptoe_stream_add(thread->stream, TIPTOE_RECORD_NAME, sizeof(*record));
	if (record)
		memcpy(record->text, name, strnlen(name, sizeof(name) - 1));
}
