# SPDX-License-Identifier: MIT
# A writer of sample traces, the index's checker, and tiptoe under the sanitizers for the tests that feed it bad files.

CHECK_TARGETS += $(BUILD)/unit/write_sample $(BUILD)/unit/check_index $(BUILD)/unit/tiptoe
lint-clang-tidy: $(BUILD)/lint/tests/trace/check_index.tidy

$(BUILD)/unit/write_sample: $(BUILD)/unit/tests/trace/write_sample.o $(BUILD)/unit/tested.a
$(BUILD)/unit/tiptoe: $(call objects,unit,$(filter user/cli/%,$(USER_SOURCES))) $(BUILD)/unit/tested.a
$(BUILD)/unit/check_index: $(BUILD)/unit/tests/trace/check_index.o $(BUILD)/unit/tested.a
$(BUILD)/unit/write_sample $(BUILD)/unit/check_index $(BUILD)/unit/tiptoe:
	$(call step,LINK)
	$(Q)$(CC) $(SANITIZERS) $(LDFLAGS) $^ $(call libraries,host) -o $@

# Makes the long traces of the tests, so it is built without sanitizers.
CHECK_TARGETS += $(BUILD)/host/repeat_trace

$(BUILD)/host/repeat_trace: $(BUILD)/host/tests/trace/repeat_trace.o $(BUILD)/host/core.a
	$(call step,LINK)
	$(Q)$(CC) $(LDFLAGS) $^ $(call libraries,host) -o $@
