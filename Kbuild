# SPDX-License-Identifier: GPL-2.0-only
obj-m := tiptoe.o

tiptoe-core := device recording ring stream thread step probes maps calls outputs written \
	files async foreign regions \
	space turn siblings identity nudge targets plan questions replan aim scope breakpoints \
	activation stacks
tiptoe-arch := $(basename $(notdir $(wildcard $(src)/kmod/$(SRCARCH)/*.c)))

ifeq ($(tiptoe-arch),)
$(error tiptoe cannot record on $(SRCARCH) kernels: record in a guest, with 'tiptoe record --vm')
endif

tiptoe-y := $(tiptoe-core:%=kmod/%.o) $(tiptoe-arch:%=kmod/$(SRCARCH)/%.o)
# Before 5.18, the kernel is written in C89.
ccflags-y := -I$(src)/kmod -I$(src)/kmod/$(SRCARCH) -std=gnu11 -Wno-declaration-after-statement

# For kmod/compat.h, where stable updates make the version number a poor guide.
tiptoe-if-found = $(shell grep -qs '$1' $(srctree)/arch/$(SRCARCH)/include/asm/$2 && echo -D$3)
ccflags-y += $(call tiptoe-if-found,^struct step_hook,debug-monitors.h,TIPTOE_HAS_STEP_HOOKS)
ccflags-y += $(call tiptoe-if-found,FP_STATE_SVE,processor.h,TIPTOE_HAS_FP_TYPE)
