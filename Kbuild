# SPDX-License-Identifier: GPL-2.0-only
obj-m := tiptoe.o

ifeq ($(wildcard $(src)/kmod/$(SRCARCH)),)
$(error tiptoe cannot record on $(SRCARCH) kernels: record in a guest, with 'tiptoe record --vm')
endif

tiptoe-dirs := kmod $(addprefix kmod/,fast filter memory syscalls $(SRCARCH)) \
	isa/common isa/$(if $(CONFIG_ARM64),a64,x86)
tiptoe-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(tiptoe-dirs:%=$(src)/%/*.c))))
# Before 5.18, the kernel is written in C89.
ccflags-y := -I$(src) -I$(src)/kmod -std=gnu11 -Wno-declaration-after-statement \
	-D'A64_MEMORY_HEADER=<arm64/arm64_user_access.h>' -D'X64_MEMORY_HEADER=<x86/x86_user_access.h>'
# The canary lies in the task_struct that this file has yet to check.
CFLAGS_kmod/layouts.o := -fno-stack-protector

# $(call tiptoe-probe,NAME,HEADER,PATTERN) defines TIPTOE_HAS_NAME for kmod/compat.h. Stable updates
# and Android take changes from later kernels, so a version number says little.
tiptoe-probe = $(shell grep -qsw '$3' $(srctree)/include/$2 $(srctree)/arch/$(SRCARCH)/include/$2 && \
	echo -DTIPTOE_HAS_$1)
tiptoe-probes := \
	$(call tiptoe-probe,VMA_LOOKUP,linux/mm.h,vma_lookup) \
	$(call tiptoe-probe,VM_FLAGS_CLEAR,linux/mm.h,vm_flags_clear) \
	$(call tiptoe-probe,MM_FLAGS_TEST,linux/mm.h,mm_flags_test) \
	$(call tiptoe-probe,TASK_STATE,linux/sched.h,__state) \
	$(call tiptoe-probe,ROBUST_LIST,linux/sched.h,robust_list) \
	$(call tiptoe-probe,RSEQ_DATA,linux/sched.h,rseq_data) \
	$(call tiptoe-probe,READ_THREAD_FLAGS,linux/thread_info.h,read_thread_flags) \
	$(call tiptoe-probe,HRTIMER_SETUP,linux/hrtimer.h,hrtimer_setup) \
	$(call tiptoe-probe,BACKING_FILES,linux/fs.h,backing_file_user_path) \
	$(call tiptoe-probe,MTIME_HELPERS,linux/fs.h,inode_get_mtime_sec) \
	$(call tiptoe-probe,PREVIOUS_STATE,trace/events/sched.h,unsigned int prev_state) \
	$(call tiptoe-probe,GROUP_DEAD,trace/events/sched.h,group_dead) \
	$(call tiptoe-probe,STEP_HOOKS,asm/debug-monitors.h,^struct step_hook) \
	$(call tiptoe-probe,PRIVILEGED_UACCESS,asm/uaccess.h,uaccess_enable_privileged) \
	$(call tiptoe-probe,NUMERIC_FAULT_ADDRESS,asm/traps.h,arm64_force_sig_fault.*unsigned long) \
	$(call tiptoe-probe,SCTLR_USER,asm/processor.h,sctlr_user) \
	$(call tiptoe-probe,GET_SVE_VL,asm/processor.h,thread_get_sve_vl) \
	$(call tiptoe-probe,SME,asm/processor.h,thread_get_cur_vl) \
	$(call tiptoe-probe,FP_TYPE,asm/processor.h,FP_STATE_SVE) \
	$(call tiptoe-probe,X86_TASK_FPU,asm/processor.h,x86_task_fpu) \
	$(call tiptoe-probe,RDMSRQ,asm/msr.h,rdmsrq)
ccflags-y += $(tiptoe-probes)
