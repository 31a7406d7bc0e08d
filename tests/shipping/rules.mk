# SPDX-License-Identifier: MIT
# What is shipped, and a JDK for its jni.h and its compiler.

TEST_TARGETS += android
TEST_ALL_TARGETS += shipping-packages

.PHONY: shipping-packages
shipping-packages: deb-packages | cfi-packages
	$(Q)scripts/packages.sh default-jdk-headless mmdebstrap
