// SPDX-License-Identifier: MIT
#include "arch/x86.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "arch/slots.h"
#include "arch/syscalls.h"
#include "isa/x86/x64_flags.h"

#define TWO_BYTES 0x0f00
#define OPERAND_SIZE 0x66
#define REP 0xf3
#define XBEGIN_MODRM 0xf8

/* As much of an instruction as its control flow depends on. */
struct opening {
	unsigned int opcode; /* with TWO_BYTES after an escape; 0 if the bytes end first */
	const uint8_t *rest;
	size_t rest_size;
	uint8_t rex;
	uint8_t repeats; /* the last prefix f2 or f3 */
	bool short_operand, short_address;
};

static struct opening open_up(const struct arch *arch, const uint8_t *code, size_t size)
{
	const struct x64_opening prefixes =
		x64_open(code, MIN(size, UINT8_MAX), arch->word_size == 8);
	struct opening opening = { .rex = prefixes.rex,
				   .repeats = prefixes.repeats,
				   .short_operand = prefixes.prefixes & X64_OPERAND_PREFIX,
				   .short_address = prefixes.prefixes & X64_ADDRESS_PREFIX };
	size_t at = prefixes.size;

	if (at + 1 < size && code[at] == 0x0f) {
		opening.opcode = TWO_BYTES;
		at++;
	}
	if (at < size) {
		opening.opcode |= code[at];
		opening.rest = code + at + 1;
		opening.rest_size = size - at - 1;
	}
	return opening;
}

/* What the register field of the ModRM byte adds to the opcode. */
static unsigned int extension_of(const struct opening *opening)
{
	return opening->rest_size ? opening->rest[0] >> 3 & 7 : 0;
}

static enum control_kind kind_of(const struct opening *opening)
{
	static const enum control_kind by_extension[8] = { [2 ... 3] = CONTROL_CALL,
							   [4 ... 5] = CONTROL_JUMP };

	switch (opening->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case (TWO_BYTES | 0x80)...(TWO_BYTES | 0x8f):
		return CONTROL_CONDITIONAL;
	case 0x9a:
	case 0xe8:
		return CONTROL_CALL;
	case 0xe9 ... 0xeb:
		return CONTROL_JUMP;
	case 0xc2 ... 0xc3:
	case 0xca ... 0xcb:
	case 0xcf:
		return CONTROL_RETURN;
	case 0xff:
		return by_extension[extension_of(opening)];
	case 0xcd:
		/* Linux's gate, and that of Windows. */
		return opening->rest_size && (*opening->rest == 0x80 || *opening->rest == 0x2e) ?
			       CONTROL_SYSCALL :
			       CONTROL_NONE;
	case TWO_BYTES | 0x05:
	case TWO_BYTES | 0x34:
		return CONTROL_SYSCALL;
	default:
		return opening->repeats && x64_is_string_opcode(opening->opcode) ? CONTROL_REPEAT :
										   CONTROL_NONE;
	}
}

static bool is_branch(enum control_kind kind)
{
	return kind >= CONTROL_CALL && kind <= CONTROL_CONDITIONAL;
}

/* These load a code segment too. Its base is 0 in 64-bit code; otherwise a trace lacks it. */
static bool is_far(const struct opening *opening)
{
	unsigned int opcode = opening->opcode;

	return opcode == 0x9a || opcode == 0xea || opcode == 0xca || opcode == 0xcb ||
	       opcode == 0xcf || (opcode == 0xff && extension_of(opening) & 1);
}

/* Whether a near branch cuts its target to 16 bits. A distance's length outweighs the vendor. */
static bool is_narrow(const struct arch *arch, const struct opening *opening)
{
	if (!opening->short_operand || opening->rex & X64_REX_W)
		return false;
	if (arch->word_size == 4)
		return true;
	if ((opening->opcode | 1) == 0xe9 || opening->opcode & TWO_BYTES)
		return opening->rest_size == sizeof(uint16_t);
	return arch->quirks & X86_IS_AMD;
}

static uint64_t signed_distance(const uint8_t *bytes, size_t size)
{
	uint64_t distance = 0, sign = UINT64_C(1) << (8 * size - 1);

	memcpy(&distance, bytes, size);
	return (distance ^ sign) - sign;
}

static struct arch_control control_of(const struct arch *arch, uint64_t end,
				      const struct opening *opening)
{
	struct arch_control control = { .kind = kind_of(opening) };

	if (!is_branch(control.kind) || control.kind == CONTROL_RETURN || opening->opcode == 0xff ||
	    is_far(opening) || !opening->rest_size || opening->rest_size > sizeof(uint32_t))
		return control;
	control.is_direct = true;
	control.target =
		(end + signed_distance(opening->rest, opening->rest_size)) & arch->address_mask;
	if (is_narrow(arch, opening))
		control.target &= UINT16_MAX;
	return control;
}

static uint64_t count_in(const struct arch *arch, const struct opening *opening, uint64_t rcx)
{
	return rcx & UINT64_MAX >> (64 - arch->word_size * (opening->short_address ? 4 : 8));
}

bool x86_condition_holds(unsigned int condition, uint64_t flags)
{
	return x64_holds(x64_flags_from(flags), condition);
}

static bool is_taken(const struct arch *arch, const struct opening *opening,
		     const struct qbdt_state *before)
{
	const uint64_t flags = before->regs[X86_FLAGS_SLOT];
	const bool z = flags & X64_ZF;
	uint64_t count = count_in(arch, opening, before->regs[X64_CX]);

	if (opening->opcode == 0xe3)
		return !count;
	if (opening->opcode >> 2 == 0xe0 >> 2)
		return count != 1 && (opening->opcode == 0xe2 || z == (opening->opcode & 1));
	return x86_condition_holds(opening->opcode & 15, flags);
}

/* A far pointer in memory has the processor's idea of its size, and ends in a selector. */
static size_t pointer_size(const struct arch *arch, const struct opening *opening,
			   const struct qbdt_access *read)
{
	if (!is_far(opening))
		return is_narrow(arch, opening) ? sizeof(uint16_t) : arch->word_size;
	if (opening->rex & X64_REX_W && (opening->opcode != 0xff || read->size >= sizeof(uint64_t)))
		return sizeof(uint64_t);
	return opening->short_operand && !(opening->rex & X64_REX_W) ? sizeof(uint16_t) :
								       sizeof(uint32_t);
}

static bool find_pointer(const struct arch *arch, const struct opening *opening,
			 const struct qbdt_inst *inst, const struct qbdt_state *before,
			 uint64_t *pointer)
{
	if (opening->opcode == 0xff && *opening->rest >> 6 == 3) {
		*pointer = before->regs[x64_slot((opening->rex & 1) << 3 | (*opening->rest & 7))];
		*pointer &= is_narrow(arch, opening) ? UINT16_MAX : UINT64_MAX;
		return true;
	}
	for (size_t i = 0; i < inst->access_count; i++) {
		const struct qbdt_access *access = &inst->accesses[i];
		size_t size = pointer_size(arch, opening, access);

		if (access->direction == QBDT_READ && access->value &&
		    (is_far(opening) ? access->size >= size : access->size == size)) {
			*pointer = 0;
			memcpy(pointer, access->value, size);
			return true;
		}
	}
	return false;
}

/* An iteration always counts down. If it seems not to, its results are not known. */
static struct arch_flow flow_of_repeat(const struct arch *arch, const struct opening *opening,
				       const struct qbdt_inst *inst,
				       const struct qbdt_state *before, uint64_t end)
{
	const uint64_t count =
		count_in(arch, opening, slot_after(inst, X64_CX, before->regs[X64_CX]));
	const bool compares = (opening->opcode | 9) == 0xaf;
	const bool is_equal =
		slot_after(inst, X86_FLAGS_SLOT, before->regs[X86_FLAGS_SLOT]) & X64_ZF;
	struct arch_flow flow = { .next = end, .has_alternative = true, .target = inst->pc };

	if (count && !(inst->reg_mask >> X64_CX & 1))
		return flow;
	if (count && (!compares || is_equal == (opening->repeats == REP)))
		flow.next = inst->pc;
	flow.target = flow.next;
	return flow;
}

static bool is_xbegin(const struct opening *opening)
{
	return opening->opcode == 0xc7 && opening->rest_size > 1 &&
	       opening->rest_size <= 1 + sizeof(uint32_t) && *opening->rest == XBEGIN_MODRM;
}

static bool find_flow(const struct arch *arch, const struct qbdt_inst *inst,
		      const struct qbdt_state *before, struct arch_flow *flow)
{
	struct opening opening = open_up(arch, inst->code, inst->code_size);
	uint64_t end = (inst->pc + inst->code_size) & arch->address_mask;
	struct arch_control control = control_of(arch, end, &opening);

	if (!inst->code_size || (is_far(&opening) && arch->word_size == 4))
		return false;
	*flow = (struct arch_flow){ .next = end };
	if (control.kind == CONTROL_REPEAT)
		*flow = flow_of_repeat(arch, &opening, inst, before, end);
	/* The trap of a step aborts a transaction. */
	if (is_xbegin(&opening)) {
		flow->has_alternative = true;
		flow->target = end + signed_distance(opening.rest + 1, opening.rest_size - 1);
	}
	if (!is_branch(control.kind))
		return true;
	if (!control.is_direct && !find_pointer(arch, &opening, inst, before, &control.target))
		return false;
	*flow = (struct arch_flow){ .next = control.target,
				    .is_branch = true,
				    .is_direct = control.is_direct,
				    .target = control.target };
	if (control.kind == CONTROL_CONDITIONAL && !is_taken(arch, &opening, before))
		flow->next = end;
	return true;
}

static void drop_prefix(struct arch_spelling *spelling, const struct opening *opening,
			uint8_t prefix)
{
	const size_t prefixes =
		spelling->size - opening->rest_size - (opening->opcode & TWO_BYTES ? 2 : 1);
	size_t kept = 0;

	for (size_t at = 0; at < spelling->size; at++)
		if (at >= prefixes || spelling->code[at] != prefix)
			spelling->code[kept++] = spelling->code[at];
	spelling->size = kept;
}

/* Capstone reads code as Intel's recent processors do, but for the operand size of a branch. */
static void respell(const struct arch *arch, struct arch_spelling *spelling)
{
	const struct opening opening = open_up(arch, spelling->code, spelling->size);

	if ((opening.opcode == (TWO_BYTES | 0xbd) && arch->quirks & X86_LACKS_LZCNT) ||
	    (opening.opcode == (TWO_BYTES | 0xbc) && arch->quirks & X86_LACKS_TZCNT))
		drop_prefix(spelling, &opening, REP);
	if (!opening.short_operand || !is_branch(kind_of(&opening)) || is_far(&opening))
		return;
	if (!is_narrow(arch, &opening))
		drop_prefix(spelling, &opening, OPERAND_SIZE);
	else if (!opening.rex && (opening.opcode != 0xff || *opening.rest >> 6 == 3))
		spelling->capstone_mode = CS_MODE_32;
}

static enum qbdt_hint branch_hint(const void *code, size_t size)
{
	static const enum qbdt_hint by_kind[CONTROL_REPEAT + 1] = {
		[CONTROL_CALL] = QBDT_HINT_CALL,
		[CONTROL_RETURN] = QBDT_HINT_RETURN,
		[CONTROL_JUMP] = QBDT_HINT_JUMP,
	};
	struct opening opening = open_up(&arch_x86_64, code, size);

	return by_kind[kind_of(&opening)];
}

/* A stub opens with jmp [rip + distance], perhaps behind endbr64. */
static uint64_t stub_slot(uint64_t pc, const void *code, size_t size)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	size_t skipped = size > sizeof(endbr64) && !memcmp(code, endbr64, sizeof(endbr64)) ?
				 sizeof(endbr64) :
				 0;
	struct opening jump = open_up(&arch_x86_64, (const uint8_t *)code + skipped,
				      MIN(size - skipped, QBDT_MAX_CODE));
	int32_t distance;

	if (jump.opcode != 0xff || jump.rest_size <= sizeof(distance) || *jump.rest != 0x25)
		return 0;
	memcpy(&distance, jump.rest + 1, sizeof(distance));
	return pc + (jump.rest + 1 + sizeof(distance) - (const uint8_t *)code) + distance;
}

#define DEFINE_DECODERS(arch)                                                                  \
	static struct arch_control arch##_control(uint64_t pc, const void *code, size_t size)  \
	{                                                                                      \
		struct opening opening = open_up(&(arch), code, size);                         \
                                                                                               \
		return control_of(&(arch), pc + size, &opening);                               \
	}                                                                                      \
	static bool arch##_flow(const struct qbdt_inst *inst, const struct qbdt_state *before, \
				struct arch_flow *flow)                                        \
	{                                                                                      \
		return find_flow(&(arch), inst, before, flow);                                 \
	}

/* Only as much as the decoders look at. */
static const struct arch amd64 = { .word_size = 8,
				   .address_mask = UINT64_MAX,
				   .quirks = X86_IS_AMD };

DEFINE_DECODERS(amd64)
DEFINE_DECODERS(arch_x86_64)
DEFINE_DECODERS(arch_x86)

static struct arch dialects[2][X86_ALL_QUIRKS + 1];

/* Before any thread can open a trace. */
static __attribute__((constructor)) void make_dialects(void)
{
	for (unsigned int quirks = 0; quirks <= X86_ALL_QUIRKS; quirks++) {
		dialects[0][quirks] = arch_x86;
		dialects[1][quirks] = arch_x86_64;
		dialects[0][quirks].quirks = dialects[1][quirks].quirks = quirks;
		if (quirks & X86_IS_AMD) {
			dialects[1][quirks].control = amd64_control;
			dialects[1][quirks].flow = amd64_flow;
		}
	}
}

static const struct arch *with_quirks(const struct arch *arch, unsigned int quirks)
{
	return &dialects[arch->word_size == 8][quirks & X86_ALL_QUIRKS];
}

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.qbdt_id = QBDT_ARCH_X86_64,
	.elf_machine = EM_X86_64,
	.relocations = { R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64, R_X86_64_IRELATIVE,
			 R_X86_64_TPOFF64, R_X86_64_TLSDESC, R_X86_64_DTPMOD64 },
	.reg_names = { "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12",
		       "r13", "r14", "r15", "rbp", "rsp", NULL, "rflags" },
	.vector_prefix = "xmm",
	.vector_count = 16,
	.word_size = 8,
	.sp_slot = X86_SP_SLOT,
	.result_slot = 0,
	.syscall_arg_slots = { 5, 4, 3, 8, 6, 7 }, /* rdi rsi rdx r10 r8 r9 */
	.foreign_arg_slots = { 1, 2, 3, 4, 5, 14 }, /* ebx ecx edx esi edi ebp */
	.second_result_slot = 3,
	.inst_alignment = 1,
	.address_mask = UINT64_MAX,
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_64,
	.with_quirks = with_quirks,
	.respell = respell,
	.control = arch_x86_64_control,
	.debug_registers =
		"as does each aligned piece of a watch, or two for --rwatch; there are 4 in all",
	.branch_hint = branch_hint,
	.stub_slot = stub_slot,
	.flow = arch_x86_64_flow,
	.syscalls = x86_64_syscalls,
	.syscall_count = SYSCALL_NUMBERS,
};

const struct arch arch_x86 = {
	.name = "x86",
	.elf_machine = EM_386,
	.reg_names = { "eax", "ebx", "ecx", "edx", "esi", "edi", [14] = "ebp", "esp", NULL,
		       "eflags" },
	.vector_prefix = "xmm",
	.vector_count = 8,
	.word_size = 4,
	.sp_slot = X86_SP_SLOT,
	.result_slot = 0,
	.second_result_slot = 3,
	.inst_alignment = 1,
	.address_mask = UINT32_MAX,
	.capstone_arch = CS_ARCH_X86,
	.capstone_mode = CS_MODE_32,
	.with_quirks = with_quirks,
	.respell = respell,
	.control = arch_x86_control,
	.flow = arch_x86_flow,
};
