// SPDX-License-Identifier: GPL-2.0-only
#include "memory/code_maps.h"

#include <asm/syscall.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/hash.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "thread.h"
#include "unexported.h"

#define MAX_UNOPENED_FILES 65536
#define CHANGE_BITS 8

/* Counts calls that may remove code, by a hash of the mm. A collision only repeats a report. */
static struct {
	atomic_t count ____cacheline_aligned;
	atomic_t new_code; /* likewise, those that may bring some */
} changes[1 << CHANGE_BITS];

static atomic_t *current_changes(void)
{
	return &changes[hash_ptr(current->mm, CHANGE_BITS)].count;
}

static atomic_t *current_new_code(void)
{
	return &changes[hash_ptr(current->mm, CHANGE_BITS)].new_code;
}

u32 tiptoe_maps_new_code(void)
{
	return atomic_read(current_new_code());
}

static bool may_bring_code(int nr, const unsigned long *args)
{
	return nr == __NR_mremap ? args[3] & MREMAP_FIXED :
				   nr == __NR_shmat || (nr != __NR_brk && nr != __NR_munmap &&
							args[2] & PROT_EXEC);
}

void tiptoe_maps_note_syscall(struct pt_regs *regs)
{
	unsigned long args[TIPTOE_SYSCALL_ARGS];
	int nr = tiptoe_arch_syscall_number(regs);

	/* A 32-bit call, or x32's with its higher bit, may do anything. */
	if (nr >= TIPTOE_SYSCALL_FOREIGN) {
		atomic_inc(current_new_code());
		atomic_inc(current_changes());
	}
	switch (nr) {
	case __NR_mmap:
	case __NR_brk:
	case __NR_munmap:
	case __NR_mremap:
	case __NR_mprotect:
	case __NR_pkey_mprotect:
	case __NR_remap_file_pages:
	case __NR_shmat:
	case __NR_shmdt:
		syscall_get_arguments(current, regs, args);
		if (may_bring_code(nr, args))
			atomic_inc(current_new_code());
		if (nr != __NR_mmap || args[3] & MAP_FIXED)
			atomic_inc(current_changes());
	}
}

static bool is_known(struct tiptoe_thread_maps *maps, unsigned long pc)
{
	if (unlikely(atomic_read(maps->changes) != maps->generation))
		return false;
	for (int i = 0; i < TIPTOE_KNOWN_RANGES; i++) {
		if (likely(pc - maps->known[i].start < maps->known[i].size)) {
			if (i)
				swap(maps->known[0], maps->known[i]);
			return true;
		}
	}
	return false;
}

enum tiptoe_fetch tiptoe_maps_fetch(struct tiptoe_thread_maps *maps, unsigned long pc, void *code)
{
	bool loaded = maps->loaded.valid && maps->loaded.pc == pc;

	maps->loaded.valid = false;
	/* Trusting what was just loaded ensures progress while other threads keep unmapping. */
	if (likely(loaded ? maps->loaded.has_code : is_known(maps, pc)) &&
	    tiptoe_arch_fetch(pc, code))
		return TIPTOE_FETCHED;
	if (!loaded)
		return TIPTOE_FETCH_NEEDS_WORK;
	memcpy(code, maps->loaded.code, TIPTOE_CODE_SIZE);
	return maps->loaded.has_code ? TIPTOE_FETCHED : TIPTOE_FETCH_FAILED;
}

const struct tiptoe_code_range *tiptoe_maps_range_at(struct tiptoe_thread_maps *maps,
						     unsigned long pc)
{
	static const struct tiptoe_code_range none;

	if (maps->loaded.valid && maps->loaded.pc == pc)
		return maps->loaded.is_mapped ? tiptoe_maps_fetched_from(maps) : &none;
	return is_known(maps, pc) ? tiptoe_maps_fetched_from(maps) : NULL;
}

/* A path keeps the file readable after it is deleted, without making it busy for writers. */
static u32 keep_file(struct tiptoe_recording *recording, const struct path *original)
{
	struct path *path;
	u32 id;

	if (!d_is_reg(original->dentry))
		return 0;
	path = kmemdup(original, sizeof(*path), GFP_KERNEL | __GFP_NOWARN);
	if (!path)
		return 0;
	tiptoe_path_get(path);
	if (!xa_alloc(&recording->files, &id, path, XA_LIMIT(1, MAX_UNOPENED_FILES),
		      GFP_KERNEL | __GFP_NOWARN))
		return id;
	tiptoe_path_put(path);
	kfree(path);
	return 0;
}

static void drop_file(struct path *path)
{
	if (path)
		tiptoe_path_put(path);
	kfree(path);
}

long tiptoe_maps_open_file(struct tiptoe_recording *recording, unsigned long id)
{
	struct path *path = xa_erase(&recording->files, id);
	struct file *file;
	int fd;

	if (!path)
		return -ENOENT;
	file = tiptoe_dentry_open(path, O_RDONLY | O_LARGEFILE | O_NONBLOCK | O_NOATIME,
				  current_cred());
	drop_file(path);
	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

void tiptoe_maps_drop_files(struct tiptoe_recording *recording)
{
	struct path *path;
	unsigned long id;

	xa_for_each(&recording->files, id, path)
		drop_file(xa_erase(&recording->files, id));
}

static void describe_file(struct tiptoe_recording *recording, struct tiptoe_map *map,
			  struct file *file)
{
	const char *path = d_path(tiptoe_file_user_path(file), map->path, PATH_MAX);

	if (!IS_ERR(path))
		memmove(map->path, path, strlen(path) + 1);
	else
		map->path[0] = '\0';
	if (file_inode(file)->i_nlink && S_ISREG(file_inode(file)->i_mode))
		map->record.flags |= TIPTOE_MAP_ON_DISK;
	map->file = keep_file(recording, tiptoe_file_user_path(file));
}

/* @map has the name of the memory, if any. Returns the size of what follows its path. */
static size_t describe_anonymous(struct tiptoe_thread *thread, struct tiptoe_map *map)
{
	struct path path;

	if (!tiptoe_named_memory_describe(&thread->stream->space->named_memory, map, &path))
		return 0;
	map->file = keep_file(thread->recording, &path);
	tiptoe_path_put(&path);
	return TIPTOE_MAP_HEAD;
}

static void remember(struct tiptoe_thread_maps *maps, int generation,
		     struct tiptoe_code_range range)
{
	if (maps->generation != generation)
		memset(maps->known, 0, sizeof(maps->known));
	maps->generation = generation;
	memmove(maps->known + 1, maps->known, sizeof(maps->known) - sizeof(*maps->known));
	maps->known[0] = range;
}

static bool is_vdso(const struct vm_area_struct *vma)
{
	return vma->vm_start == (unsigned long)vma->vm_mm->context.vdso;
}

/* With @named, passes over code that no file stands behind. */
static struct vm_area_struct *find_code(struct tiptoe_span span, struct tiptoe_named_memory *named)
{
	struct vm_area_struct *vma;

	for (; (vma = find_vma(current->mm, span.start)) && vma->vm_start < span.end;
	     span.start = vma->vm_end)
		/* Reading a device can have effects, or abort; the hardware will refuse to run it. */
		if ((vma->vm_flags & (VM_EXEC | VM_IO | VM_PFNMAP)) == VM_EXEC &&
		    (!named || vma->vm_file || is_vdso(vma) ||
		     tiptoe_named_memory_has_library(named, vma)))
			return vma;
	return NULL;
}

/* Adds a record for the first executable mapping in @span, if there is one. */
static struct tiptoe_map *describe(struct tiptoe_thread *thread, struct tiptoe_span span, bool all,
				   unsigned long *vm_flags)
{
	struct mm_struct *mm = current->mm;
	struct tiptoe_map *map = NULL;
	struct vm_area_struct *vma;
	struct file *file = NULL;
	size_t extra = 0;

	if (span.start >= span.end || mmap_read_lock_killable(mm))
		return NULL;
	vma = find_code(span, all ? NULL : &thread->stream->space->named_memory);
	if (vma)
		map = tiptoe_stream_add(thread->stream, TIPTOE_RECORD_MAP, sizeof(*map) + PATH_MAX);
	if (map) {
		*vm_flags = vma->vm_flags;
		map->start = vma->vm_start;
		map->end = vma->vm_end;
		if (mm->start_code - map->start < map->end - map->start)
			map->record.flags = TIPTOE_MAP_PROGRAM;
		if (vma->vm_file) {
			file = get_file(vma->vm_file);
			map->offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
		} else if (is_vdso(vma)) {
			map->record.flags |= TIPTOE_MAP_VDSO;
		} else {
			tiptoe_named_memory_name(vma, map->path);
		}
	}
	mmap_read_unlock(mm);
	if (file) {
		describe_file(thread->recording, map, file);
		fput(file);
	} else if (map && !(map->record.flags & TIPTOE_MAP_VDSO)) {
		extra = describe_anonymous(thread, map);
	}
	if (map)
		tiptoe_stream_trim(thread->stream, &map->record,
				   sizeof(*map) + strlen(map->path) + 1 + extra);
	return map;
}

/* Returns whether @pc is in an executable mapping. */
static bool report(struct tiptoe_thread *thread, unsigned long pc)
{
	int generation = atomic_read_acquire(thread->maps.changes);
	struct tiptoe_code_range range;
	struct tiptoe_map *map =
		describe(thread, (struct tiptoe_span){ pc, pc + 1 }, true, &range.vm_flags);

	if (!map)
		return false;
	range.start = map->start;
	range.size = map->end - map->start;
	range.has_file = map->record.flags & (TIPTOE_MAP_ON_DISK | TIPTOE_MAP_VDSO);
	remember(&thread->maps, generation, range);
	return true;
}

bool tiptoe_maps_announce(struct tiptoe_thread *thread, struct tiptoe_span span, bool all)
{
	struct tiptoe_stream *stream = thread->stream;
	unsigned long vm_flags;
	struct tiptoe_map *map;
	bool found = false;

	while ((map = describe(thread, span, all, &vm_flags))) {
		map->record.flags |= TIPTOE_MAP_ANNOUNCED;
		span.start = map->end;
		found = true;
		if (tiptoe_stream_due(stream) && !tiptoe_stream_publish_killable(stream))
			break;
	}
	return found;
}

void tiptoe_maps_forget(struct tiptoe_thread_maps *maps)
{
	*maps = (struct tiptoe_thread_maps){ .changes = current_changes(),
					     .generation = maps->generation };
}

void tiptoe_maps_report_program(struct tiptoe_thread *thread)
{
	report(thread, current->mm->start_code);
}

static bool is_code(const struct tiptoe_thread_maps *maps, unsigned long addr)
{
	const struct tiptoe_code_range *last = tiptoe_maps_fetched_from(maps);
	bool found;

	if (addr - last->start < last->size && atomic_read(maps->changes) == maps->generation)
		return true;
	if (mmap_read_lock_killable(current->mm))
		return false;
	found = find_code((struct tiptoe_span){ addr, addr + 1 }, NULL);
	mmap_read_unlock(current->mm);
	return found;
}

size_t tiptoe_maps_read_code(struct tiptoe_thread_maps *maps, unsigned long pc, void *to,
			     size_t size)
{
	size_t done = 0, part;

	for (; done < size && is_code(maps, pc); done += part, pc += part) {
		part = min(size - done, PAGE_SIZE - offset_in_page(pc));
		/* The second way is for execute-only pages: fetching needs only the right to execute. */
		if (copy_from_user(to + done, (void __user *)pc, part) &&
		    access_process_vm(current, pc, to + done, part, FOLL_FORCE) != part)
			break;
	}
	return done;
}

void tiptoe_maps_load_code(struct tiptoe_thread *thread, unsigned long pc)
{
	struct tiptoe_thread_maps *maps = &thread->maps;

	memset(maps->loaded.code, 0, TIPTOE_CODE_SIZE);
	maps->loaded.is_mapped = is_known(maps, pc) || report(thread, pc);
	maps->loaded.has_code =
		IS_ALIGNED(pc, TIPTOE_CODE_ALIGNMENT) && maps->loaded.is_mapped &&
		tiptoe_maps_read_code(maps, pc, maps->loaded.code, TIPTOE_CODE_SIZE);
	maps->loaded.pc = pc;
	maps->loaded.valid = true;
}
