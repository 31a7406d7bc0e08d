// SPDX-License-Identifier: MIT
/* What the daemon takes from its parser, and what the parser may still do. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "record/images/confine.h"
#include "symbols/image_transfer.h"
#include "util/clock.h"

static char names[2 * MAX_NAME] = "first\0second";
static struct image_symbol symbol;
static struct slot slot;
static struct segment segments[MAX_SEGMENTS + 1];

static struct image sound(void)
{
	symbol = (struct image_symbol){ .addr = 0x100, .size = 8, .name = sizeof("first") };
	slot = (struct slot){ .addr = 0x200 };
	return (struct image){ .segments = segments,
			       .segment_count = 1,
			       .soname = "liba.so",
			       .symbols = &symbol,
			       .symbol_count = 1,
			       .slots = &slot,
			       .slot_count = 1,
			       .names = names,
			       .names_size = sizeof("first\0second") };
}

static int pass(const struct image *sent, struct image *received)
{
	int pair[2], error;

	assert_false(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	assert_true(image_send(pair[0], sent));
	close(pair[0]);
	error = image_receive(pair[1], received, &(uint64_t){ NS_PER_SECOND });
	close(pair[1]);
	return error;
}

static void a_sound_image_arrives(void **state)
{
	struct image sent = sound(), received = {};

	(void)state;
	assert_int_equal(pass(&sent, &received), 0);
	assert_string_equal(received.names + image_symbol_at(&received, 0x104)->name, "second");
	assert_string_equal(received.soname, "liba.so");
	image_destroy(&received);
}

#define REFUSED(spoiling)                                          \
	do {                                                       \
		struct image sent = sound(), received = {};        \
                                                                   \
		(spoiling);                                        \
		assert_int_equal(pass(&sent, &received), EBADMSG); \
		assert_null(received.segments);                    \
	} while (0)

static void what_would_be_read_out_of_bounds_is_refused(void **state)
{
	(void)state;
	REFUSED(symbol.name = sent.names_size);
	REFUSED(slot.name = sent.names_size);
	REFUSED(sent.names_size--);
	REFUSED(sent.build_id_size = MAX_BUILD_ID + 1);
	REFUSED(sent.segment_count = MAX_SEGMENTS + 1);
	memset(names + 20, 'a', sizeof(names) - 21);
	REFUSED(sent.names_size = sizeof(names));
}

static void silence_and_an_early_end_are_told_apart(void **state)
{
	struct image received = {};
	int pair[2];

	(void)state;
	assert_false(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	assert_int_equal(image_receive(pair[1], &received, &(uint64_t){ 1 }), ETIMEDOUT);
	assert_int_equal(write(pair[0], "half", 4), 4);
	close(pair[0]);
	assert_int_equal(image_receive(pair[1], &received, &(uint64_t){ 1 }), EPIPE);
	close(pair[1]);
}

/* Bare system calls, as the sanitizers would need others. */
static void a_confined_process_opens_signals_and_starts_nothing(void **state)
{
	const pid_t parent = getpid(), pid = fork();
	int status;

	(void)state;
	if (!pid)
		syscall(SYS_exit_group,
			!confine_rights() ||
				syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY) != -1 ||
				syscall(SYS_kill, parent, 0) != -1 ||
				syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0) != -1 ||
				syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != -1);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sound_image_arrives),
		cmocka_unit_test(what_would_be_read_out_of_bounds_is_refused),
		cmocka_unit_test(silence_and_an_early_end_are_told_apart),
		cmocka_unit_test(a_confined_process_opens_signals_and_starts_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
