/* SPDX-License-Identifier: MIT */
/* The routes of data_routes.c that are in assembly. */
#ifndef ROUTES_H
#define ROUTES_H

/* rsi points to the input, and rdi to the slot. The stack is free below the red zone. */
#define ROUTE(name, code)                                                                       \
	do {                                                                                    \
		void *from = in, *to = slot;                                                    \
                                                                                                \
		asm volatile(".intel_syntax noprefix; sub rsp, 128;" code                       \
			     "; add rsp, 128; .att_syntax"                                      \
			     : "+S"(from), "+D"(to)                                             \
			     :                                                                  \
			     : "rax", "rbx", "rcx", "rdx", "r8", "r11", "xmm0", "xmm1", "xmm2", \
			       "xmm3", "cc", "memory");                                         \
		deliver(name);                                                                  \
	} while (0)

#define LOAD_PAIR "mov rax, [rsi]; mov rdx, [rsi + 8];"

static void atomics(void)
{
	ROUTE("cas", LOAD_PAIR "mov [rdi], rax; mov rax, [rdi]; lock cmpxchg [rdi], rdx;"
			       "mov [rdi + 8], rax");
	ROUTE("cas_fails", LOAD_PAIR "mov [rdi], rax; mov rax, [rsi + 16]; lock cmpxchg [rdi], rdx;"
				     "mov [rdi + 8], rax");
	ROUTE("swap", LOAD_PAIR "mov [rdi], rax; xchg [rdi], rdx; mov [rdi + 8], rdx");
	ROUTE("add", "mov eax, [rsi]; mov edx, [rsi + 4]; mov [rdi], eax; lock xadd [rdi], edx");
	ROUTE("cas_pair", "xor eax, eax; xor edx, edx; mov rbx, [rsi + 30]; mov rcx, [rsi + 50];"
			  "lock cmpxchg16b [rdi]");
}

static void wide_vectors(void)
{
	static __attribute__((aligned(64), used)) char save_area[1024] asm("save_area");

	ROUTE("ymm", "vmovdqu ymm0, [rsi + 1]; vmovdqa ymm1, ymm0; vmovdqu [rdi], ymm1");
	ROUTE("ymm_halves", "vmovdqu ymm0, [rsi + 1]; vextracti128 xmm1, ymm0, 1;"
			    "vinserti128 ymm1, ymm1, [rsi + 90], 1; vmovdqu [rdi], ymm1");
	ROUTE("ymm_permuted",
	      "vpermq ymm0, [rsi + 1], 0x1b; vperm2i128 ymm1, ymm0, [rsi + 70], 0x13;"
	      "vpblendd ymm1, ymm1, ymm0, 0x81; vmovdqu [rdi], ymm1");
	ROUTE("ymm_kept", "vmovdqu ymm0, [rsi + 1]; movups xmm0, [rsi + 90]; vmovdqu [rdi], ymm0");
	ROUTE("ymm_cleared", "vmovdqu ymm0, [rsi + 1]; vzeroupper; vmovdqu [rdi], ymm0");
	ROUTE("ymm_masked", "vmovdqu ymm0, [rsi + 1]; vpmovsxbd ymm1, [rsi + 123];"
			    "vpsrad ymm1, ymm1, 31; vpmaskmovd [rdi], ymm1, ymm0");
	ROUTE("ymm_gathered", "vpmovzxbd ymm1, [rsi + 10]; vpcmpeqd ymm2, ymm2, ymm2;"
			      "vpgatherdd ymm0, [rsi + ymm1 * 8], ymm2; vmovdqu [rdi], ymm0");
	ROUTE("xsave", "vmovdqu ymm3, [rsi + 1]; mov eax, 7; xor edx, edx; xsave [rip + save_area];"
		       "vzeroall; xrstor [rip + save_area]; vmovdqu [rdi], ymm3; vzeroupper");
}

static void instructions(void)
{
	ROUTE("cmp", LOAD_PAIR "cmp rax, rdx; test rax, rdx; mov [rdi], rax; mov [rdi + 8], rdx");
	ROUTE("signed", "mov eax, 32; movsxd rax, dword ptr [rsi + rax * 4]; mov [rdi], rax");
	ROUTE("unchanged", "mov rax, [rsi]; mov [rdi], rax; mov rax, [rsi + 251]; mov [rdi], rax");
	ROUTE("constant", "mov rax, [rsi]; mov [rdi], rax; mov word ptr [rdi + 2], 0x4141");
	ROUTE("reversed", LOAD_PAIR "bswap rax; shrd rdx, rax, 24; mov [rdi], rdx");
	ROUTE("xor", "mov eax, [rsi]; mov edx, [rsi + 4]; xor eax, edx; xor edx, edx;"
		     "mov [rdi], eax; mov [rdi + 4], edx");
	ROUTE("and", "mov rax, [rsi + 8]; mov edx, 0xff00; and rax, rdx; mov [rdi], rax");
	ROUTE("shift", "mov eax, [rsi]; shr eax, 12; mov [rdi], eax");
	ROUTE("select", "mov eax, [rsi]; test rdi, rdi; cmovne eax, [rsi + 4]; mov [rdi], eax");
	ROUTE("set", "cmp byte ptr [rsi + 9], 9; sete [rdi]");
	ROUTE("count", "movzx eax, byte ptr [rsi + 9]; lzcnt eax, eax; mov [rdi], al");
	ROUTE("high_byte", "mov eax, [rsi + 1]; mov ah, [rsi + 40]; mov [rdi], eax");
	ROUTE("stack", "push qword ptr [rsi + 1]; push qword ptr [rsi + 21]; pop qword ptr [rdi];"
		       "pop rax; mov [rdi + 8], rax");
	ROUTE("segment", "mov rdx, fs:[0]; mov rcx, rsi; sub rcx, rdx; mov rax, fs:[rcx + 5];"
			 "mov [rdi], rax");
	ROUTE("rep", "add rsi, 3; mov ecx, 32; rep movsb");
	ROUTE("rep_backwards", "add rsi, 70; add rdi, 24; mov ecx, 4; std; rep movsq; cld");
	ROUTE("shuffle", "movups xmm0, [rsi + 32]; mov eax, 0x03030303; movd xmm1, eax;"
			 "pshufb xmm0, xmm1; movd [rdi], xmm0");
	ROUTE("lookup", "movzx eax, byte ptr [rsi + 7]; mov al, [rsi + rax + 100]; mov [rdi], al");
	atomics();
	if (__builtin_cpu_supports("avx2"))
		wide_vectors();
}

static void spoil_registers(int number)
{
	asm volatile("mov %0, %%r8d; movd %0, %%xmm3" : : "r"(number) : "r8", "xmm3");
}

/* getpid, and kill with SIGUSR1 */
#define ACROSS_A_SIGNAL                                                                    \
	"mov r8, [rsi + 40]; movups xmm3, [rsi + 60]; mov rbx, rdi; mov eax, 39; syscall;" \
	"mov edi, eax; mov esi, 10; mov eax, 62; syscall; mov [rbx], r8; movups [rbx + 16], xmm3"

#endif
