// SPDX-License-Identifier: GPL-2.0-only
/*
 * A module that was built with another configuration can carry the right symbol versions, if they
 * were copied, and still look for fields in the wrong places. So we read fields whose values we know,
 * near and behind those that we use. No pointer is followed before it has passed such a check.
 */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include "layouts.h"

#include <linux/auxvec.h>
#include <linux/cred.h>
#include <linux/init_task.h>
#include <linux/mount.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include "architecture.h"
#include "compat.h"

/* Zero if @place, which is only computed, cannot be read. */
#define peek(place)                                                       \
	({                                                                \
		unsigned long word = 0;                                   \
		BUILD_BUG_ON(sizeof(place) > sizeof(word));               \
		copy_from_kernel_nofault(&word, &(place), sizeof(place)); \
		word;                                                     \
	})
#define points_to(place, target) (peek(place) == (unsigned long)(target))

#ifdef CONFIG_ARM64
#define saved_sp(task) ((task)->thread.cpu_context.sp)
#else
#define saved_sp(task) ((task)->thread.sp)
#endif

static bool __init is_on_stack(unsigned long addr)
{
	return addr - (unsigned long)current->stack < THREAD_SIZE;
}

static bool __init fits_task(void)
{
	struct mm_struct *mm = get_task_mm(current);
	const bool has_mm = mm && current->mm == mm && current->active_mm == mm;

	if (mm)
		mmput(mm);
	return has_mm && is_on_stack(current_stack_pointer) && !preempt_count() &&
	       current->pid == __task_pid_nr_ns(current, PIDTYPE_PID, &init_pid_ns) &&
	       !memcmp(init_task.comm, INIT_TASK_COMM, sizeof(INIT_TASK_COMM) - 1) &&
	       init_task.pending.list.next == &init_task.pending.list &&
	       is_on_stack(peek(saved_sp(current))) && user_mode(current_pt_regs());
}

static bool __init fits_signal(void)
{
	struct pid *pid = get_task_pid(current, PIDTYPE_TGID);
	const bool fits = points_to(current->signal->pids[PIDTYPE_TGID], pid);

	put_pid(pid);
	return fits;
}

static bool __init fits_cred(void)
{
	return init_pid_ns.user_ns &&
	       points_to(rcu_access_pointer(init_task.cred)->user_ns, init_pid_ns.user_ns);
}

/* The vector begins with the vDSO's address, if there is one, and gives the size of a page. */
static bool __init fits_mm(void)
{
	const unsigned long *vector = current->mm->saved_auxv;
	const unsigned long vdso = peek(current->mm->context.vdso);

	if (points_to(vector[0], AT_SYSINFO_EHDR) ? !points_to(vector[1], vdso) : vdso)
		return false;
	for (int i = 0; i < AT_VECTOR_SIZE; i += 2)
		if (points_to(vector[i], AT_PAGESZ))
			/* On x86-64, Android can pretend to have larger pages. */
			return points_to(vector[i + 1], PAGE_SIZE) ||
			       (IS_ENABLED(CONFIG_X86) && points_to(vector[i + 1], SZ_16K));
	return false;
}

static bool __init fits_file(const struct file *file)
{
	const struct inode *inode = (void *)peek(file->f_inode);
	const struct address_space *mapping = (void *)peek(file->f_mapping);
	const struct dentry *dentry = (void *)peek(file->f_path.dentry);
	const struct vfsmount *mount = (void *)peek(file->f_path.mnt);

	return S_ISREG(peek(inode->i_mode)) && points_to(mapping->host, inode) &&
	       mapping == &inode->i_data && peek(dentry->d_sb) &&
	       points_to(mount->mnt_sb, peek(dentry->d_sb));
}

/* Looks at the code that made this call. */
static const char *__init misfit_in_mapping(void)
{
	const unsigned long pc = instruction_pointer(current_pt_regs());
	const char *misfit = NULL;
	struct vm_area_struct *vma;

	if (mmap_read_lock_killable(current->mm))
		return "mm_struct";
	vma = find_vma(current->mm, pc);
	if (!vma || vma->vm_mm != current->mm || vma->vm_start > pc || !(vma->vm_flags & VM_EXEC))
		misfit = "vm_area_struct";
	else if (vma->vm_file && !fits_file(vma->vm_file))
		misfit = "file";
	mmap_read_unlock(current->mm);
	return misfit;
}

static const char *__init find_misfit(void)
{
	if (!fits_task())
		return "task_struct";
	if (!fits_signal())
		return "signal_struct";
	if (!fits_cred())
		return "cred";
	/* Its auxiliary vector has another form. */
	if (tiptoe_arch_is_32_bit(current))
		return NULL;
	return fits_mm() ? misfit_in_mapping() : "mm_struct";
}

int __init tiptoe_layouts_check(void)
{
	const char *misfit = find_misfit();

	if (!misfit)
		return 0;
	pr_err("this kernel's struct %s is not as the module expects: build the module with this kernel's own configuration\n",
	       misfit);
	return -ENOEXEC;
}
