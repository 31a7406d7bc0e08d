# SPDX-License-Identifier: MIT
lint-clang-tidy: $(BUILD)/lint/tests/released/sample.tidy
