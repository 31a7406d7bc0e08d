# SPDX-License-Identifier: MIT
# The differential tests of the flows. AArch64's borrows the machinery of the decoder's.

FLOWS := tests/data/differential
ARM64_FLOWS_SOURCES := $(addprefix tests/exact/differential/,switch.S cpu.c groups.c trial.c) \
	$(FLOWS)/arm64.c $(FLOWS)/check.c user/data/flows.c $(wildcard user/data/arm64*.c) \
	$(filter-out kmod/arm64/a64_run% kmod/arm64/a64_vec%,$(PURE_SOURCES))

CHECK_TARGETS += $(BUILD)/arm64/flows
$(BUILD)/arm64/flows: $(ARM64_FLOWS_SOURCES) tests/data/rules.mk $(FLOWS)/check.h \
		$(wildcard tests/exact/differential/*.h user/data/*.h kmod/arm64/a64*.h) | packages
	$(call step,CC)
	$(Q)$(ARM64_CC) $(COMMON_FLAGS) -O2 -g -Iuser -Iformat -Ikmod -static-pie \
		$(ARM64_FLOWS_SOURCES) -o $@

$(BUILD)/lint/$(FLOWS)/arm64.tidy: TIDY_FLAGS = --target=aarch64-linux-gnu $(COMMON_FLAGS) \
	-Iuser -Iformat -Ikmod
lint-clang-tidy: $(BUILD)/lint/$(FLOWS)/arm64.tidy $(BUILD)/lint/$(FLOWS)/check.tidy

ifeq ($(HOST_ARCH),amd64)
CHECK_TARGETS += $(BUILD)/host/flows
$(BUILD)/host/flows: $(call objects,host,$(FLOWS)/x86.c $(FLOWS)/check.c) $(BUILD)/host/tested.a
	$(call step,LINK)
	$(Q)$(CC) $(LDFLAGS) $^ $(call libraries,host) -o $@

lint-clang-tidy: $(BUILD)/lint/$(FLOWS)/x86.tidy
endif
