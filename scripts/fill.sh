#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: fill.sh TEMPLATE OUT [NAME=VALUE...]
# Installs TEMPLATE as OUT, with each @NAME@ replaced.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

text=$(<"$1")
for pair in "${@:3}"; do
	text=${text//"@${pair%%=*}@"/"${pair#*=}"}
done
install -D -m 644 /dev/stdin "$2" <<<"$text"
