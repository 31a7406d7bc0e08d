// SPDX-License-Identifier: MIT
/* The common ioctls. A request's number gives the size of its structure, but not what that points to. */
#include "record/syscalls/syscall_table.h"

#include <asm/termbits.h>
#include <linux/android/binder.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/if_tun.h>
#include <linux/input.h>
#include <linux/loop.h>
#include <linux/nsfs.h>
#include <linux/perf_event.h>
#include <linux/random.h>
#include <linux/rtc.h>
#include <linux/seccomp.h>
#include <linux/serial.h>
#include <linux/sockios.h>
#include <linux/userfaultfd.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include "util/alloc.h"

#define IOCTL(request) WITH(ioctl, 1, request)
#define IOCTL_ANY(low, high) WITH_ANY(ioctl, 1, low, high)
/* Whatever size the caller gives it. */
#define IOCTL_NUMBERS(direction, type, low, high)                                              \
	CALL(ioctl),                                                                           \
		WHERE(BITS_WITHIN(ARG(1), ~(__u32)IOCSIZE_MASK, _IOC(direction, type, low, 0), \
				  _IOC(direction, type, high, 0)))
#define GETS(request) IOCTL(request), BYTES(SUCCESS, _IOC_SIZE(request), ARG(2))
#define GETS_A(request, type) IOCTL(request), ONE(2, type)
#define SETS(request) IOCTL(request), NOTHING
#define FIELD(on, type, field) \
	BYTES(on, sizeof(((type *)NULL)->field), AT(2, offsetof(type, field)))
#define BINDER(field) U64_AT(2, offsetof(struct binder_write_read, field))
#define UFFD_RANGE(start, length) \
	OUTPUT(ALWAYS, ARRAY, 1, U64_AT(2, start)), COUNT(U64_AT(2, length)), MAYBE

#define ASHMEM 0x77
#define ASHMEM_NAME 256
#define PIDFS 0xff
#define UFFDIO_MOVE_PAGES _IOWR(UFFDIO, 5, __u64[5])

const struct syscall_row ioctl_rows[] = {
	/* Any file */
	{ SETS(FIOCLEX) },
	{ SETS(FIONCLEX) },
	{ SETS(FIONBIO) },
	{ SETS(FIOASYNC) },
	{ GETS_A(FIONREAD, int) },
	{ GETS_A(FIOQSIZE, __u64) },
	{ GETS_A(FIGETBSZ, int) },
	{ SETS(FICLONE) },
	{ SETS(FICLONERANGE) },
	{ SETS(FIFREEZE) },
	{ SETS(FITHAW) },
	{ GETS(FITRIM) },
	{ GETS_A(FS_IOC_GETFLAGS, int) },
	{ SETS(FS_IOC_SETFLAGS) },
	{ GETS_A(FS_IOC_GETVERSION, int) },
	{ GETS(FS_IOC_FSGETXATTR) },
	{ SETS(FS_IOC_FSSETXATTR) },
	{ IOCTL(FS_IOC_GETFSLABEL), ONE(2, char[FSLABEL_MAX]), MAYBE },
	{ IOCTL(FS_IOC_FIEMAP), BYTES(ALWAYS & ~SUCCESS, sizeof(struct fiemap), ARG(2)), MAYBE },
	{ GETS(FS_IOC_FIEMAP) },
	{ CALL(ioctl),
	  WHERE(IS(ARG(1), FS_IOC_FIEMAP),
		IS_SET(U32_AT(2, offsetof(struct fiemap, fm_extent_count)))),
	  OUTPUT(SUCCESS, ARRAY, sizeof(struct fiemap_extent), AT(2, sizeof(struct fiemap))),
	  COUNT(U32_AT(2, offsetof(struct fiemap, fm_mapped_extents))) },

	/* Terminals */
	{ GETS_A(TCGETS, struct termios) },
	{ GETS(TCGETS2) },
	{ IOCTL_ANY(TCSETS, TCSETSF), NOTHING },
	{ IOCTL_ANY(TCSETS2, TCSETSF2), NOTHING },
	{ GETS_A(TCGETA, struct termio) },
	{ IOCTL_ANY(TCSETA, TIOCSCTTY), NOTHING },
	{ GETS_A(TIOCGPGRP, pid_t) },
	{ SETS(TIOCSPGRP) },
	{ GETS_A(TIOCOUTQ, int) },
	{ SETS(TIOCSTI) },
	{ GETS_A(TIOCGWINSZ, struct winsize) },
	{ SETS(TIOCSWINSZ) },
	{ GETS_A(TIOCMGET, int) },
	{ IOCTL_ANY(TIOCMBIS, TIOCMSET), NOTHING },
	{ GETS_A(TIOCGSOFTCAR, int) },
	{ SETS(TIOCSSOFTCAR) },
	{ SETS(TIOCCONS) },
	{ GETS_A(TIOCGSERIAL, struct serial_struct) },
	{ IOCTL_ANY(TIOCSSERIAL, TIOCSETD), NOTHING },
	{ GETS_A(TIOCGETD, int) },
	{ IOCTL_ANY(TCSBRKP, TIOCCBRK), NOTHING },
	{ GETS_A(TIOCGSID, pid_t) },
	{ GETS(TIOCGPTN) },
	{ SETS(TIOCSPTLCK) },
	{ GETS(TIOCGDEV) },
	{ SETS(TIOCSIG) },
	{ SETS(TIOCVHANGUP) },
	{ GETS(TIOCGPKT) },
	{ GETS(TIOCGPTLCK) },
	{ GETS(TIOCGEXCL) },
	{ SETS(TIOCGPTPEER) },

	/* Sockets and interfaces */
	{ IOCTL_ANY(FIOSETOWN, SIOCSPGRP), NOTHING },
	{ IOCTL_ANY(FIOGETOWN, SIOCATMARK), ONE(2, int) },
	{ IOCTL_ANY(SIOCGSTAMP_OLD, SIOCGSTAMPNS_OLD), ONE(2, __u64[2]) },
	{ IOCTL_ANY(SIOCGSTAMP_NEW, SIOCGSTAMPNS_NEW), ONE(2, __u64[2]) },
	{ GETS_A(SIOCOUTQNSD, int) },
	{ IOCTL_ANY(SIOCADDRT, SIOCDELRT), NOTHING },
	{ IOCTL(SIOCGIFCONF), FIELD(SUCCESS, struct ifconf, ifc_len) },
	{ IOCTL(SIOCGIFCONF),
	  OUTPUT(SUCCESS, SOCKLEN, 1, U64_AT(2, offsetof(struct ifconf, ifc_buf))),
	  COUNT(U32_AT(2, 0)) },
	{ GETS_A(SIOCGIFNAME, struct ifreq) },
	{ GETS_A(SIOCGIFFLAGS, struct ifreq) },
	{ GETS_A(SIOCGIFADDR, struct ifreq) },
	{ GETS_A(SIOCGIFDSTADDR, struct ifreq) },
	{ GETS_A(SIOCGIFBRDADDR, struct ifreq) },
	{ GETS_A(SIOCGIFNETMASK, struct ifreq) },
	{ GETS_A(SIOCGIFMETRIC, struct ifreq) },
	{ GETS_A(SIOCGIFMTU, struct ifreq) },
	{ GETS_A(SIOCGIFHWADDR, struct ifreq) },
	{ GETS_A(SIOCGIFINDEX, struct ifreq) },
	{ GETS_A(SIOCGIFTXQLEN, struct ifreq) },
	{ GETS_A(SIOCGIFMAP, struct ifreq) },
	{ SETS(SIOCSIFFLAGS) },
	{ SETS(SIOCSIFADDR) },
	{ SETS(SIOCSIFDSTADDR) },
	{ SETS(SIOCSIFBRDADDR) },
	{ SETS(SIOCSIFNETMASK) },
	{ SETS(SIOCSIFMTU) },
	{ SETS(SIOCSIFHWADDR) },
	{ SETS(SIOCSIFTXQLEN) },
	{ GETS_A(TUNSETIFF, struct ifreq) },
	{ GETS_A(TUNGETIFF, struct ifreq) },
	{ GETS(TUNGETFEATURES) },
	{ IOCTL_ANY(TUNSETPERSIST, TUNSETGROUP), NOTHING },
	{ SETS(TUNSETOFFLOAD) },
	{ IOCTL(SIOCETHTOOL), UNKNOWN("a command behind a pointer decides the size") },

	/* Disks */
	{ SETS(BLKROSET) },
	{ GETS_A(BLKROGET, int) },
	{ SETS(BLKRRPART) },
	{ GETS_A(BLKGETSIZE, long) },
	{ SETS(BLKFLSBUF) },
	{ GETS_A(BLKRAGET, long) },
	{ GETS_A(BLKSSZGET, int) },
	{ GETS_A(BLKBSZGET, int) },
	{ GETS(BLKGETSIZE64) },
	{ SETS(BLKDISCARD) },
	{ IOCTL_ANY(BLKIOMIN, BLKDISCARDZEROES), ONE(2, int) },
	{ SETS(BLKZEROOUT) },
	{ GETS(BLKGETDISKSEQ) },
	{ IOCTL_ANY(LOOP_SET_FD, LOOP_SET_STATUS), NOTHING },
	{ SETS(LOOP_SET_STATUS64) },
	{ GETS_A(LOOP_GET_STATUS64, struct loop_info64) },
	{ IOCTL_ANY(LOOP_CHANGE_FD, LOOP_CONFIGURE), NOTHING },
	{ IOCTL_ANY(LOOP_CTL_ADD, LOOP_CTL_GET_FREE), NOTHING },

	/* Other devices */
	{ GETS(RNDGETENTCNT) },
	{ GETS(RTC_RD_TIME) },
	{ SETS(RTC_SET_TIME) },
	{ IOCTL_ANY(RTC_AIE_ON, RTC_PIE_OFF), NOTHING },
	{ GETS(EVIOCGVERSION) },
	{ GETS(EVIOCGID) },
	{ GETS(EVIOCGREP) },
	{ SETS(EVIOCGRAB) },
	{ SETS(EVIOCSCLOCKID) },
	{ IOCTL_NUMBERS(_IOC_READ, 'E', 0x06, 0x09) /* names */, ALL_RESULTS(2, char) },
	{ IOCTL_NUMBERS(_IOC_READ, 'E', 0x18, 0x3f) /* sets of bits */, ALL_RESULTS(2, char) },
	{ IOCTL_ANY(EVIOCGABS(0), EVIOCGABS(ABS_MAX)), ONE(2, struct input_absinfo) },

	/* Android */
	{ IOCTL(BINDER_WRITE_READ), BYTES(ALWAYS, sizeof(struct binder_write_read), ARG(2)) },
	{ IOCTL(BINDER_WRITE_READ), OUTPUT(SUCCESS, BINDER, 0, BINDER(read_buffer)),
	  COUNT(BINDER(read_consumed)) },
	{ IOCTL(BINDER_WRITE_READ), OUTPUT(ALWAYS & ~SUCCESS, ARRAY, 1, BINDER(read_buffer)),
	  COUNT(BINDER(read_size)), MAYBE },
	{ SETS(BINDER_SET_MAX_THREADS) },
	{ SETS(BINDER_SET_CONTEXT_MGR) },
	{ SETS(BINDER_SET_CONTEXT_MGR_EXT) },
	{ SETS(BINDER_THREAD_EXIT) },
	{ SETS(BINDER_FREEZE) },
	{ SETS(BINDER_ENABLE_ONEWAY_SPAM_DETECTION) },
	{ GETS(BINDER_VERSION) },
	{ GETS(BINDER_GET_NODE_DEBUG_INFO) },
	{ GETS(BINDER_GET_NODE_INFO_FOR_REF) },
	{ GETS(BINDER_GET_FROZEN_INFO) },
	{ GETS(BINDER_GET_EXTENDED_ERROR) },
	{ IOCTL_NUMBERS(_IOC_WRITE, ASHMEM, 1, 8), NOTHING },
	{ IOCTL_NUMBERS(_IOC_NONE, ASHMEM, 4, 10), NOTHING },
	{ IOCTL(_IOR(ASHMEM, 2, char[ASHMEM_NAME])), ONE(2, char[ASHMEM_NAME]), MAYBE },

	/* Descriptors that syscalls make. Missing pages that are filled were never known. */
	{ IOCTL(UFFDIO_API), BYTES(ALWAYS, sizeof(struct uffdio_api), ARG(2)), MAYBE },
	{ GETS(UFFDIO_API) },
	{ IOCTL(UFFDIO_REGISTER), FIELD(SUCCESS, struct uffdio_register, ioctls) },
	{ SETS(UFFDIO_UNREGISTER) },
	{ SETS(UFFDIO_WAKE) },
	{ SETS(UFFDIO_WRITEPROTECT) },
	{ IOCTL(UFFDIO_COPY), FIELD(ALWAYS, struct uffdio_copy, copy), MAYBE },
	{ IOCTL(UFFDIO_COPY), UFFD_RANGE(0, 16) },
	{ IOCTL(UFFDIO_ZEROPAGE), FIELD(ALWAYS, struct uffdio_zeropage, zeropage), MAYBE },
	{ IOCTL(UFFDIO_CONTINUE), FIELD(ALWAYS, struct uffdio_continue, mapped), MAYBE },
	{ IOCTL(UFFDIO_MOVE_PAGES), FIELD(ALWAYS, struct uffdio_copy, copy), MAYBE },
	{ IOCTL(UFFDIO_MOVE_PAGES), UFFD_RANGE(0, 16) },
	{ IOCTL(UFFDIO_MOVE_PAGES), UFFD_RANGE(8, 16) },
	{ IOCTL_ANY(PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_SET_OUTPUT), NOTHING },
	{ SETS(PERF_EVENT_IOC_PERIOD) },
	{ SETS(PERF_EVENT_IOC_SET_FILTER) },
	{ SETS(PERF_EVENT_IOC_SET_BPF) },
	{ SETS(PERF_EVENT_IOC_PAUSE_OUTPUT) },
	{ GETS(PERF_EVENT_IOC_ID) },
	{ GETS(SECCOMP_IOCTL_NOTIF_RECV) },
	{ SETS(SECCOMP_IOCTL_NOTIF_SEND) },
	{ SETS(SECCOMP_IOCTL_NOTIF_ID_VALID) },
	{ SETS(SECCOMP_IOCTL_NOTIF_ADDFD) },
	{ IOCTL_ANY(NS_GET_USERNS, NS_GET_NSTYPE), NOTHING },
	{ GETS_A(NS_GET_OWNER_UID, uid_t) },
	{ IOCTL_NUMBERS(_IOC_NONE, PIDFS, 1, 10) /* its namespaces */, NOTHING },
};

const size_t ioctl_row_count = ARRAY_SIZE(ioctl_rows);
