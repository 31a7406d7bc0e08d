# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Shared by the scripts here: the cache, and Debian packages of any suite and architecture,
# fetched without root and without touching the machine's own package state.

set -euo pipefail
shopt -s inherit_errexit
umask 022
export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/tiptoe

die() {
	echo "${0##*/}: $1" >&2
	[ $# -lt 2 ] || echo "hint: $2" >&2
	exit 1
}

# The guests run the machine's own release, so that its cross compiler suits their C library.
host_suite() {
	sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# prefer_clang_of CONFIG: puts the Clang that a kernel was built with first on PATH, if it is there.
# LLVM's other tools lie beside it, under the plain names that every kernel's Makefile knows.
prefer_clang_of() {
	local major path
	major=$(sed -n 's/^CONFIG_CLANG_VERSION=\([0-9]\+\)[0-9]\{4\}$/\1/p' "$1")
	path=$(command -v "clang-$major") || return 0
	PATH=$(dirname "$(realpath "$path")"):$PATH
}

# cached LINK NAME BUILDER [ARG...]
# Points LINK at a directory that "BUILDER DIR ARG..." has filled, running it only if this recipe
# (the calling script and the arguments) has not been built before. The directory appears whole or
# not at all. BUILDER runs in a scratch directory.
cached() {
	local link=$1 name=$2 builder=$3 key entry
	shift 3
	key=$({ cat "$0"; echo "$@"; } | sha256sum | cut -c1-12)
	entry=$CACHE/$name-$key
	mkdir -p "$CACHE" "$(dirname "$link")"
	(
		flock 9
		[ ! -d "$entry" ] || exit 0
		echo "  FETCH   $name, once, into $CACHE"
		rm -rf "$entry.part"
		mkdir -p "$entry.part/result" "$entry.part/scratch"
		cd "$entry.part/scratch"
		"$builder" "$entry.part/result" "$@"
		mv "$entry.part/result" "$entry"
		rm -rf "$entry.part"
	) 9>"$CACHE/.$name.lock"
	ln -sfn "$entry" "$link"
}

# mirror LABEL SUITE: where the machine's apt gets that archive. Labels are known only once apt
# has fetched its lists; until then the suite's name has to do.
mirror() {
	# shellcheck disable=SC2016 # apt expands it
	local query=(apt-get indextargets --format '$(REPO_URI)' 'Component: main')
	{
		"${query[@]}" "Label: $1"
		"${query[@]}" --no-release-info "Release: $2"
	} | sed -n 1p
}

# apt_open SUITE ARCH: makes apt-get and apt-cache work on ./apt, as if nothing were installed.
apt_open() {
	local suite=${1%-backports} arch=$2 main security
	local options='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
	APT_OPTIONS=()
	main=$(mirror Debian "$(host_suite)")
	security=$(mirror Debian-Security "$(host_suite)-security")
	[ -n "$main" ] || die "apt has no Debian mirror" "add one to apt's sources; run apt-get update"

	rm -rf apt
	mkdir -p apt/{lists,archives}/partial apt/none
	touch apt/{status,preferences}
	echo "deb $options $main $suite main" >apt/sources.list
	# Debian 11's security archive lists packages that it no longer has.
	[ "$suite" != bullseye ] || security=
	[ -z "$security" ] || echo "deb $options $security $suite-security main" >>apt/sources.list
	if [ "$suite" != "$1" ]; then
		echo "deb $options $main $1 main" >>apt/sources.list
		printf 'Package: linux-*\nPin: release n=%s\nPin-Priority: 900\n' "$1" >apt/preferences
	fi
	cat >apt/conf <<-END
		#clear APT::Architectures;
		#clear APT::Update;
		#clear APT::Default-Release;
		#clear DPkg;
		APT::Architecture "$arch";
		APT::Architectures { "$arch"; };
		APT::Install-Recommends "false";
		APT::Sandbox::User "$(id -un)";
		APT::Update::Error-Mode "any";
		Acquire::Languages "none";
		Acquire::Retries "3";
		Dir::Cache "$PWD/apt";
		Dir::Cache::archives "archives";
		Dir::Cache::pkgcache "pkgcache.bin";
		Dir::State "$PWD/apt";
		Dir::State::status "$PWD/apt/status";
		Dir::Etc::SourceList "$PWD/apt/sources.list";
		Dir::Etc::SourceParts "$PWD/apt/none";
		Dir::Etc::Preferences "$PWD/apt/preferences";
		Dir::Etc::PreferencesParts "$PWD/apt/none";
	END
	APT_OPTIONS=(-c "$PWD/apt/conf")
	apt-get "${APT_OPTIONS[@]}" -qq update
}

# apt_dependency PACKAGE PREFIX: the name of PACKAGE's dependency that starts with PREFIX.
apt_dependency() {
	apt-cache "${APT_OPTIONS[@]}" depends "$1" | grep -oP "Depends: <?\K$2[^>:]*" | sed -n 1p ||
		die "Debian's $1 is missing, or no longer depends on $2*"
}

unpack_archives() {
	local deb
	mkdir -p "$1"
	for deb in apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" |
			tar -x -C "$1" --keep-directory-symlink --no-same-owner --preserve-permissions
		rm "$deb"
	done
}

# apt_unpack DIR PACKAGE...: just these packages.
apt_unpack() {
	(cd apt/archives && apt-get "${APT_OPTIONS[@]}" -qq download "${@:2}")
	unpack_archives "$1"
}

# apt_unpack_all DIR PACKAGE...: these packages and all that they depend on, with /usr merged.
apt_unpack_all() {
	local dir
	for dir in bin sbin lib; do
		mkdir -p "$1/usr/$dir"
		ln -sfn "usr/$dir" "$1/$dir"
	done
	apt-get "${APT_OPTIONS[@]}" -qq install --download-only "${@:2}" >/dev/null
	unpack_archives "$1"
}

# borrow_libraries RESULT DIR...: makes the programs there run on RESULT/tools' C library.
borrow_libraries() {
	local result=$1 loader libraries file tools
	shift
	loader=$(find "$result/tools/usr/lib" -type f -name 'ld-linux-*' -printf '%P\n' -quit)
	libraries=usr/lib/${loader%/*}
	find "$@" -type f -executable ! -name '*.so*' | while read -r file; do
		[ "$(head -c4 "$file" | tr -d '\0')" = $'\177ELF' ] || continue
		tools=$(realpath --relative-to="${file%/*}" "$result/tools")
		mv "$file" "$file.elf"
		cat >"$file" <<-END
			#!/bin/sh
			self=\$(realpath "\$0") && tools=\${self%/*}/$tools
			exec "\$tools/usr/lib/$loader" --library-path "\$tools/$libraries" \\
				--argv0 "\$self" "\$self.elf" "\$@"
		END
		chmod +x "$file"
	done
}
