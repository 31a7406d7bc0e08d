/* SPDX-License-Identifier: MIT */
/* The options of a guest, for "tiptoe vm" and "tiptoe record --vm". */
#ifndef TIPTOE_VM_OPTIONS_H
#define TIPTOE_VM_OPTIONS_H

#include <argp.h>

#include "vm/vm.h"

/* An argp child. Its input is a zeroed struct vm_options. */
extern const struct argp vm_argp;

#endif
