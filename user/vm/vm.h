/* SPDX-License-Identifier: MIT */
/* Runs a command in a throwaway QEMU guest that has the module loaded. */
#ifndef TIPTOE_VM_H
#define TIPTOE_VM_H

#include <stdbool.h>
#include <stdint.h>

#include "arch/arch.h"

/* Where the guest sees vm_options.output_dir and vm_options.program_dir. */
#define VM_OUTPUT_DIR "/run/tiptoe/output"
#define VM_PROGRAM_DIR "/run/tiptoe/program"

#define VM_MAX_SHARES 8

enum vm_accel {
	VM_ACCEL_AUTO,
	VM_ACCEL_KVM,
	VM_ACCEL_TCG,
	VM_ACCEL_MTTCG
};

/* Zero or NULL means the default. */
struct vm_options {
	bool given; /* the command line had one of these */
	bool writable;
	const struct arch *arch;
	enum vm_accel accel;
	const char *cpu;
	unsigned int cpus;
	uint64_t memory;
	const char *kernel;
	const char *headers; /* if @kernel is an image */
	uint64_t timeout_ms;
	const char *append;
	const char *console_log;
	char **environment; /* NAME=VALUE, and then NULL */
	char *shares[VM_MAX_SHARES]; /* absolute */
	size_t environment_count, environment_capacity, share_count;
	const char *sysroot;
	const char *output_dir; /* a host directory that the guest may write to */
	const char *program_dir; /* a host directory that the guest may read */
};

/*
 * Returns the exit status of @command, or one of exit_status.h after saying why. It takes over
 * SIGINT, SIGTERM and SIGHUP, which it passes to the command, and SIGALRM, SIGPIPE and SIGTTIN.
 * *@has_ended is false if the guest stopped before the command did.
 */
int vm_run(const struct vm_options *options, char *const command[], bool *has_ended);

#endif
