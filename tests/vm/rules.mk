# SPDX-License-Identifier: MIT
TEST_TARGETS += $(USUAL_GUESTS:%=$(BUILD)/kmod/warning-%/warning.ko)

$(BUILD)/kmod/warning-%/warning.ko: $(shell find tests/vm/warning) $(DEPS)/kernel-%.stamp
	$(call step,KBUILD)
	+$(Q)$(call kbuild,$*,tests/vm/warning,$(@D))

TEST_ALL_TARGETS += $(ALL_GUESTS:%=$(BUILD)/kmod/warning-%/warning.ko) \
	$(foreach arch,$(ARCHES),$(BUILD)/kmod/bugs-$(call guest_of,$(arch),debug)/bugs.ko)

$(BUILD)/kmod/bugs-%/bugs.ko: $(shell find tests/vm/bugs) $(DEPS)/kernel-%.stamp
	$(call step,KBUILD)
	+$(Q)$(call kbuild,$*,tests/vm/bugs,$(@D))
