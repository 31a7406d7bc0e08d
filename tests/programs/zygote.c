// SPDX-License-Identifier: MIT
/*
 * Usage: zygote APK OFFSET ENTRY UID...
 * Starts an app for each UID as Android does, and prints its pid. The app maps the library at
 * OFFSET in the APK, and calls the address ENTRY in it with a JNIEnv whose functions have no names.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "zygote.h"

#define STUB_SIZE 4

extern const char stubs[] __attribute__((visibility("hidden")));
__asm__(".pushsection .text; .balign 4; stubs: .rept 233; ret; .balign 4; .endr; .popsection");

static void enter_cgroup(uid_t uid)
{
	char path[128];
	int length = sprintf(path, "/sys/fs/cgroup/uid_%u", uid), fd;

	mkdir(path, 0755);
	length += sprintf(path + length, "/pid_%d", getpid());
	CHECK(!mkdir(path, 0755));
	sprintf(path + length, "/cgroup.procs");
	CHECK((fd = open(path, O_WRONLY)) >= 0 && write(fd, "0", 1) == 1 && !close(fd));
}

static void be_app(char **argv, uid_t uid, log_function *log)
{
	jni_function *table[JNI_SLOTS] = {}, **env = table;
	off_t offset = strtol(argv[2], NULL, 0);
	int apk = open(argv[1], O_RDONLY);
	char *library;

	for (int slot = JNI_FIRST_SLOT; slot < JNI_SLOTS; slot++)
		table[slot] = (jni_function *)(stubs + slot * STUB_SIZE);
	enter_cgroup(uid);
	CHECK(!setresgid(uid, uid, uid) && !setresuid(uid, uid, uid));
	library = mmap(NULL, lseek(apk, 0, SEEK_END) - offset, PROT_READ | PROT_EXEC, MAP_PRIVATE,
		       apk, offset);
	CHECK(library != MAP_FAILED);
	((void (*)(void *, log_function *))(library + strtol(argv[3], NULL, 0)))(&env, log);
	exit(0);
}

int main(int argc, char **argv)
{
	void *liblog = dlopen("/usr/local/bin/liblog", RTLD_NOW);

	CHECK(liblog);
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 4, status; i < argc; i++) {
		pid_t app = fork();

		if (!app)
			be_app(argv, strtoul(argv[i], NULL, 0),
			       (log_function *)dlsym(liblog, "__android_log_write"));
		CHECK(waitpid(app, &status, 0) == app && !status);
		printf("%d\n", app);
	}
	return 0;
}
