// SPDX-License-Identifier: MIT
#include "vm/images.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/alloc.h"
#include "vm/kernel_tree.h"
#include "vm/machine.h"

#define DEFAULT_KERNEL "6.12"

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static int hint_how_to_build(const char *kernel)
{
	if (!strcmp(kernel, "debug") || !strcmp(kernel, "cfi"))
		return report_hint(
			"'make guest-%s' in tiptoe's source directory builds it, for arm64 only",
			kernel);
	return report_hint(
		"install the package tiptoe-guests; or in tiptoe's source directory, 'make' builds the usual guests and 'make listed-guests' all of Debian's");
}

static int report_no_kernel(const char *directory, const char *name)
{
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_visible, versionsort);
	char *names = xstrdup("");

	for (int i = 0; i < count; i++) {
		char *longer = xasprintf("%s%s%s", names, i ? ", " : "", entries[i]->d_name);

		free(names);
		free(entries[i]);
		names = longer;
	}
	report_error("there is no guest with kernel '%s' in %s", name, directory);
	if (count > 0)
		report_hint(
			"--kernel takes a kernel's build directory, its image, or one of those built: %s",
			names);
	free(entries);
	free(names);
	return hint_how_to_build(name);
}

static bool holds(const char *directory, const char *name)
{
	char *path = xasprintf("%s/%s", directory, name);
	bool exists = !access(path, F_OK);

	free(path);
	return exists;
}

/* A built guest comes before a directory of the same name. */
static int find_kernel(struct images *images, struct vm_options *options, const char *home)
{
	const char *name = options->kernel ?: DEFAULT_KERNEL;
	char *kernels = xasprintf("%s/%s/kernels", home, machine_by_arch(options->arch)->name);
	char *initramfs = xasprintf("%s/%s/initramfs", kernels, name);
	bool is_built = !access(initramfs, R_OK);
	int result = 0;

	if (strchr(name, '/') || options->headers ||
	    (!is_built && options->kernel && *name &&
	     (holds(name, ".config") || kernel_is_image(name)))) {
		result = kernel_tree_pack(images, options, home);
	} else if (is_built) {
		images->kernel = xasprintf("%s/%s/image", kernels, name);
		images->initramfs = xstrdup(initramfs);
	} else {
		result = report_no_kernel(kernels, name);
	}
	free(initramfs);
	free(kernels);
	return result;
}

/* The build fetches a QEMU of its own. An installed copy has the machine's. */
static char *find_qemu(const char *home, const struct machine *machine)
{
	return holds(home, "qemu") ? xasprintf("%s/qemu/%s", home, machine->qemu) :
				     xstrdup(machine->qemu);
}

int images_find(struct images *images, struct vm_options *options)
{
	char *home = realpath("/proc/self/exe", NULL);
	int result;

	*images = (struct images){ .initramfs_fd = -1 };
	if (!home)
		return report_error("cannot find the directory of this program: %m");
	*strrchr(home, '/') = '\0';
	result = find_kernel(images, options, home);
	images->qemu = find_qemu(home, machine_by_arch(options->arch));
	images->root = xasprintf("%s/%s/root.img", home, machine_by_arch(options->arch)->name);
	if (!result && (access(images->kernel, R_OK) || access(images->root, R_OK))) {
		report_error("cannot read the guest's images in the cache: %m");
		result = hint_how_to_build(options->kernel ?: DEFAULT_KERNEL);
	}
	free(home);
	return result;
}

void images_free(struct images *images)
{
	if (images->initramfs_fd >= 0)
		close(images->initramfs_fd);
	free(images->qemu);
	free(images->kernel);
	free(images->initramfs);
	free(images->root);
}
