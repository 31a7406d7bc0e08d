# SPDX-License-Identifier: MIT
# A C++ program, for real exceptions.

TEST_PACKAGES += $(if $(filter arm64,$(HOST_ARCH)),g++,g++-aarch64-linux-gnu)
TEST_TARGETS += $(BUILD)/arm64/programs/throws

$(BUILD)/arm64/programs/throws: tests/aim/throws.cc | test-packages
	$(call step,CXX)
	$(Q)aarch64-linux-gnu-g++ -O2 -g -Wall -Wextra -Werror $< -o $@
