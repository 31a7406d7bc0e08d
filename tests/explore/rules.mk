# SPDX-License-Identifier: MIT
# The viewer's terminal, and the protocol's own client.

TEST_PACKAGES += tmux $(if $(shell command -v npm),,npm)
CHECK_TARGETS += $(DEPS)/mcp-sdk.stamp

$(eval $(call fetched,mcp-sdk,mcp-sdk.sh))
$(DEPS)/mcp-sdk.stamp: | test-packages
