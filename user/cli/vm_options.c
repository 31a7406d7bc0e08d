// SPDX-License-Identifier: MIT
#include "cli/vm_options.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/option_values.h"
#include "util/alloc.h"
#include "vm/machine.h"

#define MAX_CPUS 64
#define MIN_MEMORY (UINT64_C(256) << 20)
#define MAX_MEMORY (UINT64_C(255) << 30)

enum {
	OPT_WRITABLE = 0x1000,
	OPT_ARCH,
	OPT_ACCEL,
	OPT_CPU,
	OPT_CPUS,
	OPT_MEMORY,
	OPT_KERNEL,
	OPT_HEADERS,
	OPT_TIMEOUT,
	OPT_APPEND,
	OPT_CONSOLE_LOG,
	OPT_ENV,
	OPT_SHARE,
	OPT_SYSROOT,
};

static const struct argp_option option_list[] = {
	{ "writable", OPT_WRITABLE, NULL, 0, "Let the guest change the current directory", 0 },
	{ "env", OPT_ENV, "NAME=VALUE", 0, "Set a variable in the guest; may repeat", 0 },
	{ "share", OPT_SHARE, "DIR", 0, "Show DIR there too, read-only at its own path; may repeat",
	  0 },
	{ "sysroot", OPT_SYSROOT, "DIR", 0,
	  "Lay DIR over the guest's root, for a program's own loader and libraries", 0 },
	{ "arch", OPT_ARCH, "ARCH", 0, "The guest's architecture: arm64 (default) or x86_64", 0 },
	{ "accel", OPT_ACCEL, "HOW", 0,
	  "kvm, tcg or mttcg (emulation), or auto (default: KVM if it works)", 0 },
	{ "cpu", OPT_CPU, "MODEL", 0,
	  "QEMU's CPU model, such as cortex-a72 or Haswell (default: max)", 0 },
	{ "cpus", OPT_CPUS, "N", 0, "The number of CPUs (default: 2)", 0 },
	{ "memory", OPT_MEMORY, "SIZE", 0, "The guest's memory (default: 2G)", 0 },
	{ "kernel", OPT_KERNEL, "NAME|DIR|IMAGE", 0,
	  "6.12 (default), 6.1, latest, 5.10, 6.12-16k, debug, cfi, or a kernel's build directory or image",
	  0 },
	{ "headers", OPT_HEADERS, "DIR", 0, "The headers of --kernel IMAGE", 0 },
	{ "timeout", OPT_TIMEOUT, "TIME", 0, "Stop the guest after this long, with status 124", 0 },
	{ "append", OPT_APPEND, "TEXT", 0, "Add to the kernel's command line", 0 },
	{ "console-log", OPT_CONSOLE_LOG, "FILE", 0, "Keep the kernel's console in FILE", 0 },
	{},
};

static const struct arch *parse_arch(struct argp_state *state, const char *name)
{
	const struct machine *machine = machine_by_name(name);

	if (machine)
		return machine->arch;
	argp_error(state, "there are no '%s' guests; --arch takes arm64 or x86_64", name);
	return NULL;
}

static enum vm_accel parse_accel(struct argp_state *state, const char *name)
{
	if (!strcasecmp(name, "kvm"))
		return VM_ACCEL_KVM;
	if (!strcasecmp(name, "tcg"))
		return VM_ACCEL_TCG;
	if (!strcasecmp(name, "mttcg"))
		return VM_ACCEL_MTTCG;
	if (strcasecmp(name, "auto") != 0)
		argp_error(state, "--accel takes auto, kvm, tcg or mttcg, not '%s'", name);
	return VM_ACCEL_AUTO;
}

static char *parse_directory(struct argp_state *state, const char *option, const char *name)
{
	char *path = realpath(name, NULL);
	struct stat status;

	if (!path || stat(path, &status))
		argp_error(state, "%s %s: %m; name a directory", option, name);
	else if (!S_ISDIR(status.st_mode))
		argp_error(state, "%s takes a directory, and %s is none", option, name);
	return path;
}

static void add_variable(struct argp_state *state, struct vm_options *options, char *text)
{
	if (*text == '=' || !strchr(text, '='))
		argp_error(state, "--env takes NAME=VALUE, not '%s'", text);
	options->environment = xgrow(options->environment, &options->environment_capacity,
				     options->environment_count + 2, sizeof(char *));
	options->environment[options->environment_count++] = text;
	options->environment[options->environment_count] = NULL;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct vm_options *options = state->input;

	switch (key) {
	case OPT_ENV:
		add_variable(state, options, arg);
		break;
	case OPT_SHARE:
		if (options->share_count == VM_MAX_SHARES)
			argp_error(state, "--share takes at most %d directories: name their parent",
				   VM_MAX_SHARES);
		options->shares[options->share_count++] = parse_directory(state, "--share", arg);
		break;
	case OPT_SYSROOT:
		options->sysroot = parse_directory(state, "--sysroot", arg);
		break;
	case OPT_WRITABLE:
		options->writable = true;
		break;
	case OPT_ARCH:
		options->arch = parse_arch(state, arg);
		break;
	case OPT_ACCEL:
		options->accel = parse_accel(state, arg);
		break;
	case OPT_CPU:
		options->cpu = arg;
		break;
	case OPT_CPUS:
		options->cpus = value_count("--cpus", arg, 1, MAX_CPUS);
		break;
	case OPT_MEMORY:
		options->memory = value_size("--memory", arg, MIN_MEMORY, MAX_MEMORY);
		break;
	case OPT_KERNEL:
		options->kernel = arg;
		break;
	case OPT_HEADERS:
		options->headers = arg;
		break;
	case OPT_TIMEOUT:
		options->timeout_ms = value_time_ms("--timeout", arg);
		break;
	case OPT_APPEND:
		options->append = options->append ? xasprintf("%s %s", options->append, arg) : arg;
		break;
	case OPT_CONSOLE_LOG:
		options->console_log = arg;
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	options->given = true;
	return 0;
}

const struct argp vm_argp = { .options = option_list, .parser = parse_option };
