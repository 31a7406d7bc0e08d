# SPDX-License-Identifier: MIT
# The kernel's own selftests, which only "make test-all" needs.

SELFTEST_STAMPS := $(ARCHES:%=$(DEPS)/selftests-%.stamp)
TEST_ALL_TARGETS += $(SELFTEST_STAMPS)

$(foreach arch,$(ARCHES),\
	$(eval $(call fetched,selftests-$(arch),selftests.sh,$(DEPS)/linux-source $(arch))))
$(SELFTEST_STAMPS): $(DEPS)/linux-source.stamp
