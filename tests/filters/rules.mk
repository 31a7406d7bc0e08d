# SPDX-License-Identifier: MIT
# A C++ program, for real exceptions, and one in Go, for stacks that move.

TEST_PACKAGES += g++ $(if $(filter arm64,$(HOST_ARCH)),g++-x86-64-linux-gnu,g++-aarch64-linux-gnu)
TEST_TARGETS += $(ARCHES:%=$(BUILD)/%/programs/throws)

$(ARCHES:%=$(BUILD)/%/programs/throws): $(BUILD)/%/programs/throws: tests/filters/throws.cc \
		| test-packages
	$(call step,CXX)
	$(Q)$(TRIPLET_$*)-g++ -O2 -g -Wall -Wextra -Werror $< -o $@

TEST_PACKAGES += golang-go
TEST_TARGETS += $(ARCHES:%=$(BUILD)/%/programs/goroutines)

$(ARCHES:%=$(BUILD)/%/programs/goroutines): $(BUILD)/%/programs/goroutines: tests/filters/goroutines.go \
		| test-packages
	$(call step,GO)
	$(Q)GOARCH=$(subst x86_64,amd64,$*) CGO_ENABLED=0 GOCACHE=$(abspath $(BUILD))/go-cache \
		go build -o $@ $<
