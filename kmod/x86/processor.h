/* SPDX-License-Identifier: GPL-2.0-only */
/* What the interpreter must know of this machine's processors, which is found when the module loads. */
#ifndef TIPTOE_PROCESSOR_H
#define TIPTOE_PROCESSOR_H

#include "isa/x86/x64_flags.h"

extern u64 tiptoe_x86_features;
extern struct x64_model tiptoe_x86_model;

#endif
