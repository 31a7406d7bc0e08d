# SPDX-License-Identifier: MIT
# A C++ program, for real exceptions.

TEST_PACKAGES += g++ $(if $(filter arm64,$(HOST_ARCH)),g++-x86-64-linux-gnu,g++-aarch64-linux-gnu)
TEST_TARGETS += $(ARCHES:%=$(BUILD)/%/programs/throws)

$(ARCHES:%=$(BUILD)/%/programs/throws): $(BUILD)/%/programs/throws: tests/aim/throws.cc \
		| test-packages
	$(call step,CXX)
	$(Q)$(TRIPLET_$*)-g++ -O2 -g -Wall -Wextra -Werror $< -o $@
