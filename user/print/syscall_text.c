// SPDX-License-Identifier: MIT
/* Memory that the trace does not show is left as its address. Layouts are those of 64-bit Linux. */
#include "print/syscall_text.h"

#include <arpa/inet.h>
#include <elf.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/netlink.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "print/event_names.h"
#include "print/syscall_formats.h"
#include "trace/syscall_memory.h"
#include "util/bytes.h"
#include "util/text.h"

#define KERNEL_SA_RESTORER 0x04000000
#define MAX_ELEMENTS 1024
#define CREATES_FILE (0100 | 020000000)

struct syscall_decoding {
	struct syscall_memory memory;
	const uint64_t *args;
	uint64_t result; /* 0 if it failed */
	size_t limit;
	FILE *to;
	struct bytes data;
	bool is_output; /* the argument at hand */
};

#define put(decoding, ...) fprintf((decoding)->to, __VA_ARGS__)

static bool fetch(struct syscall_decoding *decoding, uint64_t addr, size_t size, void *value)
{
	return syscall_memory_get(&decoding->memory,
				  decoding->is_output ? SYSCALL_WROTE : SYSCALL_READ, addr, size,
				  value) == size;
}

static bool fetch_either(struct syscall_decoding *decoding, uint64_t addr, size_t size, void *value)
{
	return syscall_memory_get(&decoding->memory, SYSCALL_LEFT, addr, size, value) == size;
}

static void put_pointer(struct syscall_decoding *decoding, uint64_t addr)
{
	put(decoding, addr ? "%#" PRIx64 : "NULL", addr);
}

static void put_quoted(struct syscall_decoding *decoding, const void *bytes, size_t size,
		       bool is_truncated)
{
	char *escaped = text_escape(bytes, size), *quoted = text_quote(escaped, is_truncated);

	put(decoding, "%s", quoted);
	free(quoted);
	free(escaped);
}

/* Returns the bits that have no name. Sets *@separator once it has put one. */
static uint64_t put_names(struct syscall_decoding *decoding,
			  const struct syscall_constant *constant, uint64_t value,
			  const char **separator)
{
	const uint64_t whole = value;

	for (; constant->name; constant++) {
		const uint32_t mask = constant->mask ?: constant->value;

		if (((constant->mask ? whole : value) & mask) != constant->value)
			continue;
		put(decoding, "%s%s", *separator, constant->name);
		*separator = "|";
		value &= ~(uint64_t)mask;
	}
	return value;
}

static void put_flags(struct syscall_decoding *decoding, const struct syscall_constant *constants,
		      uint64_t value)
{
	const char *separator = "";

	value = put_names(decoding, constants, value, &separator);
	if (value || !*separator)
		put(decoding, "%s%#" PRIx64, separator, value);
}

static void put_choice(struct syscall_decoding *decoding, const struct syscall_constant *constant,
		       uint32_t value)
{
	while (constant->name && constant->value != value)
		constant++;
	if (constant->name)
		put(decoding, "%s", constant->name);
	else
		put(decoding, "%#" PRIx32, value);
}

static void put_signal(struct syscall_decoding *decoding, int32_t number)
{
	if (number > 0 && sigabbrev_np(number))
		put(decoding, "%s", names_signal(number));
	else
		put(decoding, "%" PRId32, number);
}

static void put_clone_flags(struct syscall_decoding *decoding, uint64_t flags)
{
	if (flags & ~CSIGNAL || !flags)
		put_flags(decoding, syscall_clone_flags, flags & ~CSIGNAL);
	put(decoding, "%s", flags & CSIGNAL && flags & ~CSIGNAL ? "|" : "");
	if (flags & CSIGNAL)
		put_signal(decoding, (int32_t)(flags & CSIGNAL));
}

static void put_data(struct syscall_decoding *decoding, uint64_t addr, uint64_t size)
{
	const size_t wanted =
		MIN(size, decoding->limit - MIN(decoding->limit, decoding->data.size));
	char *bytes = bytes_reserve(&decoding->data, wanted);
	const size_t known = syscall_memory_get(&decoding->memory,
						decoding->is_output ? SYSCALL_WROTE : SYSCALL_READ,
						addr, wanted, bytes);

	if (wanted && !known)
		put_pointer(decoding, addr);
	else
		put_quoted(decoding, bytes, known, known < size);
	decoding->data.size += known;
	/* What follows a part that is missing must not be joined to what came before. */
	if (known < wanted)
		decoding->limit = decoding->data.size;
}

static bool put_vector(struct syscall_decoding *decoding, uint64_t addr, uint64_t count,
		       uint64_t size)
{
	uint64_t iovec[2];

	for (uint64_t i = 0; i < MIN(count, MAX_ELEMENTS); i++) {
		if (!fetch_either(decoding, addr + i * sizeof(iovec), sizeof(iovec), iovec))
			return i && put(decoding, ", ...]");
		put(decoding, "%s{iov_base=", i ? ", " : "[");
		if (size || decoding->is_output || !iovec[1])
			put_data(decoding, iovec[0], MIN(iovec[1], size));
		else
			put_pointer(decoding, iovec[0]);
		put(decoding, ", iov_len=%" PRIu64 "}", iovec[1]);
		size -= MIN(iovec[1], size);
	}
	return put(decoding, count ? "]" : "[]");
}

static bool put_address(struct syscall_decoding *decoding, uint64_t addr, uint32_t size)
{
	union {
		struct sockaddr_storage any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
		struct sockaddr_un un;
		struct sockaddr_nl nl;
	} name = {};
	const size_t known = syscall_memory_get(&decoding->memory,
						decoding->is_output ? SYSCALL_WROTE : SYSCALL_READ,
						addr, MIN(size, sizeof(name)), &name);
	const size_t family = sizeof(name.any.ss_family);
	char text[INET6_ADDRSTRLEN];

	if (known < family)
		return false;
	put(decoding, "{sa_family=");
	put_choice(decoding, syscall_families, name.any.ss_family);
	if (name.any.ss_family == AF_INET && known >= offsetof(struct sockaddr_in, sin_zero)) {
		put(decoding, ", sin_port=htons(%u), sin_addr=inet_addr(\"%s\")",
		    ntohs(name.in.sin_port),
		    inet_ntop(AF_INET, &name.in.sin_addr, text, sizeof(text)));
	} else if (name.any.ss_family == AF_INET6 && known >= sizeof(name.in6)) {
		put(decoding,
		    ", sin6_port=htons(%u), sin6_flowinfo=htonl(%u), inet_pton(AF_INET6, \"%s\", &sin6_addr), sin6_scope_id=%u",
		    ntohs(name.in6.sin6_port), ntohl(name.in6.sin6_flowinfo),
		    inet_ntop(AF_INET6, &name.in6.sin6_addr, text, sizeof(text)),
		    name.in6.sin6_scope_id);
	} else if (name.any.ss_family == AF_NETLINK && known >= sizeof(name.nl)) {
		put(decoding, ", nl_pid=%u, nl_groups=%08x", name.nl.nl_pid, name.nl.nl_groups);
	} else if (name.any.ss_family == AF_UNIX && known > family) {
		const char *path = (const char *)&name + family;

		put(decoding, ", sun_path=%s", *path ? "" : "@");
		put_quoted(decoding, path + !*path,
			   *path ? strnlen(path, known - family) : known - family - 1, false);
	} else if (known > family) {
		put(decoding, ", sa_data=");
		put_quoted(decoding, (const char *)&name + family, known - family, known < size);
	}
	return put(decoding, "}");
}

static void put_control(struct syscall_decoding *decoding, uint64_t addr, uint64_t size)
{
	struct cmsghdr part;
	size_t count = 0;
	int32_t fd;

	for (uint64_t at = 0; count < MAX_ELEMENTS && at + sizeof(part) <= size &&
			      fetch(decoding, addr + at, sizeof(part), &part) &&
			      part.cmsg_len >= sizeof(part) && part.cmsg_len <= size - at;
	     at += CMSG_ALIGN(part.cmsg_len)) {
		const uint64_t data = addr + at + sizeof(part),
			       length = part.cmsg_len - sizeof(part);

		put(decoding, "%s{cmsg_len=%zu, ", count++ ? ", " : ", msg_control=[",
		    part.cmsg_len);
		if (part.cmsg_level != SOL_SOCKET || part.cmsg_type != SCM_RIGHTS) {
			put(decoding, "cmsg_level=%d, cmsg_type=%d, cmsg_data=", part.cmsg_level,
			    part.cmsg_type);
			put_data(decoding, data, length);
			put(decoding, "}");
			continue;
		}
		put(decoding, "cmsg_level=SOL_SOCKET, cmsg_type=SCM_RIGHTS, cmsg_data=[");
		for (uint64_t i = 0; i < length && fetch(decoding, data + i, sizeof(fd), &fd);
		     i += sizeof(fd))
			put(decoding, i ? ", %d" : "%d", fd);
		put(decoding, "]}");
	}
	if (count)
		put(decoding, "]");
}

static bool put_message(struct syscall_decoding *decoding, uint64_t addr, uint64_t size)
{
	struct {
		uint64_t name;
		uint32_t name_size, padding;
		uint64_t vector, count, control, control_size;
		uint32_t flags;
	} header;

	if (!fetch_either(decoding, addr, offsetof(typeof(header), flags) + sizeof(uint32_t),
			  &header))
		return false;
	put(decoding, "{msg_name=");
	if (!put_address(decoding, header.name, header.name_size))
		put_pointer(decoding, header.name);
	put(decoding, ", msg_namelen=%" PRIu32 ", msg_iov=", header.name_size);
	if (!put_vector(decoding, header.vector, header.count, size))
		put_pointer(decoding, header.vector);
	put(decoding, ", msg_iovlen=%" PRIu64, header.count);
	put_control(decoding, header.control, header.control_size);
	put(decoding, ", msg_controllen=%" PRIu64 ", msg_flags=", header.control_size);
	put_flags(decoding, syscall_message_flags, header.flags);
	return put(decoding, "}");
}

static bool put_messages(struct syscall_decoding *decoding, uint64_t addr)
{
	uint32_t size;
	uint64_t i = 0;

	for (; i < MIN(decoding->result, MAX_ELEMENTS) &&
	       syscall_memory_get(&decoding->memory, SYSCALL_WROTE,
				  addr + offsetof(struct mmsghdr, msg_len), sizeof(size),
				  &size) == sizeof(size);
	     i++, addr += sizeof(struct mmsghdr)) {
		put(decoding, "%s{msg_hdr=", i ? ", " : "[");
		if (!put_message(decoding, addr, size))
			put_pointer(decoding, addr);
		put(decoding, ", msg_len=%" PRIu32 "}", size);
	}
	return i && put(decoding, i < decoding->result ? ", ...]" : "]");
}

static bool put_strings(struct syscall_decoding *decoding, uint64_t array)
{
	char text[PATH_MAX];
	uint64_t addr;

	for (size_t i = 0;; i++) {
		size_t known;

		if (!fetch(decoding, array + i * sizeof(addr), sizeof(addr), &addr))
			return i && put(decoding, ", ...]");
		if (!addr)
			return put(decoding, i ? "]" : "[]");
		put(decoding, i ? ", " : "[");
		known = syscall_memory_get(&decoding->memory, SYSCALL_READ, addr, sizeof(text),
					   text);
		if (known)
			put_quoted(decoding, text, strnlen(text, known), !memchr(text, 0, known));
		else
			put_pointer(decoding, addr);
	}
}

/* As strace has it: by what is left out, if that is shorter. */
static void put_signals(struct syscall_decoding *decoding, uint64_t set)
{
	const bool is_inverted = __builtin_popcountll(set) >= 2 * 64 / 3;
	const char *separator = "";

	put(decoding, is_inverted ? "~[" : "[");
	for (set = is_inverted ? ~set : set; set; set &= set - 1, separator = " ") {
		const int number = __builtin_ctzll(set) + 1;

		if (number < __SIGRTMIN)
			put(decoding, "%s%s", separator,
			    number == SIGIO ? "IO" : sigabbrev_np(number));
		else
			put(decoding, number == __SIGRTMIN ? "%sRTMIN" : "%sRT_%d", separator,
			    number - __SIGRTMIN);
	}
	put(decoding, "]");
}

static void put_action(struct syscall_decoding *decoding, const uint64_t *words)
{
	put(decoding, "{sa_handler=");
	put(decoding, words[0] > 1 ? "%#" PRIx64 : words[0] ? "SIG_IGN" : "SIG_DFL", words[0]);
	put(decoding, ", sa_mask=");
	put_signals(decoding, words[3]);
	put(decoding, ", sa_flags=");
	put_flags(decoding, syscall_action_flags, (uint32_t)words[1]);
	if (words[1] & KERNEL_SA_RESTORER)
		put(decoding, ", sa_restorer=%#" PRIx64, words[2]);
}

static void put_limit(struct syscall_decoding *decoding, const char *name, uint64_t limit)
{
	put(decoding, "%s=", name);
	if (limit == UINT64_MAX)
		put(decoding, "RLIM64_INFINITY");
	else if (limit > 1024 && !(limit % 1024))
		put(decoding, "%" PRIu64 "*1024", limit / 1024);
	else
		put(decoding, "%" PRIu64, limit);
}

static void put_stat(struct syscall_decoding *decoding, const uint64_t *words)
{
	const uint64_t *rest =
		words + (decoding->memory.cursor->arch->elf_machine == EM_AARCH64 ? 2 : 3);
	const uint32_t mode = rest[0];
	const char *separator = "";

	put(decoding, "{st_mode=");
	put_names(decoding, syscall_file_types, mode, &separator);
	put(decoding, "%s%#03o, ", separator, mode & 0777);
	if (S_ISCHR(mode) || S_ISBLK(mode))
		put(decoding, "st_rdev=makedev(%u, %u), ...", major(rest[2]), minor(rest[2]));
	else
		put(decoding, "st_size=%" PRIu64 ", ...", words[6]);
}

static bool put_polls(struct syscall_decoding *decoding, uint64_t addr, uint32_t count)
{
	struct pollfd poll;
	uint32_t i = 0;

	for (; i < MIN(count, MAX_ELEMENTS) &&
	       fetch_either(decoding, addr + i * sizeof(poll), sizeof(poll), &poll);
	     i++) {
		put(decoding, "%s{fd=%d, events=", i ? ", " : "[", poll.fd);
		put_flags(decoding, syscall_poll_events, (uint16_t)poll.events);
		if (decoding->result && poll.revents) {
			put(decoding, ", revents=");
			put_flags(decoding, syscall_poll_events, (uint16_t)poll.revents);
		}
		put(decoding, "}");
	}
	return i && put(decoding, i < count ? ", ...]" : "]");
}

static bool put_cpus(struct syscall_decoding *decoding, uint64_t addr)
{
	const char *separator = "[";
	cpu_set_t cpus = {};

	if (!decoding->result || !fetch(decoding, addr, MIN(decoding->result, sizeof(cpus)), &cpus))
		return false;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && put(decoding, "%s%d", separator, cpu))
			separator = " ";
	return *separator == ' ' && put(decoding, "]");
}

static void put_status(struct syscall_decoding *decoding, int status)
{
	if (WIFEXITED(status)) {
		put(decoding, "[{WIFEXITED(s) && WEXITSTATUS(s) == %d}]", WEXITSTATUS(status));
	} else if (WIFSIGNALED(status) || WIFSTOPPED(status)) {
		put(decoding, WIFSIGNALED(status) ? "[{WIFSIGNALED(s) && WTERMSIG(s) == " :
						    "[{WIFSTOPPED(s) && WSTOPSIG(s) == ");
		put_signal(decoding, WIFSIGNALED(status) ? WTERMSIG(status) : WSTOPSIG(status));
		put(decoding, "}]");
	} else {
		put(decoding, "[%#x]", status);
	}
}

static bool put_structure(struct syscall_decoding *decoding, enum argument_kind kind, uint64_t addr)
{
	static const uint8_t sizes[] = {
		[AS_STAT] = 56,	      [AS_TIME] = 16,	  [AS_SIGNALS] = 8, [AS_ACTION] = 32,
		[AS_LIMIT] = 16,      [AS_INT] = 4,	  [AS_PAIR] = 8,    [AS_STATUS] = 4,
		[AS_CLONE_ARGS] = 64, [AS_OPEN_HOW] = 16,
	};
	uint64_t words[8] = {};

	if (!fetch(decoding, addr, sizes[kind], words))
		return false;
	switch (kind) {
	case AS_STAT:
		put_stat(decoding, words);
		break;
	case AS_TIME:
		put(decoding, "{tv_sec=%" PRId64 ", tv_nsec=%" PRIu64, (int64_t)words[0], words[1]);
		break;
	case AS_ACTION:
		put_action(decoding, words);
		break;
	case AS_LIMIT:
		put_limit(decoding, "{rlim_cur", words[0]);
		put_limit(decoding, ", rlim_max", words[1]);
		break;
	case AS_CLONE_ARGS:
		put(decoding, "{flags=");
		put_flags(decoding, syscall_clone_flags, words[0]);
		put(decoding, ", exit_signal=");
		put_signal(decoding, (int32_t)words[4]);
		put(decoding, ", stack=%#" PRIx64 ", stack_size=%#" PRIx64, words[5], words[6]);
		break;
	case AS_OPEN_HOW:
		put(decoding, "{flags=");
		put_flags(decoding, syscall_open_flags(decoding->memory.cursor->arch), words[0]);
		put(decoding, ", mode=%#" PRIo64 ", ...", words[1]);
		break;
	case AS_SIGNALS:
		put_signals(decoding, words[0]);
		return true;
	case AS_STATUS:
		put_status(decoding, (int)words[0]);
		return true;
	default:
		return put(decoding, kind == AS_PAIR ? "[%d, %d]" : "[%d]", (int)words[0],
			   (int)(words[0] >> 32));
	}
	return put(decoding, "}");
}

/* Returns false if it has put nothing. */
static bool put_memory(struct syscall_decoding *decoding, enum argument_kind kind, size_t index)
{
	const uint64_t addr = decoding->args[index];
	const uint64_t count = index + 1 < QBDT_SVC_ARGS ? decoding->args[index + 1] : 0;
	const struct optional *result = &decoding->memory.call->line.result;
	uint32_t size = UINT32_MAX;

	switch (kind) {
	case AS_DATA:
		if (decoding->is_output && (!result->has || (int64_t)result->value < 0))
			return false;
		put_data(decoding, addr,
			 decoding->is_output ? MIN(decoding->result, count) : count);
		return true;
	case AS_VECTOR:
		return put_vector(decoding, addr, count, decoding->result);
	case AS_MESSAGE:
		return put_message(decoding, addr, decoding->result);
	case AS_MESSAGES:
		return put_messages(decoding, addr);
	case AS_ADDRESS:
		return decoding->is_output ? fetch(decoding, count, sizeof(size), &size) &&
						     put_address(decoding, addr, size) :
					     put_address(decoding, addr, count);
	case AS_STRINGS:
		return put_strings(decoding, addr);
	case AS_CPUS:
		return put_cpus(decoding, addr);
	case AS_POLLS:
		return put_polls(decoding, addr, count);
	default:
		return put_structure(decoding, kind, addr);
	}
}

static const struct meta_string *string_for(const struct meta_strings *strings, size_t index)
{
	for (size_t i = 0; i < strings->count; i++)
		if (strings->list[i].arg == index)
			return &strings->list[i];
	return NULL;
}

static void put_by_letter(struct syscall_decoding *decoding, char letter, size_t index)
{
	const struct meta_event *line = &decoding->memory.call->line;
	const struct meta_string *string = string_for(&line->strings, index);
	const struct meta_string *path = string_for(&line->paths, index);
	const uint64_t value = decoding->args[index];

	if (string) {
		char *quoted = text_quote(string->text, string->is_truncated);

		put(decoding, "%s", quoted);
		free(quoted);
	} else if (letter == SYSCALL_DIRFD && (int32_t)value == AT_FDCWD) {
		put(decoding, "AT_FDCWD");
	} else if (letter == SYSCALL_SIGNAL) {
		put_signal(decoding, (int32_t)value);
	} else if (letter == SYSCALL_INT || letter == SYSCALL_DIRFD || letter == SYSCALL_FD) {
		put(decoding, path ? "%" PRId32 "<%s>" : "%" PRId32, (int32_t)value,
		    path ? path->text : "");
	} else if (letter == SYSCALL_LONG) {
		put(decoding, "%" PRId64, (int64_t)value);
	} else if (letter == SYSCALL_SIZE) {
		put(decoding, "%" PRIu64, value);
	} else if (letter == SYSCALL_MODE) {
		put(decoding, "%#" PRIo32, (uint32_t)value);
	} else if (letter == SYSCALL_HEX || letter == SYSCALL_PROT) {
		put(decoding, "%#" PRIx64, value);
	} else {
		put_pointer(decoding, value);
	}
}

/* Returns whether more arguments count. */
static bool put_argument(struct syscall_decoding *decoding, const struct argument_format *format,
			 char letter, size_t index)
{
	const uint64_t value = decoding->args[index];

	decoding->is_output = format->is_output;
	switch (format->kind) {
	case AS_ITS_LETTER:
		put_by_letter(decoding, letter, index);
		break;
	case AS_FLAGS:
		put_flags(decoding, format->constants, (uint32_t)value);
		break;
	case AS_OPEN_FLAGS:
		put_flags(decoding, syscall_open_flags(decoding->memory.cursor->arch),
			  (uint32_t)value);
		return value & CREATES_FILE;
	case AS_CHOICE:
	case AS_COMMAND:
		put_choice(decoding, format->constants, value);
		return format->kind == AS_CHOICE;
	case AS_CLONE_FLAGS:
		put_clone_flags(decoding, value);
		break;
	default:
		if (!value || !put_memory(decoding, format->kind, index))
			put_pointer(decoding, value);
	}
	return true;
}

json_t *syscall_decode(const struct cursor *cursor, const struct cursor_syscall *call,
		       const struct qbdt_inst *inst, struct optional result, size_t limit)
{
	const struct arch_syscall *known = trace_known_syscall(cursor->trace, call->svc.number);
	struct syscall_decoding decoding = { { cursor, call, .inst = inst },
					     call->svc.args,
					     (int64_t)result.value > 0 ? result.value : 0,
					     .limit = limit };
	const char *letters = known ? known->args : "xxxxxx";
	struct argument_format formats[QBDT_SVC_ARGS];
	json_t *list = json_array(), *object = json_pack("{so}", "decoded", list);
	size_t size, start = 0;
	bool goes_on = true;
	char *text;

	syscall_formats(known ? known->name : "?", call->svc.args, formats);
	decoding.to = open_memstream(&text, &size);
	for (size_t i = 0; decoding.to && goes_on && letters[i]; i++, start = size) {
		goes_on = put_argument(&decoding, &formats[i], letters[i], i);
		if (fflush(decoding.to))
			out_of_memory();
		json_array_append_new(list, json_stringn(text + start, size - start));
	}
	if (!decoding.to || fclose(decoding.to))
		out_of_memory();
	if (decoding.data.size)
		json_put(object, "data", json_hex_bytes(decoding.data.data, decoding.data.size));
	free(text);
	free(decoding.data.data);
	syscall_memory_free(&decoding.memory);
	return object;
}
