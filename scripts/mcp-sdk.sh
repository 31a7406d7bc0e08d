#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: mcp-sdk.sh LINK
# Points LINK at a directory whose node_modules has the Model Context Protocol's official client.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

build() {
	npm install --prefix "$1" --ignore-scripts --no-audit --no-fund --no-package-lock --silent \
		@modelcontextprotocol/sdk@1.32.3
}

cached "$1" mcp-sdk build
