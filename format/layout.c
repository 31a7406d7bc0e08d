// SPDX-License-Identifier: MIT
#include "layout.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

const struct slots *qbdt_slots_of(uint32_t arch)
{
	static const struct slots arm64 = { 34, 33, 32, 0xffffffff };
	static const struct slots x86_64 = { 18, 16, NO_SLOT, 0x2ffff };

	if (arch == QBDT_ARCH_ARM64)
		return &arm64;
	return arch == QBDT_ARCH_X86_64 ? &x86_64 : NULL;
}

int qbdt_fail(struct qbdt_error *error, enum qbdt_error_code code, uint64_t offset,
	      const char *format, ...)
{
	va_list args;

	*error = (struct qbdt_error){ .code = code, .offset = offset };
	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	return -1;
}

int qbdt_fail_errno(struct qbdt_error *error, uint64_t offset, const char *action)
{
	int cause = errno;

	qbdt_fail(error, QBDT_ERROR_SYSTEM, offset, "%s: %s", action, strerror(cause));
	error->system_errno = cause;
	return -1;
}
