// SPDX-License-Identifier: GPL-2.0-only
/* /dev/tiptoe, and the module's life. uapi/control.h describes each call. */
#define pr_fmt(format) KBUILD_MODNAME ": " format

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "filter/upcall.h"
#include "kick.h"
#include "layouts.h"
#include "probes.h"
#include "step.h"
#include "unexported.h"

static const struct tiptoe_version abi_version = { TIPTOE_ABI_MAJOR, TIPTOE_ABI_MINOR };

static struct tiptoe_recording *recording_of(struct file *file)
{
	/* Pairs with the cmpxchg() in start(). */
	return smp_load_acquire(&file->private_data);
}

static int device_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return capable(CAP_SYS_ADMIN) ? nonseekable_open(inode, file) : -EPERM;
}

static int device_release(struct inode *inode, struct file *file)
{
	struct tiptoe_recording *recording = file->private_data;

	if (!recording)
		return 0;
	tiptoe_recording_stop(recording, TIPTOE_STOP_REQUESTED);
	tiptoe_targets_close(recording);
	tiptoe_streams_discard(recording);
	tiptoe_threads_let_go();
	tiptoe_kicks_cancel(recording);
	if (tiptoe_recording_has(recording, TIPTOE_TRIGGERED | TIPTOE_RUN_OUTSIDE))
		tiptoe_threads_flush();
	tiptoe_maps_drop_files(recording);
	tiptoe_recording_put(recording);
	return 0;
}

static void free_recording(struct tiptoe_recording *recording)
{
	tiptoe_maps_drop_files(recording);
	tiptoe_targets_destroy(recording);
	tiptoe_arch_recording_destroy(&recording->arch);
	tiptoe_rings_destroy(&recording->rings);
	kvfree(recording->outputs);
	put_pid_ns(recording->pid_ns);
	kfree(recording);
}

static void release_recording(struct kref *ref)
{
	tiptoe_probes_put();
	free_recording(container_of(ref, struct tiptoe_recording, ref));
}

static struct tiptoe_recording *create_recording(const struct tiptoe_start *config)
{
	static const struct tiptoe_recording_ops ops = {
		.release = release_recording,
		.on_kick = tiptoe_targets_review_current,
		.on_breakpoint = tiptoe_step_on_breakpoint,
	};
	struct tiptoe_recording *recording;
	int err;

	if (config->flags & ~TIPTOE_FLAGS || config->reserved || !config->max_stall_ms ||
	    config->skip_hits > S64_MAX || config->max_hits > S64_MAX)
		return ERR_PTR(-EINVAL);
	recording = kzalloc(sizeof(*recording), GFP_KERNEL);
	if (!recording)
		return ERR_PTR(-ENOMEM);
	kref_init(&recording->ref);
	recording->allowance = U64_MAX;
	recording->ops = &ops;
	recording->config = *config;
	recording->config.max_instructions = config->max_instructions ?: U64_MAX;
	recording->pid_ns = get_pid_ns(task_active_pid_ns(current));
	xa_init_flags(&recording->files, XA_FLAGS_ALLOC1);
	init_waitqueue_head(&recording->daemon_wait);
	init_waitqueue_head(&recording->room_wait);
	raw_spin_lock_init(&recording->lock);
	INIT_LIST_HEAD(&recording->streams);
	mutex_init(&recording->upcalls_lock);
	INIT_LIST_HEAD(&recording->upcalls);
	init_waitqueue_head(&recording->reply_wait);
	tiptoe_targets_init(recording);

	err = tiptoe_arch_recording_init(&recording->arch) ?: tiptoe_buffers_load(recording);
	if (!err)
		err = tiptoe_rings_init(&recording->rings, config->ring_size);
	if (!err)
		err = tiptoe_probes_get();
	if (err) {
		free_recording(recording);
		return ERR_PTR(err);
	}
	return recording;
}

static long start(struct file *file, const struct tiptoe_start __user *user_config)
{
	struct tiptoe_recording *recording;
	struct tiptoe_start config;
	u32 size;
	int err;

	if (get_user(size, &user_config->size))
		return -EFAULT;
	if (size < sizeof(config) || size > PAGE_SIZE)
		return -EINVAL;
	err = copy_struct_from_user(&config, sizeof(config), user_config, size);
	if (err)
		return err;
	recording = create_recording(&config);
	if (IS_ERR(recording))
		return PTR_ERR(recording);
	if (cmpxchg(&file->private_data, NULL, recording)) {
		tiptoe_recording_put(recording);
		return -EBUSY;
	}
	tiptoe_targets_open(recording);
	return nr_cpu_ids;
}

static int check_hooks(void)
{
	return tiptoe_arch_hook_is_proven() ? tiptoe_probes_check() : -ENOTCONN;
}

static long trace_exec(struct tiptoe_recording *recording)
{
	struct tiptoe_thread *thread =
		tiptoe_thread_create(recording, current, NULL, NULL, TIPTOE_AWAITING_EXEC);

	if (IS_ERR(thread))
		return PTR_ERR(thread);
	pr_info("uid %u is recording pid %d and what it runs\n",
		from_kuid(&init_user_ns, current_uid()), task_tgid_nr(current));
	tiptoe_thread_unclaim(thread);
	return 0;
}

static long collect(struct tiptoe_recording *recording, struct tiptoe_status __user *user_status)
{
	struct tiptoe_status status = {};

	/* Pairs with tiptoe_recording_call_daemon(): whatever we miss below calls again. */
	xchg(&recording->needs_daemon, false);
	tiptoe_streams_collect(recording);
	wake_up_all(&recording->room_wait);

	raw_spin_lock(&recording->lock);
	status.chunks = recording->chunks;
	status.instructions = recording->instructions;
	status.streams = recording->stream_count;
	status.stop_reason = READ_ONCE(recording->stop_reason);
	raw_spin_unlock(&recording->lock);
	status.waits = atomic64_read(&recording->waits);
	return copy_to_user(user_status, &status, sizeof(status)) ? -EFAULT : 0;
}

static long count(struct tiptoe_recording *recording, struct tiptoe_counters __user *user_counters)
{
	struct tiptoe_counters counters = {
		.hits = atomic64_read(&recording->hits),
		.busy = atomic64_read(&recording->targets.busy),
	};

	return copy_to_user(user_counters, &counters, sizeof(counters)) ? -EFAULT : 0;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct tiptoe_recording *recording = recording_of(file);
	void __user *pointer = (void __user *)argument;
	int err = 0;

	/* Checked again, as the descriptor may have been passed on. */
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	switch (command) {
	case TIPTOE_IOC_VERSION:
		return copy_to_user(pointer, &abi_version, sizeof(abi_version)) ? -EFAULT : 0;
	case TIPTOE_IOC_SCHEMA:
		return TIPTOE_SCHEMA;
	case TIPTOE_IOC_START:
		return recording ? -EBUSY : start(file, pointer);
	}
	if (!recording)
		return _IOC_TYPE(command) == TIPTOE_IOC &&
				       _IOC_NR(command) <= _IOC_NR(TIPTOE_IOC_COUNTERS) ?
			       -EINVAL :
			       -ENOTTY;
	switch (command) {
	case TIPTOE_IOC_TRACE_EXEC:
		return check_hooks() ?: trace_exec(recording);
	case TIPTOE_IOC_COLLECT:
		return collect(recording, pointer);
	case TIPTOE_IOC_ALLOW:
		WRITE_ONCE(recording->allowance, argument);
		wake_up_all(&recording->room_wait);
		return 0;
	case TIPTOE_IOC_OPEN_FILE:
		return tiptoe_maps_open_file(recording, argument);
	case TIPTOE_IOC_ATTACH:
		return check_hooks() ?: tiptoe_targets_attach(recording, pointer);
	case TIPTOE_IOC_REPLY:
		return tiptoe_reply(recording, pointer);
	case TIPTOE_IOC_COUNTERS:
		return count(recording, pointer);
	case TIPTOE_IOC_STOP:
		tiptoe_recording_stop(recording, TIPTOE_STOP_REQUESTED);
		return 0;
	default:
		/* A silent probe would pass for a silent hook. */
		if (IS_ENABLED(CONFIG_ARM64) && command == TIPTOE_IOC_PROVE_HOOK && argument)
			err = tiptoe_probes_check();
		return err ?: tiptoe_arch_ioctl(&recording->arch, command, pointer);
	}
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct tiptoe_recording *recording = recording_of(file);

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	return recording ? tiptoe_rings_mmap(&recording->rings, vma) : -EINVAL;
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct tiptoe_recording *recording = recording_of(file);

	if (!recording)
		return EPOLLERR;
	poll_wait(file, &recording->daemon_wait, table);
	return READ_ONCE(recording->needs_daemon) ? EPOLLIN | EPOLLRDNORM : 0;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &device_operations,
	.mode = 0600,
};

static int __init tiptoe_init(void)
{
	int err = tiptoe_layouts_check();

	err = err			       ?:
		      tiptoe_unexported_init() ?:
		      tiptoe_arch_survey()     ?:
		      tiptoe_probes_init()     ?:
						 tiptoe_threads_init();
	if (err)
		return err;
	err = misc_register(&device);
	if (err)
		tiptoe_threads_exit();
	return err;
}

static void __exit tiptoe_exit(void)
{
	misc_deregister(&device);
	tiptoe_threads_exit();
}

module_init(tiptoe_init);
module_exit(tiptoe_exit);
MODULE_DESCRIPTION("Instruction tracer");
MODULE_LICENSE("GPL");
