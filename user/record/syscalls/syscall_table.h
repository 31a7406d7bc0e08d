/* SPDX-License-Identifier: MIT */
/*
 * The tables of what syscalls write, as of Linux 7.3. A row is a syscall, perhaps narrowed by its
 * arguments, and then one thing that it writes, or NOTHING, or why that is UNKNOWN. A use of a
 * syscall that has no row is undescribed too. The module itself knows the syscalls that map memory,
 * and AIO and io_uring.
 */
#ifndef TIPTOE_SYSCALL_TABLE_H
#define TIPTOE_SYSCALL_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

#include "uapi/control.h"

struct syscall_row {
	int nr;
	struct tiptoe_output output;
	const char *obstacle;
};

/* Plain syscalls; those that take a command, such as prctl(); and ioctl(). */
extern const struct syscall_row syscall_rows[], command_rows[], ioctl_rows[];
extern const size_t syscall_row_count, command_row_count, ioctl_row_count;
/* What they read. A row here does not describe a syscall. */
extern const struct syscall_row input_rows[];
extern const size_t input_row_count;
extern const bool syscall_writes_nothing[TIPTOE_SYSCALL_NUMBERS];

#define KERNEL_SIGSET 8
#define KERNEL_SIGACTION 32

#define CALL(name) .nr = SYS_##name

/* clang-format off */
/* Operands: an argument, an address beyond it, and what is stored at such an address. */
#define ARG(arg) { arg, 0, 0 }
#define AT(arg, offset) { arg, 0, offset }
#define U32_AT(arg, offset) { arg, 4, offset }
#define U64_AT(arg, offset) { arg, 8, offset }
#define RESULT ARG(TIPTOE_OPERAND_RESULT)

/* Selectors. Most arguments are ints, whose upper halves the kernel ignores. */
#define BITS_WITHIN(operand, mask, low, high) { operand, 0, mask, low, high }
#define BITS_ARE(operand, mask, value) { operand, 0, mask, value, value }
#define WITHIN(operand, low, high) { operand, 0, ~0U, (__u32)(low), (__u32)(high) }
#define IS(operand, value) { operand, 0, ~0U, (__u32)(value), (__u32)(value) }
#define HAS(operand, bits) { operand, 0, bits, bits, bits }
#define IS_SET(operand) { operand, 0, ~0ULL, 1, ~0ULL }
/* clang-format on */
#define WHERE(...) .output.selectors = { __VA_ARGS__ }
#define WITH(name, arg, value) CALL(name), WHERE(IS(ARG(arg), value))
#define WITH_ANY(name, arg, low, high) CALL(name), WHERE(WITHIN(ARG(arg), low, high))

#define ZERO TIPTOE_ON_ZERO
#define POSITIVE TIPTOE_ON_POSITIVE
#define INTERRUPTED TIPTOE_ON_INTERRUPTED
#define FAILURE TIPTOE_ON_FAILURE
#define SUCCESS (ZERO | POSITIVE)
#define UNLESS_FAILED (SUCCESS | INTERRUPTED)
#define ALWAYS (UNLESS_FAILED | FAILURE)

/* Each takes an outcome, and ends with the operand for its address, whose braces hold commas. */
#define OUTPUT(on, type, bytes, ...)                                                      \
	.output.when = (on), .output.kind = TIPTOE_OUTPUT_##type, .output.size = (bytes), \
	.output.pointer = __VA_ARGS__
#define BYTES(on, bytes, ...) OUTPUT(on, FIXED, bytes, __VA_ARGS__)
#define FROM_NOW_ON(bytes, ...) OUTPUT(TIPTOE_ON_ENTRY, FIXED, bytes, __VA_ARGS__)
#define COUNT(...) .output.count = __VA_ARGS__
#define STRIDE(bytes) .output.stride = (bytes)
#define MAYBE .output.flags = TIPTOE_OUTPUT_MAYBE
#define IF_FITS .output.flags = TIPTOE_OUTPUT_IF_FITS
#define DATA .output.flags = TIPTOE_OUTPUT_DATA

/* These take the numbers of arguments. */
#define ONE(arg, type) BYTES(SUCCESS, sizeof(type), ARG(arg))
#define ARRAY(arg, count, type) OUTPUT(SUCCESS, ARRAY, sizeof(type), ARG(arg)), COUNT(ARG(count))
#define RESULTS(arg, count, type) \
	OUTPUT(POSITIVE, RESULT, sizeof(type), ARG(arg)), COUNT(ARG(count))
#define ALL_RESULTS(arg, type) ARRAY(arg, TIPTOE_OPERAND_RESULT, type)
#define BUFFER(arg, size) RESULTS(arg, size, char)
#define IOVEC(arg) OUTPUT(POSITIVE, IOVEC, 0, ARG(arg)), COUNT(ARG((arg) + 1))
#define SOCKLEN(on, arg) OUTPUT(on, SOCKLEN, 1, ARG(arg)), COUNT(U32_AT((arg) + 1, 0))

#define NOTHING .obstacle = NULL
#define UNKNOWN(why) .obstacle = (why)

/* Newer than Debian 12's headers, and the same on every architecture. */
#ifndef SYS_cachestat
#define SYS_cachestat 451
#endif
#ifndef SYS_mseal
#define SYS_fchmodat2 452
#define SYS_map_shadow_stack 453
#define SYS_futex_wake 454
#define SYS_futex_wait 455
#define SYS_futex_requeue 456
#define SYS_statmount 457
#define SYS_listmount 458
#define SYS_lsm_get_self_attr 459
#define SYS_lsm_set_self_attr 460
#define SYS_lsm_list_modules 461
#define SYS_mseal 462
#endif
#ifndef SYS_setxattrat
#define SYS_setxattrat 463
#define SYS_getxattrat 464
#define SYS_listxattrat 465
#define SYS_removexattrat 466
#endif
#ifndef SYS_open_tree_attr
#define SYS_open_tree_attr 467
#endif
#ifndef SYS_file_getattr
#define SYS_file_getattr 468
#define SYS_file_setattr 469
#endif
#ifndef SYS_listns
#define SYS_listns 470
#endif
#ifndef SYS_rseq_slice_yield
#define SYS_rseq_slice_yield 471
#endif
#ifndef SYS_fchroot
#define SYS_fchroot 472
#endif
#if defined(__x86_64__) && !defined(SYS_uretprobe)
#define SYS_uretprobe 335
#endif
#if defined(__x86_64__) && !defined(SYS_uprobe)
#define SYS_uprobe 336
#endif

#endif
