// SPDX-License-Identifier: MIT
#include "analysis/unpack/unpacked_image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "qbdt_util.h"
#include "state/memory.h"
#include "trace/memory_layout.h"
#include "util/alloc.h"

#define PAGE UINT64_C(4096)
#define MAX_IMAGE (UINT64_C(1) << 30)
#define FILE_SHIFT 32 /* a memfd's contents are at its number, shifted by this */
#define LINUX_MAP_SHARED 1
#define LINUX_MAP_ANONYMOUS 0x20

/* Where an address is in @files: twice the distance, plus 1. */
#define BACKING(addr, place) ((void *)(((place) - (addr)) << 1 | 1))

struct memfd {
	uint64_t fd, place, position;
};

struct replay {
	struct cursor *cursor;
	struct memory *memory;
	struct memory_layout layout;
	struct ranges zeroed; /* mapped anonymously, with nothing unknown since */
	/* Newer packers unpack into a memfd, and map that. */
	struct memory *files;
	struct map memfds;
	struct memfd *written;
	struct ranges backed, shared;
	uint64_t memfd_count;
	struct range mapped; /* by the last call; its value is that of @zeroed */
};

static uint64_t place_of(const struct ranges *ranges, uint64_t addr)
{
	const uintptr_t backing = (uintptr_t)ranges_get(ranges, addr);

	return backing ? ((backing >> 1) + addr) % TIPTOE_ALL_MEMORY : 0;
}

static void take_effect(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct replay *replay = context;
	const struct range range = effect_range(effect);
	struct effect in_file = *effect;

	memory_apply_effect(replay->memory, effect);
	if (!effect->value && effect->kind != EFFECT_NOT_VOLATILE) {
		const bool is_mapping = item->event && item->event->cause == META_CAUSE_MAPPING;

		ranges_set(&replay->zeroed, range.start, range.end,
			   is_mapping && range.start == replay->mapped.start ?
				   replay->mapped.value :
				   NULL);
	}
	in_file.addr = effect->value ? place_of(&replay->shared, effect->addr) : 0;
	if (in_file.addr)
		memory_apply_effect(replay->files, &in_file);
}

static void take_written(void *context, const struct cursor_item *item, const struct effect *effect)
{
	struct replay *replay = context;
	struct effect in_file = *effect;

	(void)item;
	in_file.addr = replay->written->place + replay->written->position;
	replay->written->position += effect->size;
	memory_apply_effect(replay->files, &in_file);
}

static void take_mmap(struct replay *replay, const uint64_t *args, uint64_t addr)
{
	const bool is_anonymous = args[3] & LINUX_MAP_ANONYMOUS;
	const struct memfd *memfd =
		is_anonymous ? NULL : map_get(&replay->memfds, (uint32_t)args[4]);
	void *backing = memfd ? BACKING(addr, memfd->place + args[5]) : NULL;
	const uint64_t end = range_end(addr, roundup(args[1], PAGE));

	replay->mapped = (struct range){ addr, end, is_anonymous ? replay : NULL };
	ranges_set(&replay->backed, addr, end, backing);
	ranges_set(&replay->shared, addr, end, args[3] & LINUX_MAP_SHARED ? backing : NULL);
}

static void take_syscall(struct replay *replay, const struct cursor_item *item)
{
	const struct qbdt_svc *svc = &item->record->svc;
	const struct arch_syscall *known = trace_known_syscall(replay->cursor->trace, svc->number);
	const struct optional result = item->syscall->result;
	const char *name = known && result.has && (int64_t)result.value >= 0 ? known->name : "";
	struct memfd *memfd = map_get(&replay->memfds, (uint32_t)svc->args[0]);

	replay->written = strcmp(name, "write") ? NULL : memfd;
	replay->mapped = (struct range){};
	if (!strcmp(name, "memfd_create"))
		*(struct memfd *)map_get_or_add(&replay->memfds, result.value, sizeof(*memfd)) =
			(struct memfd){ result.value, ++replay->memfd_count << FILE_SHIFT, 0 };
	else if (!strcmp(name, "close"))
		free(map_take(&replay->memfds, (uint32_t)svc->args[0]));
	else if (!strcmp(name, "lseek") && memfd)
		memfd->position = result.value;
	else if (!strcmp(name, "mmap"))
		take_mmap(replay, svc->args, result.value);
}

static void take_layout(void *context, const struct meta_event *line)
{
	if (line->type == META_MAPPING)
		memory_layout_set(&((struct replay *)context)->layout, &line->mapping);
}

static void replay_up_to(struct replay *replay, uint64_t n)
{
	struct cursor *cursor = replay->cursor;
	const struct cursor_item *item;

	cursor->watch_layout = take_layout;
	cursor->context = replay;
	cursor->wants_reads = true;
	while ((item = cursor_next(cursor))) {
		const struct qbdt_inst *inst = cursor_item_inst(item);

		if (inst && item->record->n == n)
			break;
		if (item->record && item->record->kind == QBDT_CODE)
			memory_apply_effect(replay->memory,
					    &(struct effect){ EFFECT_SEEN, item->record->pc,
							      item->record->code.size,
							      .value = item->record->code.data });
		if (item->record && item->record->kind == QBDT_SVC)
			take_syscall(replay, item);
		if (item->event && replay->written)
			effects_visit_kernel_reads(cursor, item, take_written, replay);
		if (!inst || inst->access_count)
			effects_visit(cursor, item, take_effect, replay);
	}
}

/* Returns how many are unknown. */
static uint64_t read_bytes(struct replay *replay, uint64_t addr, size_t size, uint8_t *bytes)
{
	uint8_t *states = xcalloc(size, 1);
	uint64_t unknown = 0, place;

	memory_read(replay->memory, addr, size, bytes, states);
	for (size_t i = 0; i < size; i++) {
		if (states[i] || ranges_get(&replay->zeroed, addr + i))
			continue;
		if ((place = place_of(&replay->backed, addr + i)))
			memory_read(replay->files, place, 1, bytes + i, NULL);
		else
			unknown++;
	}
	free(states);
	return unknown;
}

/* Of two that share a page, the later has it. */
static bool add_segment(struct unpacked_image *image, uint64_t start, uint64_t end, uint32_t flags)
{
	struct image_segment *last = image->count ? &image->segments[image->count - 1] : NULL;

	start = start / PAGE * PAGE;
	if (image->count == MAX_IMAGE_SEGMENTS || end <= start || (last && start <= last->addr) ||
	    end - (last ? image->segments->addr : start) > MAX_IMAGE)
		return false;
	if (last)
		last->size = MIN(last->size, start - last->addr);
	image->segments[image->count++] = (struct image_segment){ start, end - start, flags, NULL };
	return true;
}

/* Takes the segments from the ELF header at @addr, if there is one and they hold @pc. */
static bool follow_header(struct unpacked_image *image, struct replay *replay, uint64_t addr,
			  uint64_t pc)
{
	Elf64_Phdr segments[MAX_IMAGE_SEGMENTS];
	bool holds_pc = false;
	Elf64_Ehdr header;

	*image = (struct unpacked_image){};
	if (read_bytes(replay, addr, sizeof(header), (uint8_t *)&header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MAX_IMAGE_SEGMENTS ||
	    read_bytes(replay, addr + header.e_phoff, header.e_phnum * sizeof(*segments),
		       (uint8_t *)segments))
		return false;
	for (const Elf64_Phdr *each = segments; each < segments + header.e_phnum; each++) {
		if (each->p_type == PT_DYNAMIC)
			image->dynamic = *each;
		if (each->p_type != PT_LOAD)
			continue;
		image->slide = image->count ? image->slide : addr - each->p_vaddr / PAGE * PAGE;
		if (!add_segment(image, each->p_vaddr, each->p_vaddr + each->p_memsz,
				 each->p_flags))
			return false;
		holds_pc |=
			each->p_flags & PF_X && pc - image->slide - each->p_vaddr < each->p_memsz;
	}
	return holds_pc;
}

/* The program's place, if that holds the entry; otherwise the mappings that adjoin its own. */
static struct range find_extent(const struct replay *replay, uint64_t pc)
{
	const struct meta_mapping own = memory_layout_at(&replay->layout, pc);
	struct range extent = { own.start, own.end, NULL };
	const struct module *module;
	struct meta_mapping next;

	STAILQ_FOREACH(module, &replay->cursor->trace->modules.list, link)
		if (module->is_main && pc >= module->base && pc < module->image_end)
			return (struct range){ module->base, module->image_end, (void *)module };
	while (*(next = memory_layout_at(&replay->layout, extent.start - 1)).rights &&
	       !strcmp(next.path, own.path) && extent.end - next.start < MAX_IMAGE)
		extent.start = next.start;
	while (*(next = memory_layout_at(&replay->layout, extent.end)).rights &&
	       !strcmp(next.path, own.path) && next.end - extent.start < MAX_IMAGE)
		extent.end = next.end;
	return extent;
}

static void find_segments(struct unpacked_image *image, struct replay *replay, uint64_t pc)
{
	const struct memory_layout *layout = &replay->layout;
	struct range extent = ranges_from(&replay->cursor->map.ranges, pc);

	for (size_t i = layout->ranges.count; i--;) {
		const uint64_t start = memory_layout_get(layout, i).start;

		if (pc - start < MAX_IMAGE && follow_header(image, replay, start, pc))
			return;
	}
	*image = (struct unpacked_image){};
	if (!*memory_layout_at(layout, pc).rights) {
		if (!extent.value || extent.start > pc ||
		    !add_segment(image, extent.start, extent.end, PF_R | PF_X))
			add_segment(image, pc, roundup(pc + 1, PAGE), PF_R | PF_X);
		return;
	}
	extent = find_extent(replay, pc);
	image->slide = extent.value ? ((const struct module *)extent.value)->slide : 0;
	for (size_t i = 0; i < layout->ranges.count; i++) {
		const struct meta_mapping each = memory_layout_get(layout, i);

		if (each.end > extent.start && each.start < extent.end && strlen(each.rights) > 2 &&
		    strncmp(each.rights, "---", 3) != 0)
			add_segment(image, MAX(each.start, extent.start) - image->slide,
				    MIN(each.end, extent.end) - image->slide,
				    PF_R | (each.rights[1] == 'w' ? PF_W : 0) |
					    (each.rights[2] == 'x' ? PF_X : 0));
	}
}

/* The loader has relocated them. With a random base, nothing else looks like one. */
static void restore_pointers(const struct unpacked_image *image, struct image_segment *segment)
{
	const struct image_segment *last = &image->segments[image->count - 1];

	for (size_t at = 0; image->slide >> 32 && at + sizeof(uint64_t) <= segment->size;
	     at += sizeof(uint64_t)) {
		const uint64_t addr = get64(segment->bytes + at) - image->slide;

		if (addr >= image->segments->addr && addr <= last->addr + last->size)
			put64(segment->bytes + at, addr);
	}
}

int unpacked_image_take(struct unpacked_image *image, const struct trace *trace,
			const struct unpacked_entry *entry)
{
	struct replay replay = { .cursor = cursor_open(trace, 0) };
	bool has_failed;

	*image = (struct unpacked_image){};
	if (!replay.cursor)
		return -1;
	replay.memory = memory_create(replay.cursor);
	replay.files = memory_create(replay.cursor);
	replay_up_to(&replay, entry->n);
	find_segments(image, &replay, entry->pc);
	for (struct image_segment *each = image->segments; each < image->segments + image->count;
	     each++) {
		each->bytes = xcalloc(each->size, 1);
		image->unknown +=
			read_bytes(&replay, each->addr + image->slide, each->size, each->bytes);
		if (!(each->flags & PF_X) || each->flags & PF_W)
			restore_pointers(image, each);
	}
	has_failed = memory_has_failed(replay.memory) || memory_has_failed(replay.files);
	memory_destroy(replay.memory);
	memory_destroy(replay.files);
	memory_layout_free(&replay.layout);
	map_free(&replay.memfds, free);
	ranges_free(&replay.zeroed);
	ranges_free(&replay.backed);
	ranges_free(&replay.shared);
	cursor_close(replay.cursor);
	return has_failed ? -1 : 0;
}

void unpacked_image_free(struct unpacked_image *image)
{
	while (image->count)
		free(image->segments[--image->count].bytes);
}
