/* SPDX-License-Identifier: MIT */
/* Finds a guest's images and starts QEMU on them. */
#ifndef TIPTOE_QEMU_H
#define TIPTOE_QEMU_H

#include <sys/types.h>

#include "vm/vm.h"

/* A directory of the host that the guest mounts. */
struct share {
	const char *tag;
	const char *path; /* NULL: not this time */
	bool writable;
};

#define SHARE_COUNT 3

struct qemu {
	pid_t pid;
	int channel;
	int console; /* does not block; QEMU's own complaints arrive here too */
};

/* Takes SHARE_COUNT shares. Returns 0, or -1 after saying why. QEMU dies with this thread. */
int qemu_start(struct qemu *qemu, const struct vm_options *options, const struct share *shares,
	       bool kvm);

#endif
