// SPDX-License-Identifier: MIT
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cmocka.h>

#include "arch/syscalls.h"
#include "record/syscalls/output_buffers.h"

#ifdef __x86_64__
#define OWN_CALLS x86_64_syscalls
#else
#define OWN_CALLS arm64_syscalls
#endif

static void every_call_is_described_or_has_a_reason(void **state)
{
	(void)state;
	for (int nr = 0; nr < SYSCALL_NUMBERS; nr++)
		if (OWN_CALLS[nr].name && !syscall_is_listed(nr))
			fail_msg("no table has %s", OWN_CALLS[nr].name);
	assert_false(syscall_is_listed(SYSCALL_NUMBERS));
}

static bool is_described(int nr, __u64 second, __u64 third, long result)
{
	return syscall_is_described(&(struct tiptoe_syscall){
		.nr = nr, .args = { 3, second, third }, .result = result });
}

static void a_use_that_has_no_row_is_undescribed(void **state)
{
	(void)state;
	assert_true(is_described(SYS_ioctl, FIONREAD, 0, 0));
	assert_true(is_described(SYS_ioctl, 0xffffffff00000000 | FIONREAD, 0, 0));
	assert_false(is_described(SYS_ioctl, _IOR('d', 0, int), 0, 0));
	assert_false(is_described(SYS_ioctl, _IOR('d', 0, int), 0, -EINVAL));
	assert_true(is_described(SYS_ioctl, _IOR('d', 0, int), 0, -ENOTTY));
	assert_true(is_described(SYS_getsockopt, SOL_SOCKET, SO_TYPE, 0));
	assert_false(is_described(SYS_getsockopt, SOL_SOCKET, SO_GET_FILTER, 0));
	assert_false(is_described(SYSCALL_NUMBERS, 0, 0, 0));
	assert_false(is_described(TIPTOE_SYSCALL_FOREIGN | 3, 0, 0, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_call_is_described_or_has_a_reason),
		cmocka_unit_test(a_use_that_has_no_row_is_undescribed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
