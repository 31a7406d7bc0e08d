// SPDX-License-Identifier: MIT
#include "record/code_questions.h"

#include <sys/ioctl.h>
#include <sys/param.h>

#include "record/x86/access_plan.h"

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
static uint32_t plan_stretch(const struct tiptoe_x86_question *question,
			     struct tiptoe_x86_plan *plans)
{
	int64_t at = 0, reach = 0, size = question->size;
	struct x86_decoded decoded;
	uint32_t count = 0;

	while (count < TIPTOE_X86_MAX_PLANS &&
	       x86_decode(&decoded, question->code + at, size - at)) {
		const ZydisDecodedInstruction *instruction = &decoded.instruction;
		int64_t end = at + instruction->length,
			target = end + instruction->raw.imm[0].value.s;

		if (is_news(question->code + at, instruction->length) || !at)
			x86_plan(&decoded, question->code + at, &plans[count++]);
		if (instruction->raw.imm[0].is_relative && target < size)
			reach = MAX(reach, target);
		at = end;
		if (ends_block(instruction) && at > reach)
			break;
	}
	if (!count)
		x86_plan_unknown(question->code, &plans[count++]);
	return count;
}

int code_questions_answer(struct source *source, const struct tiptoe_chunk *chunk)
{
	static struct tiptoe_x86_plan plans[TIPTOE_X86_MAX_PLANS];
	struct tiptoe_x86_plans request = { .plans = (uintptr_t)plans };
	const struct tiptoe_x86_question *question = NULL;

	/* A question is the last thing that its thread publishes. */
	for_each_record(record, chunk)
		question = (const void *)record;
	if (!question || question->question.record.type != TIPTOE_RECORD_QUESTION ||
	    question->question.kind != TIPTOE_ASK_ACCESSES)
		return 0;
	request.count = plan_stretch(question, plans);
	if (ioctl(source->poll_fd, TIPTOE_IOC_ADD_X86_PLANS, &request))
		return report_error("the module does not take its access plans: %m");
	return source->operations->answer(
		source,
		&(struct tiptoe_answer){ .thread = chunk->thread, .serial = question->serial });
}
