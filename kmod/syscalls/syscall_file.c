// SPDX-License-Identifier: GPL-2.0-only
#include "syscalls/syscall_file.h"

#include <linux/file.h>
#include <linux/in.h>
#include <linux/magic.h>
#include <linux/unistd.h>
#include <net/inet_connection_sock.h>

bool tiptoe_syscall_is_write(int nr)
{
	return nr == __NR_write || nr == __NR_writev || nr == __NR_pwrite64 || nr == __NR_pwritev ||
	       nr == __NR_pwritev2;
}

static bool is_read(int nr)
{
	return nr == __NR_read || nr == __NR_readv || nr == __NR_pread64 || nr == __NR_preadv ||
	       nr == __NR_preadv2;
}

static bool has_own_position(int nr, const __u64 *args)
{
	if (nr == __NR_preadv2 || nr == __NR_pwritev2)
		return args[3] != -1ULL;
	return nr != __NR_read && nr != __NR_readv && nr != __NR_write && nr != __NR_writev;
}

u64 tiptoe_file_position(const struct file *file, int nr, const __u64 *args)
{
	return has_own_position(nr, args) ? args[3] : READ_ONCE(file->f_pos);
}

bool tiptoe_file_is_memory_of(const struct file *file, const struct mm_struct *mm)
{
	return file_inode(file)->i_sb->s_magic == PROC_SUPER_MAGIC && file->private_data == mm;
}

static bool asks_to_truncate(const struct tiptoe_syscall *call)
{
	u64 flags = call->nr == __NR_recvmsg				   ? call->args[2] :
		    call->nr == __NR_recvfrom || call->nr == __NR_recvmmsg ? call->args[3] :
									     0;

	return (flags & (MSG_TRUNC | MSG_ERRQUEUE)) == MSG_TRUNC;
}

/* With MSG_TRUNC, TCP throws the data away. MPTCP and the protocols on top of TCP differ. */
static enum tiptoe_data truncated_data(const struct file *file)
{
	const struct socket *socket = file->private_data;
	const struct sock *sk = S_ISSOCK(file_inode(file)->i_mode) ? READ_ONCE(socket->sk) : NULL;

	if (!sk || sk->sk_type != SOCK_STREAM || sk->sk_family == AF_UNIX)
		return TIPTOE_DATA_COPIED;
	if ((sk->sk_family == AF_INET || sk->sk_family == AF_INET6) &&
	    sk->sk_protocol == IPPROTO_TCP && !READ_ONCE(inet_csk(sk)->icsk_ulp_ops))
		return TIPTOE_DATA_NOT_COPIED;
	return TIPTOE_DATA_UNCERTAIN;
}

void tiptoe_file_enter(struct tiptoe_syscall_file *about, const struct tiptoe_syscall *call)
{
	const int nr = call->nr;
	struct file *file;

	*about = (struct tiptoe_syscall_file){ .piece = U32_MAX };
	if (!is_read(nr) && !tiptoe_syscall_is_write(nr) && nr != __NR_vmsplice &&
	    !asks_to_truncate(call))
		return;
	file = current->files ? fget(call->args[0]) : NULL;
	if (!file)
		return;
	about->position = tiptoe_file_position(file, nr, call->args);
	if (is_read(nr)) {
		const umode_t mode = file_inode(file)->i_mode;

		about->piece = S_ISSOCK(mode) ? U32_MAX : S_ISREG(mode) ? 0 : PAGE_SIZE;
		if (S_ISREG(mode) && !has_own_position(nr, call->args))
			about->seekable = file;
		if (file->f_flags & O_DIRECT && !S_ISFIFO(mode))
			about->data = TIPTOE_DATA_IN_BLOCKS;
	} else if (tiptoe_syscall_is_write(nr)) {
		about->is_own_memory = tiptoe_file_is_memory_of(file, current->mm);
	} else if (nr != __NR_vmsplice) {
		about->data = truncated_data(file);
	} else if (file->f_mode & FMODE_WRITE) {
		about->data = TIPTOE_DATA_NOT_COPIED;
	}
	fput(file);
}

/* Another user of the file may have moved its position meanwhile. */
void tiptoe_file_exit(const struct tiptoe_syscall_file *about, struct tiptoe_syscall *call)
{
	struct file *file = about->seekable && (s64)call->result > 0 ? fget(call->args[0]) : NULL;

	call->offset = 0;
	if (!file)
		return;
	if (file == about->seekable && READ_ONCE(file->f_pos) == about->position + call->result) {
		call->record.flags |= TIPTOE_SYSCALL_HAS_OFFSET;
		call->offset = about->position;
	}
	fput(file);
}
