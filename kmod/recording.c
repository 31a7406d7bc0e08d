// SPDX-License-Identifier: GPL-2.0-only
#include "recording.h"

#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "calls.h"
#include "maps.h"
#include "probes.h"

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

struct tiptoe_recording *tiptoe_recording_create(const struct tiptoe_start *config)
{
	struct tiptoe_recording *recording;
	int err;

	if (config->flags & ~TIPTOE_FLAGS || config->reserved || !config->max_stall_ms ||
	    config->skip_hits > S64_MAX || config->max_hits > S64_MAX)
		return ERR_PTR(-EINVAL);
	recording = kzalloc(sizeof(*recording), GFP_KERNEL);
	if (!recording)
		return ERR_PTR(-ENOMEM);
	kref_init(&recording->ref);
	recording->config = *config;
	recording->config.max_instructions = config->max_instructions ?: U64_MAX;
	recording->pid_ns = get_pid_ns(task_active_pid_ns(current));
	xa_init_flags(&recording->files, XA_FLAGS_ALLOC1);
	init_waitqueue_head(&recording->daemon_wait);
	init_waitqueue_head(&recording->room_wait);
	raw_spin_lock_init(&recording->lock);
	INIT_LIST_HEAD(&recording->streams);
	mutex_init(&recording->questions_lock);
	INIT_LIST_HEAD(&recording->questions);
	init_waitqueue_head(&recording->answer_wait);
	tiptoe_targets_init(recording);

	err = tiptoe_arch_recording_init(&recording->arch) ?: tiptoe_outputs_load(recording);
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

static void release_recording(struct kref *ref)
{
	tiptoe_probes_put();
	free_recording(container_of(ref, struct tiptoe_recording, ref));
}

void tiptoe_recording_put(struct tiptoe_recording *recording)
{
	might_sleep();
	kref_put(&recording->ref, release_recording);
}

void tiptoe_recording_call_daemon(struct tiptoe_recording *recording)
{
	/* Ordered after what the daemon is to see; pairs with the exchange in COLLECT. */
	if (!xchg(&recording->wants_daemon, true))
		wake_up_interruptible(&recording->daemon_wait);
}

void tiptoe_recording_announce_stop(struct tiptoe_recording *recording)
{
	wake_up_all(&recording->room_wait);
	wake_up_all(&recording->answer_wait);
	tiptoe_recording_call_daemon(recording);
}

void tiptoe_recording_stop(struct tiptoe_recording *recording, enum tiptoe_stop_reason reason)
{
	if (cmpxchg(&recording->stop_reason, TIPTOE_RUNNING, reason) == TIPTOE_RUNNING)
		tiptoe_recording_announce_stop(recording);
}
