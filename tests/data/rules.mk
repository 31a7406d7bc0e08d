# SPDX-License-Identifier: MIT
# The differential tests of the flows. AArch64's borrows the machinery of the decoder's.

FLOWS := tests/data/differential
ARM64_FLOWS_SOURCES := $(addprefix tests/exact/differential/,switch.S cpu.c groups.c trial.c) \
	$(FLOWS)/arm64.c $(FLOWS)/check.c user/analysis/semantics/flows.c $(wildcard user/analysis/semantics/arm64*.c) \
	$(filter-out isa/a64/a64_run% isa/a64/a64_vec%,$(PURE_SOURCES))

CHECK_TARGETS += $(BUILD)/arm64/flows
$(BUILD)/arm64/flows: $(ARM64_FLOWS_SOURCES) tests/data/rules.mk $(FLOWS)/check.h \
		$(wildcard tests/exact/differential/*.h user/analysis/semantics/*.h isa/a64/a64*.h) | packages
	$(call step,CC)
	$(Q)$(ARM64_CC) $(COMMON_FLAGS) -O2 -g -I. -Iuser -Iformat/include -Ikmod -static-pie \
		$(ARM64_FLOWS_SOURCES) -o $@

$(BUILD)/lint/$(FLOWS)/arm64.tidy: TIDY_FLAGS = --target=aarch64-linux-gnu $(COMMON_FLAGS) \
	-I. -Iuser -Iformat/include -Ikmod
lint-clang-tidy: $(BUILD)/lint/$(FLOWS)/arm64.tidy $(BUILD)/lint/$(FLOWS)/check.tidy

ifeq ($(HOST_ARCH),amd64)
CHECK_TARGETS += $(BUILD)/host/flows
$(BUILD)/host/flows: $(call objects,host,$(FLOWS)/x86.c $(FLOWS)/check.c) $(BUILD)/host/tested.a
	$(call step,LINK)
	$(Q)$(CC) $(LDFLAGS) $^ $(call libraries,host) -o $@

lint-clang-tidy: $(BUILD)/lint/$(FLOWS)/x86.tidy
endif
