# SPDX-License-Identifier: MIT
# A real program that UPX has packed, and the tools whose files the tests of names read.

TEST_PACKAGES += golang-go lld
TEST_TARGETS += $(ARCHES:%=$(DEPS)/packed-%.stamp)

$(foreach arch,$(ARCHES),$(eval $(call fetched,packed-$(arch),packed.sh,$(DEBIAN_$(arch)))))
