// SPDX-License-Identifier: MIT
#include "layout.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <zstd.h>

#include "sink.h"

#define FIRST_VERSION 4
#define LAST_VERSION 9
#define KNOWN_FLAGS (2 * QBDT_MEMIMG - 1)
#define AT(field) offsetof(struct disk_header, field)

#define FLAGS_OPTIONAL (QBDT_HAS_MEM | QBDT_HAS_NZCV | QBDT_REG_DIFF | QBDT_BRANCH_HINT)
#define FLAGS_USUAL (FLAGS_OPTIONAL | QBDT_HAS_CODE | QBDT_BLOCK_COMPRESSED)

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

/* Each version from 5 on brings a flag, which it must set and no earlier version may. */
static uint32_t version_for(uint64_t flags)
{
	static const uint64_t brings[LAST_VERSION + 1] = {
		[5] = QBDT_PC_DELTA,  [6] = QBDT_OLD_VALUE, [7] = QBDT_HAS_FPR,
		[8] = QBDT_CALL_META, [9] = QBDT_MEMIMG,
	};
	uint32_t version = LAST_VERSION;

	while (version > FIRST_VERSION && !(flags & brings[version]))
		version--;
	return version;
}

int qbdt_header_check(const struct disk_header *header, size_t size, struct qbdt_error *error)
{
	const uint32_t magic = HEADER_MAGIC;
	const struct slots *slots;

	if (!size)
		return qbdt_fail(error, QBDT_ERROR_EMPTY, 0, "the file is empty");
	if (memcmp(header, &magic, MIN(size, sizeof(magic))) != 0)
		return qbdt_fail(error, QBDT_ERROR_FOREIGN, 0,
				 "not a QBDT trace: it does not begin with the bytes 54 44 42 51");
	if (size < sizeof(*header))
		return qbdt_fail(error, QBDT_ERROR_TRUNCATED, size,
				 "the file ends inside its header of %zu bytes", sizeof(*header));
	if (header->version < FIRST_VERSION || header->version > LAST_VERSION)
		return qbdt_fail(error, QBDT_ERROR_UNSUPPORTED, AT(version),
				 "QBDT version %u is not one of %d to %d", header->version,
				 FIRST_VERSION, LAST_VERSION);
	if (header->flags & ~(uint64_t)KNOWN_FLAGS)
		return qbdt_fail(error, QBDT_ERROR_UNSUPPORTED, AT(flags),
				 "unknown flags %#" PRIx64, header->flags & ~(uint64_t)KNOWN_FLAGS);
	if (header->version != version_for(header->flags))
		return qbdt_fail(
			error, QBDT_ERROR_DAMAGED, AT(flags),
			"the header says version %u, but its flags are those of version %u",
			header->version, version_for(header->flags));
	if (header->flags & QBDT_COMPRESSED && header->flags & QBDT_BLOCK_COMPRESSED)
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, AT(flags),
				 "the header has both compression flags");
	slots = qbdt_slots_of(header->arch);
	if (!slots)
		return qbdt_fail(error, QBDT_ERROR_UNSUPPORTED, AT(arch), "unknown architecture %u",
				 header->arch);
	if (header->slots != slots->count)
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, AT(slots),
				 "the header has %u register slots where its architecture has %u",
				 header->slots, slots->count);
	if (!memchr(header->name, 0, sizeof(header->name)))
		return qbdt_fail(error, QBDT_ERROR_DAMAGED, AT(name),
				 "the module's name has no end");
	return 0;
}

void qbdt_header_set_module(struct disk_header *header, const struct qbdt_module *module)
{
	const char *name = module->name ? module->name : "";
	size_t length = strlen(name), room = sizeof(header->name) - 1;

	header->base = module->base;
	header->slide = module->slide;
	header->start = module->start;
	header->end = module->end;
	/* The end of a long path has the file's name. */
	strncpy(header->name, length > room ? name + length - room : name, room);
}

int qbdt_header_make(struct disk_header *header, const struct qbdt_writer_options *options,
		     struct qbdt_error *error)
{
	const struct slots *slots = qbdt_slots_of(options->arch);
	uint32_t version = options->version ? options->version : 7;

	if (version < 4 || version == 6 || version > 9)
		return qbdt_fail(error, QBDT_ERROR_USAGE, 0,
				 "versions 4, 5, 7, 8 and 9 can be written, not %u", version);
	if (!slots)
		return qbdt_fail(error, QBDT_ERROR_USAGE, 0, "unknown architecture %u",
				 options->arch);
	if (options->level < ZSTD_minCLevel() || options->level > ZSTD_maxCLevel())
		return qbdt_fail(error, QBDT_ERROR_USAGE, 0, "zstd has no level %d",
				 options->level);
	if (options->workers > SINK_MAX_WORKERS)
		return qbdt_fail(error, QBDT_ERROR_USAGE, 0, "at most %d workers can compress",
				 SINK_MAX_WORKERS);
	*header = (struct disk_header){
		.magic = HEADER_MAGIC,
		.version = version,
		.arch = options->arch,
		.slots = slots->count,
		.flags = FLAGS_USUAL | (version >= 5 ? QBDT_PC_DELTA : 0) |
			 (version >= 7 ? QBDT_HAS_FPR : 0) | (version >= 8 ? QBDT_CALL_META : 0) |
			 (version == 9 ? QBDT_MEMIMG : 0),
		.os = options->os,
	};
	header->flags &= ~(options->lacking & (FLAGS_OPTIONAL | (version > 7 ? QBDT_HAS_FPR : 0)));
	qbdt_header_set_module(header, &options->module);
	return 0;
}
