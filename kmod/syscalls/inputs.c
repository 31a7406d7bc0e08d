// SPDX-License-Identifier: GPL-2.0-only
#include "syscalls/inputs.h"

#include <linux/file.h>
#include <linux/magic.h>
#include <linux/socket.h>
#include <linux/uaccess.h>
#include <linux/uio.h>
#include <net/inet_sock.h>

/* Of what is not data, as a call that fails may have read none of it. */
#define MAX_STRUCTURE SZ_64K

static void read_iovec(struct tiptoe_written *written, u64 vector, u64 count, u64 size)
{
	const struct iovec __user *user_iovec = u64_to_user_ptr(vector);
	struct iovec iovec;

	if (count > UIO_MAXIOV)
		return;
	tiptoe_was_read(written, vector, count * sizeof(iovec));
	for (u64 i = 0; i < count && size && !written->interrupted &&
			!copy_from_user(&iovec, user_iovec + i, sizeof(iovec));
	     i++) {
		const u64 part = min_t(u64, iovec.iov_len, size);

		tiptoe_was_read(written, (unsigned long)iovec.iov_base, part);
		size -= part;
	}
}

/* Of a message that is being received, the kernel reads only where its parts go. */
static void read_message(struct tiptoe_written *written, u64 addr, bool is_sent, u64 size)
{
	struct user_msghdr header;

	if (copy_from_user(&header, u64_to_user_ptr(addr), sizeof(header)))
		return;
	tiptoe_was_read(written, addr, sizeof(header));
	if (is_sent && header.msg_name)
		tiptoe_was_read(written, (unsigned long)header.msg_name,
				min_t(u32, header.msg_namelen, sizeof(struct sockaddr_storage)));
	if (is_sent)
		tiptoe_was_read(written, (unsigned long)header.msg_control,
				min_t(u64, header.msg_controllen, MAX_STRUCTURE));
	read_iovec(written, (unsigned long)header.msg_iov, header.msg_iovlen, is_sent ? size : 0);
}

static void read_messages(struct tiptoe_written *written, u64 addr, bool is_sent, u64 count)
{
	struct mmsghdr __user *message = u64_to_user_ptr(addr);
	u32 size;

	for (count = min_t(u64, count, UIO_MAXIOV);
	     count-- && !written->interrupted && !get_user(size, &message->msg_len); message++)
		read_message(written, (unsigned long)message, is_sent, size);
}

void tiptoe_inputs_add(struct tiptoe_written *written, const struct tiptoe_output *input, u64 addr,
		       u64 count, u64 result)
{
	const bool is_sent = input->flags & TIPTOE_OUTPUT_DATA;

	switch (input->kind) {
	case TIPTOE_OUTPUT_FIXED:
		tiptoe_was_read(written, addr, input->size);
		break;
	case TIPTOE_OUTPUT_ARRAY:
		tiptoe_was_read(written, addr,
				min_t(u64, (u64)(u32)count * input->size, MAX_STRUCTURE));
		break;
	case TIPTOE_OUTPUT_RESULT:
		tiptoe_was_read(written, addr, min(result, count));
		break;
	case TIPTOE_OUTPUT_IOVEC:
		read_iovec(written, addr, count, is_sent ? result : 0);
		break;
	case TIPTOE_OUTPUT_MSGHDR:
		read_message(written, addr, is_sent, result);
		break;
	case TIPTOE_OUTPUT_MMSGHDR:
		read_messages(written, addr, is_sent, result);
		break;
	}
}

/* A string ends within @size, with its NUL. */
static bool add_early(struct tiptoe_stream *stream, u64 addr, u64 size, bool is_string)
{
	struct tiptoe_memory *memory;
	long length;

	if (size > SZ_32K ||
	    sizeof(*memory) + size + TIPTOE_MAX_STRING > tiptoe_stream_spare(stream))
		return false;
	memory = tiptoe_stream_add(stream, TIPTOE_RECORD_MEMORY, sizeof(*memory) + size);
	memory->record.flags = TIPTOE_MEMORY_IS_READ | TIPTOE_MEMORY_IS_EARLY;
	memory->addr = addr;
	if (is_string)
		length = strncpy_from_user((char *)memory->bytes, u64_to_user_ptr(addr), size);
	else
		length =
			copy_from_user(memory->bytes, u64_to_user_ptr(addr), size) ? -EFAULT : size;
	memory->size = min_t(u64, length + 1, size);
	tiptoe_stream_trim(stream, &memory->record,
			   length < 0 ? 0 : sizeof(*memory) + memory->size);
	return length >= 0;
}

void tiptoe_inputs_add_strings(struct tiptoe_stream *stream, u64 array)
{
	const u64 __user *pointers = u64_to_user_ptr(array);
	u64 count = 0, string = 1;
	while (string && !get_user(string, pointers + count)) {
		count++;
		if (!string || !add_early(stream, string, TIPTOE_MAX_STRING, true) ||
		    tiptoe_stream_spare(stream) < 2 * TIPTOE_MAX_STRING + count * sizeof(string))
			break;
	}
	add_early(stream, array, count * sizeof(string), false);
}

/* As strace -yy has it. The addresses may be changing, and are only copied. */
static int name_socket(const struct file *file, char *text, size_t size)
{
	const struct sock *sk = file_inode(file)->i_sb->s_magic == SOCKFS_MAGIC ?
					SOCKET_I(file_inode(file))->sk :
					NULL;
	const char *protocol;

	if (!sk || (sk->sk_family != AF_INET && sk->sk_family != AF_INET6) ||
	    (sk->sk_type != SOCK_STREAM && sk->sk_type != SOCK_DGRAM) || !sk->sk_num ||
	    (sk->sk_protocol != IPPROTO_TCP && sk->sk_protocol != IPPROTO_UDP))
		return 0;
	protocol = sk->sk_protocol == IPPROTO_TCP ? "TCP" : "UDP";
#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family == AF_INET6 && sk->sk_dport)
		return snprintf(text, size, "%sv6:[[%pI6c]:%u->[%pI6c]:%u]", protocol,
				&sk->sk_v6_rcv_saddr, sk->sk_num, &sk->sk_v6_daddr,
				ntohs(sk->sk_dport));
	if (sk->sk_family == AF_INET6)
		return snprintf(text, size, "%sv6:[[%pI6c]:%u]", protocol, &sk->sk_v6_rcv_saddr,
				sk->sk_num);
#endif
	if (sk->sk_dport)
		return snprintf(text, size, "%s:[%pI4:%u->%pI4:%u]", protocol, &sk->sk_rcv_saddr,
				sk->sk_num, &sk->sk_daddr, ntohs(sk->sk_dport));
	return snprintf(text, size, "%s:[%pI4:%u]", protocol, &sk->sk_rcv_saddr, sk->sk_num);
}

static int name_file(struct file *file, char *text, size_t size)
{
	const char *path = d_path(&file->f_path, text, size);
	int length;

	if (IS_ERR(path))
		return 0;
	length = strlen(path);
	memmove(text, path, length);
	return length;
}

void tiptoe_inputs_add_descriptor(struct tiptoe_stream *stream, unsigned int arg, u64 fd)
{
	struct tiptoe_string *name;
	struct file *file;

	if (tiptoe_stream_spare(stream) < sizeof(*name) + PATH_MAX || !current->files)
		return;
	file = fget(fd);
	if (!file)
		return;
	name = tiptoe_stream_add(stream, TIPTOE_RECORD_STRING, sizeof(*name) + PATH_MAX);
	name->record.flags = TIPTOE_STRING_NAMES_DESCRIPTOR;
	name->arg = arg;
	name->addr = fd;
	name->length = data_race(name_socket(file, name->text, PATH_MAX)) ?:
			       name_file(file, name->text, PATH_MAX);
	tiptoe_stream_trim(stream, &name->record, name->length ? sizeof(*name) + name->length : 0);
	fput(file);
}
