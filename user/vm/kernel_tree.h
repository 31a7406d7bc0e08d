/* SPDX-License-Identifier: MIT */
/* --kernel BUILD_DIR. scripts/kernel-tree.sh checks the tree and builds the module against it. */
#ifndef TIPTOE_KERNEL_TREE_H
#define TIPTOE_KERNEL_TREE_H

#include "vm/images.h"

/* As images_find(), but for the root. @home is the directory of this program. */
int kernel_tree_pack(struct images *images, struct vm_options *options, const char *home);

bool kernel_is_image(const char *path);

#endif
