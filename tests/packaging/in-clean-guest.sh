#!/bin/bash
# SPDX-License-Identifier: MIT
# Runs as the guest's command, beside root.img and the packages. It boots the system in root.img
# under systemd, and there installs them, records, and removes them.
set -euo pipefail

boot() {
	rmmod tiptoe
	modprobe loop
	mkdir /tmp/{lower,upper,work}
	mount -o loop,ro -t erofs root.img /tmp/lower
	mount -t overlay overlay -o lowerdir=/tmp/lower,upperdir=/tmp/upper,workdir=/tmp/work /mnt
	mount --rbind /dev /mnt/dev
	mount --rbind /sys /mnt/sys
	cp ./*.deb "$0" /mnt/opt
	container=other unshare --pid --fork --mount-proc=/mnt/proc \
		chroot /mnt /lib/systemd/systemd --unit=basic.target &>/dev/null &
	until init=$(tr -d ' ' <"/proc/$!/task/$!/children") && [ -n "$init" ] &&
		[ -S "/proc/$init/root/run/systemd/private" ]; do sleep 1; done
	/usr/bin/nsenter --target "$init" --pid --mount --root --wd "/opt/${0##*/}" inside
	cp -r "/proc/$init/root/opt/results/." .
}

all_files() {
	find /etc /usr /var -path /var/log -prune -o -path /var/cache -prune -o -path /var/tmp -prune \
		-o -path /var/lib/dpkg -prune -o -path /var/lib/systemd -prune -o ! -type d -print | sort
}

inside() {
	local unit
	mkdir /opt/results
	cd /opt/results
	all_files >before
	dpkg --install /opt/*.deb
	dkms status >modules
	tiptoe record -- sha256sum /etc/passwd

	systemd-run --unit=web --property=DefaultDependencies=no sh -c 'while sleep 1; do :; done'
	unit="tiptoe@$(systemd-escape --path /system.slice/web.service).service"
	systemctl start "$unit"
	until tiptoe status --json | grep -Eq '"files":([3-9]|[0-9]{2})'; do sleep 1; done
	systemctl stop "$unit"
	systemctl show --property=Result "$unit" >result
	mv /var/lib/tiptoe/system.slice-web.service web
	mv /var/lib/tiptoe/system.slice-web.service.log web.log

	dpkg --purge tiptoe tiptoe-dkms libtiptoe-dev libtiptoe0
	all_files >after
	find /etc /usr /var/lib -name '*tiptoe*' -o -name '*qbdt*' >named
	grep -o '^tiptoe' /proc/modules >loaded || true
}

"${1:-boot}"
