# SPDX-License-Identifier: MIT
# The module and the guests. "tiptoe vm" finds arm64/root.img and arm64/kernels/NAME/ beside itself.

KERNELS := $(shell awk '/^[[:alnum:]]/ && $$2 == "arm64" { print $$1 }' scripts/kernels.list)
DEFAULT_KERNEL := 6.12
# "debug" is compiled here, so it is built only when asked for.
ALL_KERNELS := $(KERNELS) debug
DEBUG_KERNEL_PACKAGES := bc bison flex perl
KDIR ?= /lib/modules/$(shell uname -r)/build

# Where Kbuild and kmod/ are. Directories are listed so that a deleted file counts as a change.
MODULE_ROOT := .
MODULE_SOURCES := $(MODULE_ROOT)/Kbuild $(shell find $(MODULE_ROOT)/kmod 2>/dev/null)

# $(call kbuild,KERNEL,SOURCE,DIR) cross-builds SOURCE/Kbuild in DIR.
kbuild = scripts/module.sh $2 $(DEPS)/kernel-$1/headers $3 \
	ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- CC=$(ARM64_CC) KCFLAGS=-Werror

.PHONY: guests modules module debug-packages $(ALL_KERNELS:%=guest-%)

guests: $(KERNELS:%=guest-%)

guest-debug: ## build the guest whose kernel checks locks and memory

modules: $(KERNELS:%=$(BUILD)/kmod/%/tiptoe.ko) ## build the module for each guest kernel

module: ## build the module for the running kernel, or for KDIR=HEADERS
	$(Q)$(if $(filter file,$(origin KDIR)),test -d $(KDIR) || \
		scripts/packages.sh linux-headers-$$(uname -r))
	+$(Q)scripts/module.sh $(MODULE_ROOT) $(KDIR) $(BUILD)/kmod/native
	@echo 'Built $(BUILD)/kmod/native/tiptoe.ko'

$(eval $(call fetched,root,root.sh))
$(foreach name,$(KERNELS),$(eval $(call fetched,kernel-$(name),kernel.sh,$(name) arm64)))
$(KERNELS:%=$(DEPS)/kernel-%.stamp): scripts/kernels.list
$(DEPS)/libraries-arm64.stamp: mk/programs.mk

debug-packages: packages
	$(Q)scripts/packages.sh $(DEBUG_KERNEL_PACKAGES)

$(eval $(call fetched,linux-source,linux-source.sh))
$(eval $(call fetched,kernel-debug,debug-kernel.sh,$(DEPS)/linux-source))
$(DEPS)/kernel-debug.stamp: scripts/debug.config $(DEPS)/linux-source.stamp | debug-packages

$(ALL_KERNELS:%=guest-%): guest-%: $(BUILD)/arm64/root.img $(BUILD)/arm64/kernels/%/initramfs

$(BUILD)/arm64/root.img: $(DEPS)/root.stamp
	@mkdir -p $(@D) && ln -sfn ../deps/root/root.img $@

$(ALL_KERNELS:%=$(BUILD)/kmod/%/tiptoe.ko): $(BUILD)/kmod/%/tiptoe.ko: $(MODULE_SOURCES) \
		$(DEPS)/kernel-%.stamp scripts/module.sh
	$(call step,KBUILD)
	+$(Q)$(call kbuild,$*,$(MODULE_ROOT),$(@D))

$(BUILD)/arm64/kernels/%/initramfs: $(BUILD)/arm64/init $(BUILD)/arm64/tiptoe \
		$(BUILD)/kmod/%/tiptoe.ko scripts/initramfs.sh
	$(call step,PACK)
	$(Q)ln -sfn ../../../deps/kernel-$*/image $(@D)/image
	$(Q)scripts/initramfs.sh $@ $(DEPS)/kernel-$* $(filter-out %.sh,$^)
