// SPDX-License-Identifier: MIT
/* The flows of system calls. */
#include <string.h>
#include <sys/param.h>

#include "analysis/semantics/model.h"
#include "analysis/taint/steps_internal.h"
#include "arch/calling.h"
#include "state/memory_at.h"
#include "util/text.h"

#define MAX_IOVECS 1024
#define MAX_ARGUMENT (128 << 10)
#define MSGHDR_IOV 16
#define MMSGHDR_SIZE 64
#define SMALLEST_PAGE 4096
#define LINUX_PROT_WRITE 2
#define LINUX_MAP_FIXED 0x10

struct iovec_array {
	uint64_t addr, count;
};

static const struct file_position by_a_call = { .detail = DETAIL_SYSCALL };

static bool peek(struct steps *steps, uint64_t addr, size_t size, void *value)
{
	return values_get(steps->values, addr % TAINT_MEMORY_SIZE, size, value);
}

bool steps_read_argument(void *context, uint64_t addr, size_t size, void *value)
{
	struct steps *steps = context;
	uint8_t states[2 * sizeof(uint64_t)];
	struct memory_window window = { addr, size, value, .states = states };

	if (!steps->is_outlined && peek(steps, addr, size, value))
		return true;
	return steps->plan && steps->visit &&
	       !memory_at(steps->plan->timeline, steps->syscall_n, &window, 1) &&
	       !window.counts[BYTE_UNKNOWN];
}

/* The rest is for what the call writes. */
static bool has_room(const struct steps *steps)
{
	return steps->flows.count < MAX_FLOWS * 3 / 4;
}

static void kernel_reads(struct steps *steps, uint64_t addr, uint64_t size)
{
	if (has_room(steps))
		flow_mix(&steps->flows, TAINT_KERNEL, 1, memory_loc(addr), MIN(size, UINT32_MAX));
}

static void kernel_reads_vector(struct steps *steps, struct iovec_array vector, uint64_t total)
{
	uint64_t piece[2];

	for (uint64_t i = 0; i < MIN(vector.count, MAX_IOVECS) && has_room(steps); i++) {
		if (!peek(steps, vector.addr + i * sizeof(piece), sizeof(piece), piece))
			return;
		kernel_reads(steps, piece[0], MIN(piece[1], total));
		total -= MIN(piece[1], total);
	}
}

static void kernel_reads_message(struct steps *steps, uint64_t header, uint64_t total)
{
	struct iovec_array vector;

	if (peek(steps, header + MSGHDR_IOV, sizeof(vector), &vector))
		kernel_reads_vector(steps, vector, total);
}

/* Arguments or an environment, as far as the trace has shown them. */
static void kernel_reads_strings(struct steps *steps, uint64_t array)
{
	uint64_t addr, size;
	char byte;

	for (; has_room(steps) && peek(steps, array, sizeof(addr), &addr) && addr;
	     array += sizeof(addr)) {
		for (size = 0; size < MAX_ARGUMENT && peek(steps, addr + size, 1, &byte) && byte;)
			size++;
		kernel_reads(steps, addr, size);
	}
}

/* By the arguments, as older traces have no `read` lines. */
static void kernel_inputs(struct steps *steps, const struct taint_syscall *call,
			  const uint8_t *slots)
{
	uint64_t sent = (int64_t)call->result > 0 ? call->result : 0;
	const uint64_t *args = call->args;
	const char *name = call->name;
	const struct meta_strings *strings = &call->meta->strings;
	size_t i;

	for (i = 0; i < call->arg_count; i++)
		flow_mix(&steps->flows, TAINT_KERNEL, 1, reg_loc(slots[i]), 8);
	for (i = 0; i < strings->count; i++)
		kernel_reads(steps, call->args[strings->list[i].arg % QBDT_SVC_ARGS],
			     text_unescaped_size(strings->list[i].text));
	if (!strcmp(name, "sendto"))
		kernel_reads(steps, args[4], args[4] ? (uint32_t)args[5] : 0);
	if (text_is_one_of(name, "write pwrite64 sendto")) {
		kernel_reads(steps, args[1], sent);
	} else if (text_is_one_of(name, "connect bind mq_timedsend")) {
		kernel_reads(steps, args[1], (uint32_t)args[2]);
	} else if (!strcmp(name, "msgsnd")) {
		kernel_reads(steps, args[1], sizeof(uint64_t) + args[2]);
	} else if (text_is_one_of(name, "setxattr lsetxattr fsetxattr add_key")) {
		kernel_reads(steps, args[2], args[3]);
	} else if (!strcmp(name, "setsockopt")) {
		kernel_reads(steps, args[3], (uint32_t)args[4]);
	} else if (text_is_one_of(name, "writev pwritev pwritev2 process_vm_writev")) {
		kernel_reads_vector(steps, (struct iovec_array){ args[1], args[2] }, sent);
	} else if (!strcmp(name, "sendmsg")) {
		kernel_reads_message(steps, args[1], sent);
	} else if (!strcmp(name, "sendmmsg")) {
		for (i = 0; i < MIN(sent, MAX_IOVECS); i++)
			kernel_reads_message(steps, args[1] + i * MMSGHDR_SIZE, UINT64_MAX);
	} else if (text_is_one_of(name, "execve execveat")) {
		i = strcmp(name, "execve") ? 2 : 1;
		kernel_reads_strings(steps, args[i]);
		kernel_reads_strings(steps, args[i + 1]);
	}
}

static void add_buffer(struct last_syscall *last, uint64_t addr, uint64_t size, uint64_t index)
{
	addr %= TAINT_MEMORY_SIZE;
	/* What the range leads to gives the index for any of its addresses. */
	ranges_set(&last->buffers, addr, range_end(addr, size), (void *)((index - addr) << 1 | 1));
}

static void add_message(struct steps *steps, struct last_syscall *last, uint64_t header)
{
	struct iovec_array vector = {};
	uint64_t piece[2], index = 0;

	if (steps->is_outlined ||
	    !steps_read_argument(steps, header + MSGHDR_IOV, sizeof(vector), &vector))
		return;
	for (uint64_t i = 0;
	     i < MIN(vector.count, MAX_IOVECS) && last->buffers.count < MAX_FLOWS &&
	     steps_read_argument(steps, vector.addr + i * sizeof(piece), sizeof(piece), piece);
	     i++, index += piece[1])
		add_buffer(last, piece[0], piece[1], index);
}

/* These calls also write addresses, headers and lengths, which are not the descriptor's data. */
static void find_buffers(struct steps *steps, struct last_syscall *last,
			 const struct taint_syscall *call)
{
	if (!strcmp(call->name, "recvfrom"))
		add_buffer(last, call->args[1], MIN(call->args[2], call->result), 0);
	else if (!strcmp(call->name, "recvmsg"))
		add_message(steps, last, call->args[1]);
	else if (!strcmp(call->name, "recvmmsg"))
		for (uint64_t i = 0; i < MIN(call->result, MAX_IOVECS); i++)
			add_message(steps, last, call->args[1] + i * MMSGHDR_SIZE);
	else
		last->size = call->result;
}

static void source(struct steps *steps, enum flow_kind kind, uint64_t addr, uint64_t size,
		   struct file_position data, uint64_t index)
{
	const size_t first = steps->flows.count;

	flow(&steps->flows, kind, memory_loc(addr), size, data.offset + index, data.file);
	flows_describe(&steps->flows, first, data.detail);
}

static void kernel_writes(struct steps *steps, struct last_syscall *last, uint64_t addr,
			  uint64_t size)
{
	const uint64_t in_order = MIN(size, last->size - last->written);
	struct range part;
	uint64_t end;

	addr %= TAINT_MEMORY_SIZE;
	end = range_end(addr, size);
	source(steps, FLOW_SYSCALL, addr, in_order, last->data, last->written);
	last->written += in_order;
	addr += in_order;
	for_each_overlap(part, &last->buffers, addr, end) {
		flow_new(&steps->flows, FLOW_SYSCALL, memory_loc(addr), part.start - addr);
		source(steps, FLOW_SYSCALL, part.start, part.end - part.start, last->data,
		       (((uintptr_t)part.value >> 1) + part.start) % TAINT_MEMORY_SIZE);
		addr = part.end;
	}
	flow_new(&steps->flows, FLOW_SYSCALL, memory_loc(addr), end - addr);
}

static struct taint_syscall call_of(const struct steps *steps, const struct cursor_item *item,
				    const struct qbdt_svc *svc)
{
	const struct arch_syscall *known = trace_known_syscall(steps->cursor->trace, svc->number);
	struct taint_syscall call = { .name = known ? known->name : "",
				      .arg_count = known ? strlen(known->args) : QBDT_SVC_ARGS,
				      .meta = item->syscall };

	memcpy(call.args, svc->args, sizeof(call.args));
	return call;
}

bool steps_syscall_spares_read_only(const struct steps *steps, uint64_t number)
{
	const struct arch_syscall *known = trace_known_syscall(steps->cursor->trace, number);

	return known &&
	       !text_is_one_of(known->name, "write writev pwrite64 pwritev pwritev2 ptrace mmap "
					    "mremap shmat remap_file_pages madvise "
					    "process_madvise io_uring_enter clone clone3 vfork");
}

static void follow_protection(struct steps *steps, const struct taint_syscall *call, uint64_t pc)
{
	const uint64_t addr = call->args[0] % TAINT_MEMORY_SIZE;
	const uint64_t size = roundup(MIN(call->args[1], TAINT_MEMORY_SIZE), SMALLEST_PAGE);

	if (!text_is_one_of(call->name, "mprotect pkey_mprotect"))
		return;
	/* One that fails may have done a part. */
	if (call->args[2] & LINUX_PROT_WRITE)
		values_protect(steps->values, addr, size, false);
	else if (!call->result)
		program_image_protect(&steps->image, pc, addr, size, steps->values);
}

static void begin_syscall(struct steps *steps, struct last_syscall *last,
			  const struct taint_syscall *call, const struct qbdt_record *record)
{
	ranges_free(&last->buffers);
	steps->syscall_n = record->n;
	*last = (struct last_syscall){ .n = record->kind == QBDT_INST ? record->n : NO_INSTRUCTION,
				       .pc = record->pc,
				       .data = descriptors_follow(steps->descriptors, call),
				       .mapped = call->result };
	steps->last_data = last->data;
	if (!strcmp(call->name, "getrandom"))
		last->data.detail = DETAIL_RANDOM;
	if (last->data.detail && (int64_t)call->result > 0)
		find_buffers(steps, last, call);
	last->maps_read_only = !strcmp(call->name, "mmap") && last->data.file &&
			       !(call->args[2] & LINUX_PROT_WRITE);
	last->maps_fixed = !strcmp(call->name, "brk") ||
			   (!strcmp(call->name, "mmap") && call->args[3] & LINUX_MAP_FIXED);
	last->advises = text_is_one_of(call->name, "madvise process_madvise");
	follow_protection(steps, call, record->pc);
	program_image_find_vdso(&steps->image, steps->values);
}

/* Code out of scope shares its descriptors with the code in it. */
void steps_take_untraced_syscall(struct steps *steps, const struct cursor_item *item)
{
	struct taint_syscall call = call_of(steps, item, &item->record->svc);

	call.result = item->syscall->result.has ? item->syscall->result.value : UINT64_MAX;
	begin_syscall(steps, &steps_thread_of(steps, item)->call, &call, item->record);
}

static void remap(struct steps *steps, struct last_syscall *last, const struct taint_syscall *call)
{
	const uint64_t to = call->result % TAINT_MEMORY_SIZE,
		       from = call->args[0] % TAINT_MEMORY_SIZE;
	const struct data_mapping *old = mappings_at(&steps->mappings, from, NULL);

	last->maps_unknown = !old;
	if (old)
		last->data = mapping_position(old, from);
	last->moved =
		roundup(MIN(MIN(call->args[1], call->args[2]), TAINT_MEMORY_SIZE - MAX(to, from)),
			SMALLEST_PAGE);
	if (to == from)
		return;
	flow_copy(&steps->flows, memory_loc(to), memory_loc(from), last->moved);
	values_move(steps->values, to, from, last->moved);
}

void steps_take_syscall(struct steps *steps, const struct cursor_item *item)
{
	const struct qbdt_record *record = item->record;
	const struct arch *arch = steps->cursor->arch;
	struct taint_syscall call = call_of(steps, item, record->inst.svc);
	struct taint_thread *thread = steps_thread_of(steps, item);
	struct flows *flows = &steps->flows;
	struct qbdt_state after;

	model_state_after(record, &after);
	call.result = after.regs[arch->result_slot];
	if (!steps->skims)
		kernel_inputs(steps, &call,
			      arch_syscall_is_foreign(arch, record->inst.svc->number) ?
				      arch->foreign_arg_slots :
				      arch->syscall_arg_slots);
	if (!strcmp(call.name, "rt_sigreturn")) {
		thread->returned_frame =
			record->before->regs[arch->sp_slot] - calling_of(arch, false)->pushed;
	} else {
		/* The result is new even if it is the same. What the model writes has a flow already. */
		after.regs[arch->result_slot] = ~record->before->regs[arch->result_slot];
		for (const struct flow *f = flows->list; f < flows->list + flows->count; f++)
			if (f->to < TAINT_FLAGS)
				after.regs[f->to / 8] = record->before->regs[f->to / 8];
		model_differences(arch, record->before, &after, FLOW_SYSCALL, flows);
	}
	for (size_t i = 0; i < flows->count && text_is_one_of(call.name, "brk mmap mremap shmat");
	     i++)
		if (flows->list[i].to == reg_loc(arch->result_slot))
			flows->list[i].detail = DETAIL_NEW_ADDRESS;
	if (item->syscall->type && !item->syscall->result.has)
		call.result = UINT64_MAX;
	begin_syscall(steps, &thread->call, &call, record);
	if (!strcmp(call.name, "mremap") && (int64_t)call.result > 0)
		remap(steps, &thread->call, &call);
	for (size_t i = 0; i < record->inst.access_count; i++)
		if (record->inst.accesses[i].direction & QBDT_WRITE)
			kernel_writes(steps, &thread->call, record->inst.accesses[i].addr,
				      record->inst.accesses[i].size);
}

static void take_mapping(struct steps *steps, const struct last_syscall *last, uint64_t addr,
			 uint64_t size)
{
	uint64_t offset = addr - last->mapped % TAINT_MEMORY_SIZE;
	uint64_t kept = offset < last->moved ? MIN(last->moved - offset, size) : 0;
	struct data_mapping mapping = { addr, range_end(addr, size), last->data, last->maps_fixed };

	mapping.data.offset += offset;
	if (last->maps_unknown) {
		mappings_remove(&steps->mappings, addr, size);
		source(steps, FLOW_UNRECORDED, addr + kept, size - kept, by_a_call, 0);
	} else {
		mappings_add(&steps->mappings, &mapping);
		source(steps, FLOW_MAPPING, addr + kept, size - kept, mapping.data, kept);
	}
	values_write(steps->values, addr + kept, size - kept, NULL);
	if (last->maps_read_only)
		values_protect(steps->values, addr, size, true);
}

/* After advice, pages are as they were first mapped: zeros, or a file's. Otherwise they are gone. */
static void take_discarded(struct steps *steps, const struct last_syscall *last, uint64_t addr,
			   uint64_t size)
{
	values_write(steps->values, addr, size, NULL);
	if (!last->advises) {
		mappings_remove(&steps->mappings, addr, size);
		flow_new(&steps->flows, FLOW_UNRECORDED, memory_loc(addr), size);
		return;
	}
	for (uint64_t part; size; addr += part, size -= part) {
		const struct data_mapping *mapping;

		part = size;
		mapping = has_room(steps) ? mappings_at(&steps->mappings, addr, &part) : NULL;
		source(steps, mapping ? FLOW_MAPPING : FLOW_UNRECORDED, addr, part,
		       mapping ? mapping_position(mapping, addr) : by_a_call, 0);
	}
}

bool steps_take_kernel_write(struct steps *steps, const struct cursor_item *item,
			     const struct effect *effect)
{
	struct last_syscall *last = &steps_thread_of(steps, item)->call;

	if (last->n == NO_INSTRUCTION)
		return false;
	if (item->event->type == META_WRITE && item->event->write.by.value == last->n) {
		kernel_writes(steps, last, effect->addr, effect->size);
		values_write(steps->values, effect->addr, effect->size, effect->value);
	} else if (item->event->cause == META_CAUSE_DISCARDED) {
		take_discarded(steps, last, effect->addr, effect->size);
	} else if (item->event->cause == META_CAUSE_MAPPING) {
		take_mapping(steps, last, effect->addr, effect->size);
	} else if (item->event->cause == META_CAUSE_SYSCALL) {
		source(steps, FLOW_UNRECORDED, effect->addr, effect->size, by_a_call, 0);
		values_write(steps->values, effect->addr, effect->size, NULL);
	} else {
		return false;
	}
	steps_give(steps, item, last->n, last->pc);
	return true;
}
