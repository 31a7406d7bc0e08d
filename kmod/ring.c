// SPDX-License-Identifier: GPL-2.0-only
#include "ring.h"

#include <linux/log2.h>
#include <linux/vmalloc.h>

#include "compat.h"

static size_t area_size(const struct tiptoe_rings *rings)
{
	return PAGE_SIZE + rings->size;
}

/* The daemon cannot map this page writable, so the head in it is the only copy. */
static struct tiptoe_position *this_head(const struct tiptoe_rings *rings)
{
	return rings->areas + smp_processor_id() * area_size(rings);
}

int tiptoe_rings_init(struct tiptoe_rings *rings, u32 size)
{
	BUILD_BUG_ON(NR_CPUS * sizeof(*rings->tails) > TIPTOE_TAILS_SPAN);

	if (!is_power_of_2(size) || size < TIPTOE_MIN_RING || size > TIPTOE_MAX_RING)
		return -EINVAL;
	rings->size = size;
	/* Asking vmalloc for more than there is would call the OOM killer before it failed. */
	if (nr_cpu_ids * area_size(rings) / PAGE_SIZE > si_mem_available() / 2)
		return -ENOMEM;
	rings->areas = vmalloc_user(nr_cpu_ids * area_size(rings));
	rings->tails = vmalloc_user(nr_cpu_ids * sizeof(*rings->tails));
	return rings->areas && rings->tails ? 0 : -ENOMEM;
}

void tiptoe_rings_destroy(struct tiptoe_rings *rings)
{
	vfree(rings->tails);
	vfree(rings->areas);
}

int tiptoe_rings_mmap(struct tiptoe_rings *rings, struct vm_area_struct *vma)
{
	unsigned long first_area = TIPTOE_TAILS_SPAN >> PAGE_SHIFT;

	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	if (vma->vm_pgoff < first_area)
		return remap_vmalloc_range(vma, rings->tails, vma->vm_pgoff);
	if (vma->vm_flags & VM_WRITE)
		return -EPERM;
	vm_flags_clear(vma, VM_MAYWRITE);
	return remap_vmalloc_range(vma, rings->areas, vma->vm_pgoff - first_area);
}

u32 tiptoe_ring_room(const struct tiptoe_rings *rings)
{
	/* Pairs with the daemon's release of the tail: it has finished with what lies below. */
	u64 tail = smp_load_acquire(&rings->tails[smp_processor_id()].bytes);
	u64 used = this_head(rings)->bytes - tail;

	return used < rings->size ? rings->size - used : 0;
}

/* x86's memcpy() goes byte by byte under emulation. */
static void copy_words(void *to, const void *from, unsigned long size)
{
#ifdef CONFIG_X86
	size /= sizeof(u64);
	asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
	memcpy(to, from, size);
#endif
}

static void copy_wrapping(const struct tiptoe_rings *rings, u64 position, const void *from,
			  u32 size)
{
	void *data = (void *)this_head(rings) + PAGE_SIZE;
	u32 offset = position & (rings->size - 1);
	u32 first = min(size, rings->size - offset);

	copy_words(data + offset, from, first);
	copy_words(data, from + first, size - first);
}

void tiptoe_ring_write(struct tiptoe_rings *rings, const struct tiptoe_chunk *header,
		       const void *records)
{
	struct tiptoe_position *head = this_head(rings);

	lockdep_assert_preemption_disabled();
	copy_wrapping(rings, head->bytes, header, sizeof(*header));
	copy_wrapping(rings, head->bytes + sizeof(*header), records,
		      header->size - sizeof(*header));
	/* Pairs with the daemon's acquire of the head: whoever sees it sees the chunk. */
	smp_store_release(&head->bytes, head->bytes + header->size);
}
