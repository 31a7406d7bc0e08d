#!/bin/bash
# SPDX-License-Identifier: MIT
# Usage: packages.sh PACKAGE...
# Installs those of these Debian packages that the machine lacks.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

command -v dpkg-query >/dev/null ||
	die "only Debian's packages can be installed or fetched: $*" \
		"'make host' and 'make module' work without; for the rest, use a Debian container"

mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) \
	<(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing missing packages: ${missing[*]}"
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
hint="as root, run: apt-get install ${missing[*]}"
if [ "$(id -u)" != 0 ]; then
	command -v sudo >/dev/null || die "installing needs root, and there is no sudo" "$hint"
	apt=(sudo "${apt[@]}")
fi
# A broken source that has nothing to do with these packages should not stop the build.
"${apt[@]}" update || true
"${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null ||
	die "could not install them" "$hint"
