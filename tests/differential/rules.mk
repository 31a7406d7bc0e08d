# SPDX-License-Identifier: MIT
# Our decoders against a CPU: QEMU's for A64, and the host's own for x86-64.

X86_FLOWS := $(addprefix tests/differential/,flows_x86.c check_flows.c)
A64_RIG := $(filter-out %/flows_x86.c,$(wildcard tests/differential/*.c))

# Position-independent, so that it loads far from where stray 32-bit addresses land. switch.S comes
# first, or its data would be out of its reach.
CHECK_TARGETS += $(BUILD)/arm64/differential
$(eval $(call compile_rule,arm64/rig,arm64,$(ARM64_CC) -fPIE))
$(call objects,arm64/rig,$(PURE_SOURCES)): CFLAGS += -fsanitize=undefined -fsanitize-undefined-trap-on-error
$(BUILD)/arm64/differential: tests/differential/switch.S $(call objects,arm64/rig,$(A64_RIG) \
		$(filter-out $(addprefix isa/a64/a64_,entries.c follow.c log% run%) isa/x86/%,$(PURE_SOURCES)) \
		$(wildcard $(addprefix user/analysis/semantics/,flows.c arm64*.c)))
	$(call step,LINK)
	$(Q)$(ARM64_CC) -static-pie $^ -o $@

$(A64_RIG:%.c=$(BUILD)/lint/%.tidy): TIDY_FLAGS = --target=$(TRIPLET_arm64) $(COMMON_FLAGS) -I. -Iuser -Iformat/include
lint-clang-tidy: $(A64_RIG:%.c=$(BUILD)/lint/%.tidy)

ifeq ($(HOST_ARCH),amd64)
CHECK_TARGETS += $(BUILD)/host/flows $(BUILD)/x86_64/programs/random_x64
$(BUILD)/host/flows: $(call objects,host,$(X86_FLOWS)) $(BUILD)/host/core.a
	$(call step,LINK)
	$(Q)$(CC) $(LDFLAGS) $^ $(call libraries,host) -o $@

lint-clang-tidy: $(BUILD)/lint/tests/differential/flows_x86.tidy
endif
