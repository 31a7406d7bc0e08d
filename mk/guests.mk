# SPDX-License-Identifier: MIT
# The module and the guests. "tiptoe vm" finds qemu/, ARCH/root.img and ARCH/kernels/NAME/ beside itself.

kernels_of = $(shell awk '/^[[:alnum:]]/ && $$2 == "$1" { print $$1 }' scripts/kernels.list)

# A guest is called KERNEL if it is arm64, and otherwise x86_64-KERNEL.
GUESTS := $(call kernels_of,arm64) $(addprefix x86_64-,$(call kernels_of,amd64))
guest_of = $(if $(filter x86_64,$1),x86_64-)$2
arch_of = $(if $(filter x86_64-%,$1),x86_64,arm64)
kernel_of = $(patsubst x86_64-%,%,$1)
DEFAULT_KERNEL := 6.12
# "make" and "make test" build only these.
USUAL_GUESTS := $(filter 6.12 6.1 %-6.12 %-6.1,$(GUESTS))
# These are compiled here, from scripts/KERNEL.config.
COMPILED_GUESTS := debug x86_64-debug cfi
ALL_GUESTS := $(GUESTS) $(COMPILED_GUESTS)
KERNEL_PACKAGES := bc bison flex libelf-dev perl
TOOLCHAIN_cfi := LLVM=-16
MODULE_OPTIONS_debug := GCOV_PROFILE=y
MODULE_OPTIONS_x86_64-debug := $(MODULE_OPTIONS_debug)
KDIR ?= /lib/modules/$(shell uname -r)/build

# Where Kbuild and kmod/ are. Directories are listed so that a deleted file counts as a change.
MODULE_ROOT := .
MODULE_SOURCES := $(MODULE_ROOT)/Kbuild $(shell find $(MODULE_ROOT)/isa $(MODULE_ROOT)/kmod 2>/dev/null)

# $(call kbuild,GUEST,SOURCE,DIR) cross-builds SOURCE/Kbuild in DIR.
kbuild = PATH="$$(realpath $(DEPS)/kernel-$1)/bin:$$PATH" \
	scripts/module.sh $2 $(DEPS)/kernel-$1/headers $3 KCFLAGS=$(WERROR) \
	$(foreach arch,$(call arch_of,$1),\
		ARCH=$(LINUX_$(arch)) CROSS_COMPILE=$(TRIPLET_$(arch))- CC=$(CC_$(arch)))

.PHONY: guests listed-guests all-guests modules module kernel-packages cfi-packages $(ALL_GUESTS:%=guest-%)

guests: $(USUAL_GUESTS:%=guest-%)

listed-guests: $(GUESTS:%=guest-%) ## build the guests of every kernel in scripts/kernels.list

all-guests: $(ALL_GUESTS:%=guest-%) ## the same, and compile the debug and cfi kernels

guest-debug: ## build the guest whose kernel checks locks and memory

guest-x86_64-debug: ## the same for x86-64

guest-cfi: ## build the guest whose kernel is hardened as Android's are

modules: $(GUESTS:%=$(BUILD)/kmod/%/tiptoe.ko) ## build the module for each guest kernel

module: ## build the module for the running kernel, or for KDIR=HEADERS
	$(Q)$(if $(filter file,$(origin KDIR)),test -d $(KDIR) || \
		scripts/packages.sh linux-headers-$$(uname -r))
	+$(Q)scripts/module.sh $(MODULE_ROOT) $(KDIR) $(BUILD)/kmod/native
	@echo 'Built $(BUILD)/kmod/native/tiptoe.ko'

$(eval $(call fetched,qemu,qemu.sh))
$(foreach arch,$(ARCHES),$(eval $(call fetched,root-$(arch),root.sh,$(DEBIAN_$(arch)))))
$(foreach guest,$(GUESTS),$(eval $(call fetched,kernel-$(guest),kernel.sh,\
	$(call kernel_of,$(guest)) $(DEBIAN_$(call arch_of,$(guest))))))
$(GUESTS:%=$(DEPS)/kernel-%.stamp): scripts/kernels.list
$(ARCHES:%=$(DEPS)/libraries-%.stamp): mk/programs.mk

kernel-packages: packages
	$(Q)scripts/packages.sh $(KERNEL_PACKAGES)

cfi-packages: kernel-packages
	$(Q)scripts/packages.sh clang-16 lld-16 llvm-16

$(eval $(call fetched,linux-source,linux-source.sh))
$(foreach guest,$(COMPILED_GUESTS),$(eval $(call fetched,kernel-$(guest),compile-kernel.sh,\
	$(DEPS)/linux-source $(call kernel_of,$(guest)) $(call arch_of,$(guest)) $(TOOLCHAIN_$(guest)))))
$(COMPILED_GUESTS:%=$(DEPS)/kernel-%.stamp): $(wildcard scripts/*.config) $(DEPS)/linux-source.stamp \
	| kernel-packages
$(DEPS)/kernel-cfi.stamp: | cfi-packages

$(ARCHES:%=$(BUILD)/%/root.img): $(BUILD)/%/root.img: $(DEPS)/root-%.stamp
	@mkdir -p $(@D) && ln -sfn ../deps/root-$*/root.img $@

# The debugger takes a guest's libraries from here.
$(ARCHES:%=$(BUILD)/%/sysroot): $(BUILD)/%/sysroot: $(DEPS)/root-%.stamp
	@mkdir -p $(@D) && ln -sfn ../deps/root-$*/sysroot $@

$(BUILD)/qemu: $(DEPS)/qemu.stamp
	@ln -sfn deps/qemu/bin $@

$(ALL_GUESTS:%=$(BUILD)/kmod/%/tiptoe.ko): $(BUILD)/kmod/%/tiptoe.ko: $(MODULE_SOURCES) \
		$(DEPS)/kernel-%.stamp scripts/module.sh
	$(call step,KBUILD)
	+$(Q)$(call kbuild,$*,$(MODULE_ROOT),$(@D)) $(MODULE_OPTIONS_$*)

# For "tiptoe vm --kernel BUILD_DIR".
$(BUILD)/kernel-tree:
	@mkdir -p $(@D) && ln -sfr scripts/kernel-tree.sh $@

# $(call guest_rules,GUEST,ARCH,KERNEL)
define guest_rules
guest-$1: $(BUILD)/qemu $(BUILD)/kernel-tree $(BUILD)/$2/root.img $(BUILD)/$2/sysroot \
	$(BUILD)/$2/kernels/$3/initramfs

$(BUILD)/$2/kernels/$3/initramfs: $(BUILD)/$2/init $(BUILD)/$2/tiptoe \
		$(BUILD)/kmod/$1/tiptoe.ko scripts/initramfs.sh
	$$(call step,PACK)
	$(Q)ln -sfn ../../../deps/kernel-$1/image $$(@D)/image
	$(Q)scripts/initramfs.sh $$@ $(DEPS)/kernel-$1 $$(filter-out %.sh,$$^)
endef
$(foreach guest,$(ALL_GUESTS),\
	$(eval $(call guest_rules,$(guest),$(call arch_of,$(guest)),$(call kernel_of,$(guest)))))
