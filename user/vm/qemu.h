/* SPDX-License-Identifier: MIT */
/* Starts QEMU on a guest's images. */
#ifndef TIPTOE_QEMU_H
#define TIPTOE_QEMU_H

#include <sys/types.h>

#include "vm/images.h"

/* A directory of the host that the guest mounts. */
struct share {
	const char *tag;
	const char *path; /* NULL: not this time */
	bool writable;
};

#define OWN_SHARES 4
#define SHARE_COUNT (OWN_SHARES + VM_MAX_SHARES)

struct qemu {
	pid_t pid;
	int channel;
	int console; /* does not block; QEMU's own complaints arrive here too */
};

/* Takes SHARE_COUNT shares. Returns 0, or -1 after saying why. QEMU dies with this thread. */
int qemu_start(struct qemu *qemu, const struct vm_options *options, const struct images *images,
	       const struct share *shares, bool kvm);

#endif
