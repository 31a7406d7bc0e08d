#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: man.sh TIPTOE DIR
# Makes a manual page of each command's --help.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

PATH=$(realpath "$(dirname "$1")"):$PATH
version=$(tiptoe --version)
page() {
	help2man --no-info --source "$version" --version-string "${version#* }" --manual tiptoe "$@"
}

rm -f "$2"/*.1
related=()
while read -r command summary; do
	page --help-option "$command --help" tiptoe --include <(printf '%s\n' \
		'[NAME]' "tiptoe-$command \\- $summary" '[SEE ALSO]' '.BR tiptoe (1)') \
		>"$2/tiptoe-$command.1"
	related+=(".BR tiptoe-$command (1),")
done < <(tiptoe --help | grep '^  ')
page --include <(cat "$(dirname "$0")/../packaging/tiptoe.h2m"
	printf '%s\n' '[SEE ALSO]' "${related[@]}" '.BR libtiptoe (3)') tiptoe >"$2/tiptoe.1"
