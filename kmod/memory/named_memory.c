// SPDX-License-Identifier: GPL-2.0-only
#include "memory/named_memory.h"

#include <linux/elf.h>
#include <linux/file.h>
#include <linux/slab.h>

#include "compat.h"
#include "uapi/control.h"
#include "unexported.h"

#define PREFIX "[anon:"
#define SUFFIX " (compat loaded)"
#define LENGTH(text) (sizeof(text) - 1)
#define MAX_NAME 1024
#define MAX_LIBRARIES 256
/* Bionic moves the library up by less than a page, so that its writable part begins one. */
#define MAX_SHIFT SZ_16K

static_assert(2 * MAX_NAME + TIPTOE_MAP_HEAD <= PATH_MAX);

struct library {
	struct list_head link;
	u64 start, size;
	char path[];
};

void tiptoe_named_memory_init(struct tiptoe_named_memory *named)
{
	raw_spin_lock_init(&named->lock);
	INIT_LIST_HEAD(&named->libraries);
}

void tiptoe_named_memory_destroy(struct tiptoe_named_memory *named)
{
	struct library *library, *next;

	list_for_each_entry_safe(library, next, &named->libraries, link)
		kfree(library);
}

/* Takes SUFFIX off the @length bytes of @name. False if it is not there. */
static bool cut_suffix(char *name, long length)
{
	length -= LENGTH(SUFFIX);
	if (length <= 0 || memcmp(name + length, SUFFIX, LENGTH(SUFFIX)))
		return false;
	name[length] = '\0';
	return true;
}

/* The caller has just written the name, so it is in memory. */
static struct library *read_library(const char __user *name)
{
	struct library *library = kmalloc(MAX_NAME, GFP_ATOMIC | __GFP_NOWARN);
	const long room = MAX_NAME - sizeof(*library);
	long length;

	if (!library)
		return NULL;
	pagefault_disable();
	length = strncpy_from_user(library->path, name, room);
	pagefault_enable();
	if (length < room && cut_suffix(library->path, length))
		return library;
	kfree(library);
	return NULL;
}

void tiptoe_named_memory_note(struct tiptoe_named_memory *named, const __u64 *args)
{
	struct library *library, *oldest = NULL;
	unsigned long flags;

	if ((u32)args[0] != PR_SET_VMA || !(library = read_library(u64_to_user_ptr(args[4]))))
		return;
	library->start = untagged_addr(args[2]);
	library->size = args[3];
	raw_spin_lock_irqsave(&named->lock, flags);
	list_add(&library->link, &named->libraries);
	if (named->count < MAX_LIBRARIES) {
		named->count++;
	} else {
		oldest = list_last_entry(&named->libraries, struct library, link);
		list_del(&oldest->link);
	}
	raw_spin_unlock_irqrestore(&named->lock, flags);
	kfree(oldest);
}

void tiptoe_named_memory_name(const struct vm_area_struct *vma, char *path)
{
	const char *name = tiptoe_anonymous_name(vma);

	if (name)
		snprintf(path, MAX_NAME, PREFIX "%s]", name);
}

static const struct library *library_at(const struct tiptoe_named_memory *named, u64 addr)
{
	const struct library *library;

	lockdep_assert_held(&named->lock);
	list_for_each_entry(library, &named->libraries, link)
		if (addr - library->start < library->size)
			return library;
	return NULL;
}

bool tiptoe_named_memory_has_library(struct tiptoe_named_memory *named,
				     const struct vm_area_struct *vma)
{
	const char *name = tiptoe_anonymous_name(vma);
	bool found;

	raw_spin_lock_irq(&named->lock);
	found = library_at(named, vma->vm_start);
	raw_spin_unlock_irq(&named->lock);
	return found || (name && strstr(name, SUFFIX));
}

/* Sets @name, and *@start to where its memory begins. The kernel's name serves after an attach. */
static bool find_library(struct tiptoe_named_memory *named, const struct tiptoe_map *map,
			 char *name, u64 *start)
{
	const struct library *library;

	raw_spin_lock_irq(&named->lock);
	library = library_at(named, map->start);
	if (library) {
		*start = library->start;
		strscpy(name, library->path, MAX_NAME);
	}
	raw_spin_unlock_irq(&named->lock);
	if (library || !map->path[0])
		return library;
	*start = map->start;
	return cut_suffix(name, strscpy(name, map->path + LENGTH(PREFIX), MAX_NAME) - 1);
}

/* Moves *@addr to the ELF header, and copies what is there. */
static bool find_head(u64 *addr, char *head)
{
	for (const u64 end = *addr + MAX_SHIFT; *addr != end; *addr += SZ_4K)
		if (!copy_from_user(head, u64_to_user_ptr(*addr), TIPTOE_MAP_HEAD) &&
		    !memcmp(head, ELFMAG, SELFMAG))
			return true;
	return false;
}

/* The daemon will open it as root, so it must be an ordinary file that the target may read. */
static bool may_read(const char *name, const struct path *path)
{
	const struct inode *inode = d_inode(path->dentry);
	struct file *file;
	bool is_same;

	if (!S_ISREG(inode->i_mode) || !i_size_read(inode) || inode->i_sb->s_iflags & SB_I_NOEXEC)
		return false;
	/* By name, as dentry_open() checks no permission bits. */
	file = tiptoe_filp_open(name, O_RDONLY | O_LARGEFILE | O_NONBLOCK | O_NOCTTY, 0);
	if (IS_ERR(file))
		return false;
	is_same = file->f_path.dentry == path->dentry && file->f_path.mnt == path->mnt;
	fput(file);
	return is_same;
}

/* With the target's own root and rights. */
static bool find_file(char *name, struct path *path)
{
	char *member = strstr(name, "!/");
	int err;

	if (member)
		*member = '\0';
	err = tiptoe_kern_path(name, LOOKUP_FOLLOW, path);
	if (!err && !may_read(name, path)) {
		tiptoe_path_put(path);
		err = -EACCES;
	}
	if (member)
		*member = '!';
	return !err;
}

bool tiptoe_named_memory_describe(struct tiptoe_named_memory *named, struct tiptoe_map *map,
				  struct path *path)
{
	char *name = map->path + MAX_NAME, *head = name + MAX_NAME;
	size_t size;
	u64 addr;

	if (!find_library(named, map, name, &addr) || !find_head(&addr, head) ||
	    !find_file(name, path))
		return false;
	size = ALIGN(strlen(name) + 1, 8);
	strscpy_pad(map->path, name, size);
	memcpy(map->path + size, head, TIPTOE_MAP_HEAD);
	map->offset = map->start - addr;
	map->record.flags |= TIPTOE_MAP_COPY;
	return true;
}
