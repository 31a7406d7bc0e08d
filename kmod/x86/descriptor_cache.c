// SPDX-License-Identifier: GPL-2.0-only
#include "descriptor_cache.h"

#include <linux/rculist.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "filter/upcall.h"
#include "thread.h"
#include "xstate.h"

/* A full chain loses its oldest descriptor, which bounds both the memory and the time of a search. */
#define CHAIN_BITS 15
#define MAX_CHAIN 8

#define MAX_GATHERED_LANES 16
#define OPMASKS 8
#define WIDE_VECTORS 32

struct kept_descriptor {
	struct hlist_node link;
	struct tiptoe_x86_descriptor descriptor;
	struct rcu_head rcu;
};

int tiptoe_arch_recording_init(struct tiptoe_arch_recording *arch)
{
	mutex_init(&arch->descriptors_lock);
	arch->descriptors =
		kvcalloc(1 << CHAIN_BITS, sizeof(*arch->descriptors), GFP_KERNEL | __GFP_NOWARN);
	return arch->descriptors ? 0 : -ENOMEM;
}

void tiptoe_arch_recording_destroy(struct tiptoe_arch_recording *arch)
{
	struct hlist_node *next;
	struct kept_descriptor *kept;

	for (int i = 0; arch->descriptors && i < 1 << CHAIN_BITS; i++)
		hlist_for_each_entry_safe(kept, next, &arch->descriptors[i], link)
			kfree(kept);
	kvfree(arch->descriptors);
}

static u64 hash_more(u64 hash, u8 byte)
{
	return (hash + byte + 1) * GOLDEN_RATIO_64;
}

static struct hlist_head *chain_of(struct tiptoe_arch_recording *arch, u64 hash)
{
	return &arch->descriptors[hash >> (64 - CHAIN_BITS)];
}

static __always_inline bool begins_with(const u8 *code,
					const struct tiptoe_x86_descriptor *descriptor)
{
	const u64 *words = (const u64 *)code, *wanted = (const u64 *)descriptor->code;
	unsigned int length = descriptor->length;

	if (length <= 8)
		return !((words[0] ^ wanted[0]) << (64 - 8 * length));
	return words[0] == wanted[0] && !((words[1] ^ wanted[1]) << (128 - 8 * length));
}

/* No instruction is the beginning of another, so the first length that has a descriptor is the one. */
bool tiptoe_descriptor_find(struct tiptoe_arch_recording *arch, const u8 *code,
			    struct tiptoe_x86_descriptor *descriptor)
{
	struct kept_descriptor *kept = NULL;
	u64 hash = 0;

	rcu_read_lock_sched();
	for (int i = 0; !kept && i < TIPTOE_X86_MAX_CODE; i++) {
		hash = hash_more(hash, code[i]);
		hlist_for_each_entry_rcu(kept, chain_of(arch, hash), link)
			if (begins_with(code, &kept->descriptor))
				break;
	}
	if (kept)
		*descriptor = kept->descriptor;
	rcu_read_unlock_sched();
	return kept;
}

static bool has_valid_lanes(const struct tiptoe_x86_operand *operand)
{
	unsigned int element = operand->element, lanes;

	if (!is_power_of_2(element) || element > 8 || operand->size > X86_VECTOR_BYTES ||
	    operand->size % element || operand->source != TIPTOE_X86_IN_MEMORY ||
	    operand->mask >= (operand->flags & TIPTOE_X86_OPMASK ? OPMASKS : WIDE_VECTORS))
		return false;
	lanes = operand->size / element;
	if (operand->form != TIPTOE_X86_GATHERED)
		return operand->index <= TIPTOE_X86_NONE;
	return operand->index < WIDE_VECTORS && lanes <= MAX_GATHERED_LANES &&
	       (operand->index_size == 4 || operand->index_size == 8) &&
	       lanes * operand->index_size <= X86_VECTOR_BYTES;
}

static bool has_valid_source(const struct tiptoe_x86_operand *operand)
{
	static const u16 widest[TIPTOE_X86_SOURCES] = {
		[TIPTOE_X86_IN_MEMORY] = TIPTOE_X86_MAX_OPERAND,
		[TIPTOE_X86_IN_IMMEDIATE] = 8,
		[TIPTOE_X86_IN_SLOT] = 8,
		[TIPTOE_X86_IN_SECOND_BYTE] = 1,
		[TIPTOE_X86_IN_TWO_SLOTS] = 16,
		[TIPTOE_X86_IN_SUM] = 8,
		[TIPTOE_X86_IN_VECTOR] = 16,
	};

	return operand->source < TIPTOE_X86_SOURCES && operand->size &&
	       operand->size <= widest[operand->source] &&
	       operand->upper_value < TIPTOE_X86_SLOTS &&
	       operand->value < (operand->source == TIPTOE_X86_IN_VECTOR ? TIPTOE_X86_VECTORS :
									   TIPTOE_X86_SLOTS);
}

static bool is_valid_operand(const struct tiptoe_x86_operand *operand)
{
	if (operand->form >= TIPTOE_X86_FORMS || operand->flags & ~TIPTOE_X86_OPERAND_FLAGS ||
	    operand->base > TIPTOE_X86_NONE || operand->shift > 3 || !has_valid_source(operand) ||
	    memchr_inv(operand->reserved, 0, sizeof(operand->reserved)))
		return false;
	if (operand->form >= TIPTOE_X86_MASKED && operand->form <= TIPTOE_X86_GATHERED)
		return has_valid_lanes(operand);
	if (operand->form == TIPTOE_X86_BIT_STRING &&
	    (operand->mask >= TIPTOE_X86_SLOTS || operand->size > 8 ||
	     !is_power_of_2(operand->size)))
		return false;
	return operand->index <= TIPTOE_X86_NONE;
}

static bool is_valid(const struct tiptoe_x86_descriptor *descriptor)
{
	if (!descriptor->length || descriptor->length > TIPTOE_X86_MAX_CODE ||
	    descriptor->flow >= TIPTOE_X86_FLOWS ||
	    descriptor->flags & ~TIPTOE_X86_DESCRIPTOR_FLAGS || descriptor->reserved ||
	    descriptor->operand_count > TIPTOE_X86_MAX_OPERANDS)
		return false;
	for (int i = 0; i < descriptor->operand_count; i++)
		if (!is_valid_operand(&descriptor->operands[i]))
			return false;
	return true;
}

static int keep(struct tiptoe_arch_recording *arch, const struct tiptoe_x86_descriptor *descriptor)
{
	struct kept_descriptor *kept, *oldest = NULL;
	unsigned int count = 0;
	u64 hash = 0;

	for (int i = 0; i < descriptor->length; i++)
		hash = hash_more(hash, descriptor->code[i]);
	hlist_for_each_entry(kept, chain_of(arch, hash), link) {
		if (kept->descriptor.length == descriptor->length &&
		    begins_with(descriptor->code, &kept->descriptor))
			return 0;
		oldest = ++count == MAX_CHAIN ? kept : NULL;
	}
	kept = kmalloc(sizeof(*kept), GFP_KERNEL | __GFP_NOWARN);
	if (!kept)
		return -ENOMEM;
	kept->descriptor = *descriptor;
	hlist_add_head_rcu(&kept->link, chain_of(arch, hash));
	if (oldest) {
		hlist_del_rcu(&oldest->link);
		kfree_rcu(oldest, rcu);
	}
	return 0;
}

long tiptoe_arch_ioctl(struct tiptoe_arch_recording *arch, unsigned int command,
		       void __user *argument)
{
	struct tiptoe_x86_descriptors request;
	struct tiptoe_x86_descriptor *descriptors;
	int err = 0;

	if (command != TIPTOE_IOC_ADD_X86_DESCRIPTORS)
		return -ENOTTY;
	if (copy_from_user(&request, argument, sizeof(request)))
		return -EFAULT;
	if (request.count > TIPTOE_X86_MAX_DESCRIPTORS || request.reserved)
		return -EINVAL;
	descriptors = vmemdup_user(u64_to_user_ptr(request.descriptors),
				   request.count * sizeof(*descriptors));
	if (IS_ERR(descriptors))
		return PTR_ERR(descriptors);
	mutex_lock(&arch->descriptors_lock);
	for (u32 i = 0; !err && i < request.count; i++)
		err = is_valid(&descriptors[i]) ? keep(arch, &descriptors[i]) : -EINVAL;
	mutex_unlock(&arch->descriptors_lock);
	kvfree(descriptors);
	return err;
}

void tiptoe_descriptors_request(struct tiptoe_thread *thread, u64 pc)
{
	/* The next page is touched only if the first instruction may reach into it. */
	u32 size = clamp_t(u32, PAGE_SIZE - offset_in_page(pc), TIPTOE_X86_MAX_CODE,
			   TIPTOE_X86_MAX_UPCALL_CODE);
	struct tiptoe_x86_upcall *upcall =
		tiptoe_stream_add(thread->stream, TIPTOE_RECORD_UPCALL, sizeof(*upcall) + size);

	if (!upcall)
		return;
	upcall->upcall.kind = TIPTOE_UPCALL_DECODE;
	upcall->size = size;
	if (tiptoe_maps_read_code(&thread->maps, pc, upcall->code, size))
		tiptoe_upcall_interruptible(thread, &upcall->serial);
	else
		tiptoe_stream_trim(thread->stream, &upcall->upcall.record, 0);
}
