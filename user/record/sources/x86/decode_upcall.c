// SPDX-License-Identifier: MIT
#include "record/sources/decode_upcall.h"

#include <sys/ioctl.h>
#include <sys/param.h>

#include "record/sources/x86/operand_descriptor.h"

#define SENT_BITS 16

/* Whether these bytes are new to the module. It may have dropped them, and will then ask for them. */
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

/* Plans the first instruction, and those after it as far as the code itself leads. */
static uint32_t describe_span(const struct tiptoe_x86_upcall *upcall,
			      struct tiptoe_x86_descriptor *descriptors)
{
	int64_t at = 0, reach = 0, size = upcall->size;
	struct x86_decoded decoded;
	uint32_t count = 0;

	while (count < TIPTOE_X86_MAX_DESCRIPTORS &&
	       x86_decode(&decoded, upcall->code + at, size - at)) {
		const ZydisDecodedInstruction *instruction = &decoded.instruction;
		int64_t end = at + instruction->length,
			target = end + instruction->raw.imm[0].value.s;

		if (is_news(upcall->code + at, instruction->length) || !at)
			operand_describe(&decoded, upcall->code + at, &descriptors[count++]);
		if (instruction->raw.imm[0].is_relative && target < size)
			reach = MAX(reach, target);
		at = end;
		if (ends_block(instruction) && at > reach)
			break;
	}
	if (!count)
		operand_describe_unknown(upcall->code, &descriptors[count++]);
	return count;
}

int decode_upcall_reply(struct source *source, const struct tiptoe_chunk *chunk)
{
	static struct tiptoe_x86_descriptor descriptors[TIPTOE_X86_MAX_DESCRIPTORS];
	struct tiptoe_x86_descriptors request = { .descriptors = (uintptr_t)descriptors };
	const struct tiptoe_x86_upcall *upcall = NULL;

	/* An upcall is the last thing that its thread publishes. */
	for_each_record(record, chunk)
		upcall = (const void *)record;
	if (!upcall || upcall->upcall.record.type != TIPTOE_RECORD_UPCALL ||
	    upcall->upcall.kind != TIPTOE_UPCALL_DECODE)
		return 0;
	request.count = describe_span(upcall, descriptors);
	if (ioctl(source->poll_fd, TIPTOE_IOC_ADD_X86_DESCRIPTORS, &request))
		return report_error("the module does not take its operand descriptors: %m");
	return source->operations->reply(
		source,
		&(struct tiptoe_reply){ .thread = chunk->thread, .serial = upcall->serial });
}
