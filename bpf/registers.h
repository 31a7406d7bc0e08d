/* SPDX-License-Identifier: GPL-2.0-only */
/* Where each architecture's struct pt_regs keeps a system call. */
#ifndef TIPTOE_BPF_REGISTERS_H
#define TIPTOE_BPF_REGISTERS_H

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "uapi/control.h"

#if defined(__TARGET_ARCH_arm64)

#define CHILD_RETURNS_FROM_CALL false /* whether sys_exit fires in a new task */
#define FOREIGN_EXIT __NR_exit
#define FOREIGN_EXIT_GROUP __NR_exit_group

#define SVC_SIZE 4
#define PSTATE_32_BIT 0x10

struct saved_registers {
	__u64 x[31];
	__u64 sp, pc, pstate;
	__u64 original_x0;
};

static bool is_32_bit(const struct saved_registers *registers)
{
	return registers->pstate & PSTATE_32_BIT;
}

static __u64 saved_number(const struct saved_registers *registers)
{
	return (__u32)registers->x[8];
}

static void read_call(struct tiptoe_syscall *call, const struct saved_registers *registers,
		      __u64 nr)
{
	__builtin_memcpy(call->args, registers->x, sizeof(call->args));
	call->args[0] = registers->original_x0;
	call->pc = registers->pc - SVC_SIZE;
	call->nr = (__s32)nr;
}

#elif defined(__TARGET_ARCH_x86)

#define CHILD_RETURNS_FROM_CALL true
#define FOREIGN_EXIT (TIPTOE_SYSCALL_FOREIGN | 1)
#define FOREIGN_EXIT_GROUP (TIPTOE_SYSCALL_FOREIGN | 252)

#define USER32_CS 0x23
#define INT_0X80 0x80cd

struct saved_registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 original_ax, ip, cs;
};

static bool is_32_bit(const struct saved_registers *registers)
{
	return (__u16)registers->cs == USER32_CS;
}

static __u64 saved_number(const struct saved_registers *registers)
{
	return (__u32)registers->original_ax;
}

/* The kernel's own mark is in a structure that would need BTF. Only syscall copies rip to rcx. */
static bool is_foreign(const struct saved_registers *registers)
{
	__u16 code;

	if (is_32_bit(registers))
		return true;
	if (bpf_probe_read_user(&code, sizeof(code), (void *)(registers->ip - sizeof(code))))
		return registers->cx != registers->ip;
	return code == INT_0X80;
}

static void read_call(struct tiptoe_syscall *call, const struct saved_registers *registers,
		      __u64 nr)
{
	const struct saved_registers *r = registers;
	const bool foreign = is_foreign(r);

	call->args[0] = foreign ? (__u32)r->bx : r->di;
	call->args[1] = foreign ? (__u32)r->cx : r->si;
	call->args[2] = foreign ? (__u32)r->dx : r->dx;
	call->args[3] = foreign ? (__u32)r->si : r->r10;
	call->args[4] = foreign ? (__u32)r->di : r->r8;
	call->args[5] = foreign ? (__u32)r->bp : r->r9;
	call->pc = r->ip - sizeof(__u16);
	call->nr = (__s32)(foreign ? nr | TIPTOE_SYSCALL_FOREIGN : nr);
}

#endif

#endif
