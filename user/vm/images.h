/* SPDX-License-Identifier: MIT */
/* The files that a guest boots from. The build leaves them beside this program. */
#ifndef TIPTOE_IMAGES_H
#define TIPTOE_IMAGES_H

#include "vm/vm.h"

struct images {
	char *qemu; /* a path, or a name to look for on PATH */
	char *kernel, *initramfs, *root;
	int initramfs_fd; /* holds one that was made for this boot; or -1 */
};

/* Returns 0, or -1 after saying why. A kernel's build tree settles @options->arch. */
int images_find(struct images *images, struct vm_options *options);

/* Also after a failure. */
void images_free(struct images *images);

#endif
