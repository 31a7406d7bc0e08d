# SPDX-License-Identifier: MIT
# The kernel's own selftests, which only "make test-all" needs.

TEST_ALL_TARGETS += $(DEPS)/selftests.stamp

$(eval $(call fetched,selftests,selftests.sh,$(DEPS)/linux-source))
$(DEPS)/selftests.stamp: $(DEPS)/linux-source.stamp
