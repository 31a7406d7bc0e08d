# SPDX-License-Identifier: MIT
TEST_TARGETS += $(KERNELS:%=$(BUILD)/kmod/warning-%/warning.ko)

$(BUILD)/kmod/warning-%/warning.ko: $(shell find tests/vm/warning) $(DEPS)/kernel-%.stamp
	$(call step,KBUILD)
	+$(Q)$(call kbuild,$*,tests/vm/warning,$(@D))
