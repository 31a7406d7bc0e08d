# SPDX-License-Identifier: MIT
# What is shipped, and a JDK for its jni.h and its compiler.

TEST_TARGETS += android
# An installed copy runs the machine's own QEMU.
TEST_PACKAGES += qemu-system-arm
TEST_ALL_TARGETS += shipping-packages

.PHONY: shipping-packages
shipping-packages: deb-packages | cfi-packages
	$(Q)scripts/packages.sh default-jdk-headless mmdebstrap
