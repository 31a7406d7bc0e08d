// SPDX-License-Identifier: MIT
/* Tells the module what an instruction touches on this machine's CPU, in x86_operands.h's terms. */
#include <Zydis/Decoder.h>
#include <Zydis/Register.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "arch/x86.h"
#include "record/sources/source.h"
#include "uapi/x86_operands.h"

#define FXSAVE_USED 416
#define XSAVE_HEADER 512
#define SENT_BITS 16

struct x86_decoded {
	ZydisDecoderContext context;
	ZydisDecodedInstruction instruction;
};

struct describing {
	const ZydisDecodedInstruction *instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	struct tiptoe_x86_descriptor *descriptor;
};

static const ZydisDecoder *decoder(void)
{
	static ZydisDecoder decoder;
	static bool is_ready;

	if (!is_ready) {
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
		/* AMD honours an operand-size prefix on a branch, which changes its length. */
		ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_AMD_BRANCHES,
				       __builtin_cpu_is("amd") != 0);
		/* Linux has dropped MPX, and without it these are no-ops. */
		ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, false);
		is_ready = true;
	}
	return &decoder;
}

/* The quick half, which gives the length. */
static bool x86_decode(struct x86_decoded *decoded, const void *code, size_t size)
{
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(decoder(), &decoded->context, code, size,
							  &decoded->instruction));
}

static bool is_vector(ZydisRegister reg)
{
	return reg >= ZYDIS_REGISTER_XMM0 && reg <= ZYDIS_REGISTER_ZMM31;
}

/* TIPTOE_X86_NONE for a register that has no slot. */
static uint8_t slot_of(ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_RIP || reg == ZYDIS_REGISTER_EIP)
		return TIPTOE_X86_IP;
	if (reg < ZYDIS_REGISTER_AL || reg > ZYDIS_REGISTER_R15)
		return TIPTOE_X86_NONE;
	reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	return x64_slot(reg - ZYDIS_REGISTER_RAX);
}

static bool is_stack(const ZydisDecodedOperand *memory)
{
	return memory->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	       memory->mem.base == ZYDIS_REGISTER_RSP;
}

static struct tiptoe_x86_operand locate(const struct describing *describing,
					const ZydisDecodedOperand *memory, bool write)
{
	const ZydisDecodedOperandMem *mem = &memory->mem;
	bool is_short = describing->instruction->address_width == 32 && !is_stack(memory) &&
			mem->base != ZYDIS_REGISTER_RBP;
	struct tiptoe_x86_operand operand = {
		.displacement = mem->disp.value,
		.size = memory->size / 8,
		.flags = (write ? TIPTOE_X86_WRITE : 0) |
			 (is_short ? TIPTOE_X86_SHORT_ADDRESS : 0) |
			 (mem->segment == ZYDIS_REGISTER_FS ? TIPTOE_X86_FS : 0) |
			 (mem->segment == ZYDIS_REGISTER_GS ? TIPTOE_X86_GS : 0),
		.base = slot_of(mem->base),
		.index = slot_of(mem->index),
		.shift = mem->scale ? __builtin_ctz(mem->scale) : 0,
	};

	if (write && is_stack(memory))
		operand.displacement -= operand.size;
	/* Its destination is worked out with the stack pointer that the pop leaves. */
	else if (write && describing->instruction->mnemonic == ZYDIS_MNEMONIC_POP &&
		 operand.base == TIPTOE_X86_SP)
		operand.displacement += operand.size;
	return operand;
}

static void take_from_slot(struct tiptoe_x86_operand *operand, uint8_t slot)
{
	operand->source = TIPTOE_X86_IN_SLOT;
	operand->value = slot;
}

static void take_from(const struct describing *describing, struct tiptoe_x86_operand *operand,
		      const ZydisDecodedOperand *other)
{
	ZydisRegister reg = other->type == ZYDIS_OPERAND_TYPE_REGISTER ? other->reg.value : 0;

	if (other->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		operand->source = TIPTOE_X86_IN_IMMEDIATE;
		describing->descriptor->immediate = (int32_t)other->imm.value.s;
	} else if (reg >= ZYDIS_REGISTER_XMM0 && reg <= ZYDIS_REGISTER_XMM15) {
		operand->source = TIPTOE_X86_IN_VECTOR;
		operand->value = reg - ZYDIS_REGISTER_XMM0;
	} else if (slot_of(reg) != TIPTOE_X86_NONE) {
		take_from_slot(operand, slot_of(reg));
		if (reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH)
			operand->source = TIPTOE_X86_IN_SECOND_BYTE;
	}
}

static void describe_exchange(const struct describing *describing,
			      struct tiptoe_x86_operand *operand, bool write)
{
	switch (describing->instruction->mnemonic) {
	case ZYDIS_MNEMONIC_XADD:
		take_from(describing, operand, &describing->operands[1]);
		if (write)
			operand->source = operand->source == TIPTOE_X86_IN_SLOT ?
						  TIPTOE_X86_IN_SUM :
						  TIPTOE_X86_IN_MEMORY;
		return;
	case ZYDIS_MNEMONIC_CMPXCHG:
		take_from(describing, operand, &describing->operands[write ? 1 : 2]);
		break;
	default:
		operand->source = TIPTOE_X86_IN_TWO_SLOTS;
		operand->value = write ? TIPTOE_X86_BX : TIPTOE_X86_AX;
		operand->upper_value = write ? TIPTOE_X86_CX : TIPTOE_X86_DX;
	}
	operand->flags |= write ? TIPTOE_X86_IF_EQUAL : 0;
}

/* A register has the value without a second look at memory, which might have changed by then. */
static void find_value(const struct describing *describing, const ZydisDecodedOperand *memory,
		       struct tiptoe_x86_operand *operand)
{
	const ZydisDecodedInstruction *instruction = describing->instruction;
	const ZydisDecodedOperand *other = &describing->operands[memory == describing->operands];
	bool write = operand->flags & TIPTOE_X86_WRITE;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVZX:
	case ZYDIS_MNEMONIC_MOVSX:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_MOVNTI:
	case ZYDIS_MNEMONIC_MOVD:
	case ZYDIS_MNEMONIC_MOVQ:
	case ZYDIS_MNEMONIC_MOVSS:
	case ZYDIS_MNEMONIC_MOVSD:
	case ZYDIS_MNEMONIC_MOVAPS:
	case ZYDIS_MNEMONIC_MOVUPS:
	case ZYDIS_MNEMONIC_MOVDQA:
	case ZYDIS_MNEMONIC_MOVDQU:
	case ZYDIS_MNEMONIC_LODSB ... ZYDIS_MNEMONIC_LODSW:
	case ZYDIS_MNEMONIC_STOSB ... ZYDIS_MNEMONIC_STOSW:
	case ZYDIS_MNEMONIC_XCHG:
	case ZYDIS_MNEMONIC_XLAT:
		take_from(describing, operand, other);
		break;
	case ZYDIS_MNEMONIC_VMOVD:
	case ZYDIS_MNEMONIC_VMOVQ:
	case ZYDIS_MNEMONIC_VMOVAPS:
	case ZYDIS_MNEMONIC_VMOVUPS:
	case ZYDIS_MNEMONIC_VMOVDQA:
	case ZYDIS_MNEMONIC_VMOVDQU:
		if (instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX)
			take_from(describing, operand, other);
		break;
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_POP:
		if (is_stack(memory))
			take_from(describing, operand, other);
		break;
	case ZYDIS_MNEMONIC_PUSHF:
	case ZYDIS_MNEMONIC_PUSHFQ:
		take_from_slot(operand, TIPTOE_X86_FLAGS);
		break;
	case ZYDIS_MNEMONIC_ENTER:
	case ZYDIS_MNEMONIC_LEAVE:
		take_from_slot(operand, TIPTOE_X86_BP);
		break;
	case ZYDIS_MNEMONIC_CALL:
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_RET:
		if (instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR)
			take_from_slot(operand, TIPTOE_X86_IP);
		break;
	case ZYDIS_MNEMONIC_XADD:
	case ZYDIS_MNEMONIC_CMPXCHG:
	case ZYDIS_MNEMONIC_CMPXCHG8B:
	case ZYDIS_MNEMONIC_CMPXCHG16B:
		describe_exchange(describing, operand, write);
		break;
	default:
		break;
	}
}

static bool has_opmask(const ZydisDecodedInstruction *instruction)
{
	return instruction->avx.mask.mode > ZYDIS_MASK_MODE_DISABLED;
}

static void mask_by(struct tiptoe_x86_operand *operand, enum tiptoe_x86_form form,
		    unsigned int element, ZydisRegister mask)
{
	operand->form = form;
	operand->element = element;
	operand->mask = ZydisRegisterGetId(mask);
	operand->flags |= is_vector(mask) ? 0 : TIPTOE_X86_OPMASK;
}

static void describe_gather(const struct describing *describing, const ZydisDecodedOperand *memory,
			    struct tiptoe_x86_operand *operand)
{
	const ZydisDecodedInstruction *instruction = describing->instruction;
	unsigned int element = operand->size;

	mask_by(operand, TIPTOE_X86_GATHERED, element,
		has_opmask(instruction) ? instruction->avx.mask.reg :
					  describing->operands[2].reg.value);
	operand->index = ZydisRegisterGetId(memory->mem.index);
	operand->index_size = instruction->opcode & 1 ? 8 : 4;
	operand->size = instruction->avx.vector_length / 8 /
			(element > operand->index_size ? element : operand->index_size) * element;
}

/* In the other exception classes, the whole operand is read whatever the mask says. */
static bool skips_masked_lanes(ZydisExceptionClass class)
{
	return class == ZYDIS_EXCEPTION_CLASS_E1 || class == ZYDIS_EXCEPTION_CLASS_E2 ||
	       class == ZYDIS_EXCEPTION_CLASS_E3 || class == ZYDIS_EXCEPTION_CLASS_E4 ||
	       class == ZYDIS_EXCEPTION_CLASS_E5 || class == ZYDIS_EXCEPTION_CLASS_E6 ||
	       class == ZYDIS_EXCEPTION_CLASS_E10 || class == ZYDIS_EXCEPTION_CLASS_E11;
}

/* Returns false if the mask's bits are not one for each element in memory. */
static bool describe_opmask(const struct describing *describing, const ZydisDecodedOperand *memory,
			    struct tiptoe_x86_operand *operand)
{
	const ZydisDecodedInstruction *instruction = describing->instruction;
	ZydisInstructionCategory category = instruction->meta.category;
	bool is_packed = category == ZYDIS_CATEGORY_COMPRESS || category == ZYDIS_CATEGORY_EXPAND;
	const ZydisDecodedOperand *result = describing->operands;

	if (memory != result && !skips_masked_lanes(instruction->meta.exception_class))
		return true;
	if (instruction->avx.broadcast.mode || memory->element_size < 8 ||
	    memory->element_size > 64 ||
	    (memory != result && is_vector(result->reg.value) &&
	     memory->element_count > result->element_count))
		return false;
	mask_by(operand, is_packed ? TIPTOE_X86_PACKED : TIPTOE_X86_MASKED,
		memory->element_size / 8, instruction->avx.mask.reg);
	return true;
}

static void describe_area(struct tiptoe_x86_operand *operand, enum tiptoe_x86_form form)
{
	/* Saving reads only the header's first word, to keep the bits that it was not asked about. */
	if (form != TIPTOE_X86_RESTORE && !(operand->flags & TIPTOE_X86_WRITE))
		operand->displacement += XSAVE_HEADER;
	else
		operand->form = form;
	operand->size = sizeof(uint64_t);
}

/* Returns false if a descriptor cannot say which bytes it touches. */
static bool find_form(const struct describing *describing, const ZydisDecodedOperand *memory,
		      struct tiptoe_x86_operand *operand)
{
	const ZydisDecodedOperand *second = &describing->operands[1];

	switch (describing->instruction->mnemonic) {
	case ZYDIS_MNEMONIC_XLAT:
		operand->form = TIPTOE_X86_BYTE_INDEX;
		operand->index = TIPTOE_X86_AX;
		break;
	case ZYDIS_MNEMONIC_BT ... ZYDIS_MNEMONIC_BTS:
		if (second->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			operand->form = TIPTOE_X86_BIT_STRING;
			operand->mask = slot_of(second->reg.value);
		}
		break;
	case ZYDIS_MNEMONIC_MASKMOVDQU:
	case ZYDIS_MNEMONIC_VMASKMOVDQU:
		mask_by(operand, TIPTOE_X86_MASKED, 1, second->reg.value);
		break;
	case ZYDIS_MNEMONIC_VMASKMOVPD:
	case ZYDIS_MNEMONIC_VMASKMOVPS:
	case ZYDIS_MNEMONIC_VPMASKMOVD:
	case ZYDIS_MNEMONIC_VPMASKMOVQ:
		mask_by(operand, TIPTOE_X86_MASKED, memory->element_size / 8, second->reg.value);
		break;
	case ZYDIS_MNEMONIC_FXRSTOR ... ZYDIS_MNEMONIC_FXSAVE64:
		operand->size = FXSAVE_USED;
		break;
	case ZYDIS_MNEMONIC_XSAVE ... ZYDIS_MNEMONIC_XSAVE64:
		describe_area(operand, TIPTOE_X86_SAVE_ALL);
		break;
	case ZYDIS_MNEMONIC_XSAVEOPT ... ZYDIS_MNEMONIC_XSAVEOPT64:
		describe_area(operand, TIPTOE_X86_SAVE_USED);
		break;
	case ZYDIS_MNEMONIC_XSAVEC ... ZYDIS_MNEMONIC_XSAVEC64:
		describe_area(operand, TIPTOE_X86_SAVE_COMPACTED);
		break;
	case ZYDIS_MNEMONIC_XRSTOR ... ZYDIS_MNEMONIC_XRSTOR64:
		describe_area(operand, TIPTOE_X86_RESTORE);
		break;
	case ZYDIS_MNEMONIC_MASKMOVQ:
		return false;
	default:
		if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB)
			describe_gather(describing, memory, operand);
		else if (has_opmask(describing->instruction) &&
			 !describe_opmask(describing, memory, operand))
			return false;
	}
	return operand->size && operand->size <= TIPTOE_X86_MAX_OPERAND;
}

static void add_operands(const struct describing *describing, ZydisOperandActions actions)
{
	struct tiptoe_x86_descriptor *descriptor = describing->descriptor;

	for (int i = 0; i < describing->instruction->operand_count; i++) {
		const ZydisDecodedOperand *memory = &describing->operands[i];
		struct tiptoe_x86_operand operand;

		if (memory->type != ZYDIS_OPERAND_TYPE_MEMORY || !(memory->actions & actions))
			continue;
		operand = locate(describing, memory, actions & ZYDIS_OPERAND_ACTION_WRITE);
		if (descriptor->operand_count == TIPTOE_X86_MAX_OPERANDS ||
		    !find_form(describing, memory, &operand)) {
			descriptor->flags |= TIPTOE_X86_UNDECODED;
			continue;
		}
		find_value(describing, memory, &operand);
		descriptor->operands[descriptor->operand_count++] = operand;
	}
}

/* Zydis lists these as reads. */
static bool is_hint(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
	case ZYDIS_CATEGORY_CLDEMOTE:
	case ZYDIS_CATEGORY_CLFLUSHOPT:
	case ZYDIS_CATEGORY_CLWB:
		return true;
	default:
		return instruction->mnemonic == ZYDIS_MNEMONIC_CLFLUSH ||
		       instruction->meta.exception_class == ZYDIS_EXCEPTION_CLASS_E12NP;
	}
}

/* And these touch more than it lists. */
static bool has_hidden_accesses(const struct describing *describing)
{
	const ZydisDecodedInstruction *instruction = describing->instruction;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_ENTER:
		return describing->operands[1].imm.value.u % 32;
	case ZYDIS_MNEMONIC_CALL:
		return instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	case ZYDIS_MNEMONIC_CLZERO:
	case ZYDIS_MNEMONIC_ENCLU:
	case ZYDIS_MNEMONIC_RSTORSSP:
	case ZYDIS_MNEMONIC_SAVEPREVSSP:
		return true;
	default:
		return instruction->meta.category == ZYDIS_CATEGORY_PADLOCK;
	}
}

static bool writes_vector(const struct describing *describing)
{
	for (int i = 0; i < describing->instruction->operand_count; i++) {
		const ZydisDecodedOperand *operand = &describing->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_vector(operand->reg.value) &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			return true;
	}
	return false;
}

static bool changes_vectors(const struct describing *describing)
{
	ZydisMnemonic mnemonic = describing->instruction->mnemonic;

	return mnemonic == ZYDIS_MNEMONIC_VZEROALL || mnemonic == ZYDIS_MNEMONIC_FXRSTOR ||
	       mnemonic == ZYDIS_MNEMONIC_FXRSTOR64 || mnemonic == ZYDIS_MNEMONIC_XRSTOR ||
	       mnemonic == ZYDIS_MNEMONIC_XRSTOR64 || writes_vector(describing);
}

static enum tiptoe_x86_flow flow_of(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return TIPTOE_X86_CALLS;
	case ZYDIS_CATEGORY_RET:
		return instruction->mnemonic == ZYDIS_MNEMONIC_RET ? TIPTOE_X86_RETURNS :
								     TIPTOE_X86_MAY_BRANCH;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->raw.imm[0].is_relative ? TIPTOE_X86_JUMPS :
							     TIPTOE_X86_JUMPS_INDIRECTLY;
	case ZYDIS_CATEGORY_COND_BR:
		return TIPTOE_X86_MAY_BRANCH;
	default:
		return instruction->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
						  ZYDIS_ATTRIB_HAS_REPNE) ?
			       TIPTOE_X86_REPEATS :
			       TIPTOE_X86_GOES_ON;
	}
}

static void operand_describe(const struct x86_decoded *decoded, const void *code,
			     struct tiptoe_x86_descriptor *descriptor)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	struct describing describing;

	describing.instruction = instruction;
	describing.descriptor = descriptor;
	*descriptor = (struct tiptoe_x86_descriptor){ .length = instruction->length,
						      .flow = flow_of(instruction) };
	memcpy(descriptor->code, code, descriptor->length);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeOperands(decoder(), &decoded->context, instruction,
						     describing.operands,
						     instruction->operand_count))) {
		descriptor->flags = TIPTOE_X86_UNDECODED | TIPTOE_X86_CHANGES_VECTORS;
		return;
	}
	descriptor->flags =
		(changes_vectors(&describing) ? TIPTOE_X86_CHANGES_VECTORS : 0) |
		(instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK ? TIPTOE_X86_LOCKED : 0);
	if (has_hidden_accesses(&describing)) {
		descriptor->flags |= TIPTOE_X86_UNDECODED;
	} else if (!is_hint(instruction)) {
		add_operands(&describing, ZYDIS_OPERAND_ACTION_MASK_READ);
		add_operands(&describing, ZYDIS_OPERAND_ACTION_MASK_WRITE);
	}
}

/* For TIPTOE_X86_MAX_CODE bytes that do not decode. The CPU may know better. */
static void operand_describe_unknown(const void *code, struct tiptoe_x86_descriptor *descriptor)
{
	*descriptor = (struct tiptoe_x86_descriptor){
		.length = TIPTOE_X86_MAX_CODE,
		.flow = TIPTOE_X86_MAY_BRANCH,
		.flags = TIPTOE_X86_UNDECODED | TIPTOE_X86_CHANGES_VECTORS | TIPTOE_X86_NO_LENGTH,
	};
	memcpy(descriptor->code, code, TIPTOE_X86_MAX_CODE);
}

/* Whether these bytes are new to the module. It may have dropped them, and then makes an upcall. */
static bool is_news(const uint8_t *code, size_t length)
{
	static uint64_t sent[1 << SENT_BITS];
	uint64_t hash = 0, *slot;

	for (size_t i = 0; i < length; i++)
		hash = (hash + code[i] + 1) * 0x9e3779b97f4a7c15;
	slot = &sent[hash >> (64 - SENT_BITS)];
	if (*slot == hash)
		return false;
	*slot = hash;
	return true;
}

static bool ends_block(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.category == ZYDIS_CATEGORY_RET ||
	       instruction->meta.category == ZYDIS_CATEGORY_UNCOND_BR;
}

/* Describes the first instruction, and those after it as far as the code itself leads. */
static uint32_t describe_span(const uint8_t *code, int64_t size,
			      struct tiptoe_x86_descriptor *descriptors)
{
	int64_t at = 0, reach = 0;
	struct x86_decoded decoded;
	uint32_t count = 0;

	while (count < TIPTOE_X86_MAX_DESCRIPTORS && x86_decode(&decoded, code + at, size - at)) {
		const ZydisDecodedInstruction *instruction = &decoded.instruction;
		int64_t end = at + instruction->length,
			target = end + instruction->raw.imm[0].value.s;

		if (is_news(code + at, instruction->length) || !at)
			operand_describe(&decoded, code + at, &descriptors[count++]);
		if (instruction->raw.imm[0].is_relative && target < size)
			reach = MAX(reach, target);
		at = end;
		if (ends_block(instruction) && at > reach)
			break;
	}
	if (!count)
		operand_describe_unknown(code, &descriptors[count++]);
	return count;
}

static int send_descriptors(struct source *source, const uint8_t *code, size_t size)
{
	static struct tiptoe_x86_descriptor descriptors[TIPTOE_X86_MAX_DESCRIPTORS];
	const struct tiptoe_x86_descriptors request = {
		(uintptr_t)descriptors, .count = describe_span(code, size, descriptors)
	};

	if (ioctl(source->poll_fd, TIPTOE_IOC_ADD_X86_DESCRIPTORS, &request))
		return report_error("the module does not take its operand descriptors: %m");
	return 0;
}

/* Nearly every program starts with these, when an upcall would wait behind the reading of symbols. */
int source_describe_usual(struct source *source)
{
	static const uint8_t usual[] = "\x0f\x05" /* syscall */
				       "\x0f\xa2" /* cpuid */
				       "\x0f\x31" /* rdtsc */
				       "\x0f\x01\xf9" /* rdtscp */
				       "\x0f\x01\xd0" /* xgetbv */
				       "\x0f\xae\x64\x24\x40" /* glibc's resolver: xsave, */
				       "\x0f\xc7\x64\x24\x40" /* xsavec */
				       "\x0f\xae\x6c\x24\x40" /* and xrstor */;

	return send_descriptors(source, usual, sizeof(usual) - 1);
}

int source_reply_to_decode(struct source *source, const struct tiptoe_chunk *chunk)
{
	const struct tiptoe_x86_upcall *upcall = NULL;

	/* An upcall is the last thing that its thread publishes. */
	for_each_record(record, chunk)
		upcall = (const void *)record;
	if (!upcall || upcall->upcall.record.type != TIPTOE_RECORD_UPCALL ||
	    upcall->upcall.kind != TIPTOE_UPCALL_DECODE)
		return 0;
	if (send_descriptors(source, upcall->code, upcall->size))
		return -1;
	return source->operations->reply(
		source,
		&(struct tiptoe_reply){ .thread = chunk->thread, .serial = upcall->serial });
}
