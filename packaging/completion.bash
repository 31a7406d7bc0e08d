# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for tiptoe. Commands and options come from its own --help.

_tiptoe() {
	local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} choices='' i

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [ "${COMP_WORDS[i]}" = -- ]; then
			((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
			return
		fi
	done
	if ((COMP_CWORD == 1)); then
		choices=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
	elif [[ $word = -* ]]; then
		choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
			sed -n 's/^  \(-., \|    \)\(--[a-z0-9-]*\).*/\2/p')
	else
		case $before in
		--arch) choices='arm64 x86_64' ;;
		--engine) choices='auto fast step' ;;
		--format) [[ ${COMP_WORDS[1]} = record ]] && choices='log qbdt' || choices='drcov log perfetto qbdt tenet-text x64dbg' ;;
		--outside) choices='follow run' ;;
		--run-as | --uid) choices=$(compgen -u) ;;
		esac
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _tiptoe tiptoe
