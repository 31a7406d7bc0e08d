# SPDX-License-Identifier: MIT
# A user of libtiptoe for each guest, with the library linked in, and what the tests install.

LIBRARY_USERS := $(ARCHES:%=$(BUILD)/%/programs/library_user)
TEST_TARGETS += $(LIBRARY_USERS) man

$(foreach arch,$(ARCHES),$(eval $(BUILD)/$(arch)/programs/library_user: $(call objects,$(arch),\
	tests/libtiptoe/library_user.c $(filter-out user/cli/%,$(SOURCES_$(arch))) $(FORMAT_SOURCES))))
$(BUILD)/x86_64/programs/library_user: $(DEPS)/root-x86_64.stamp
$(LIBRARY_USERS): $(BUILD)/%/programs/library_user:
	$(call step,LINK)
	$(Q)$(GUEST_CC_$*) -O1 -Wl,--strip-debug $(filter %.o,$^) $(call libraries,$*) -o $@

lint-clang-tidy: $(patsubst %.c,$(BUILD)/lint/%.tidy,tests/libtiptoe/library_user.c \
	$(wildcard examples/*.c))
$(BUILD)/lint/examples/%.tidy: TIDY_FLAGS = $(COMMON_FLAGS) -Iformat/include -Iuser/libtiptoe
