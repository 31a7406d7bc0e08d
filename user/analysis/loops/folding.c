// SPDX-License-Identifier: MIT
#include "analysis/loops/folding.h"

#include <stdlib.h>

struct listed_code {
	uint64_t key;
	uint64_t n,
		call; /* when it was last listed, and its frame's first instruction; both plus 1 */
	uint64_t passes; /* in that call */
};

bool folding_hides(struct folding *folding, const struct cursor *cursor,
		   const struct cursor_item *item, const struct frame *frame)
{
	const struct qbdt_record *record = item->record;
	const struct qbdt_inst *inst = &record->inst;
	struct listed_code *code = map_get_or_add(
		&folding->listed,
		map_mix(map_mix(inst->pc, record->tid), map_hash(inst->code, inst->code_size)),
		sizeof(*code));
	const bool is_again = code->call == frame->n + 1;
	struct fold *fold = &folding->fold;

	code->passes += is_again;
	if (!fold->instructions && is_again) {
		*fold = (struct fold){ record->n, record->tid, inst->pc,
				       .module = cursor_module_at(cursor, inst->pc) };
		folding->head = code;
	}
	/* A pass may call anything that the listed one did. */
	if (folding->head && record->tid == fold->tid &&
	    (is_again || code->n >= folding->head->n) &&
	    (frame->n + 1 >= folding->head->call || is_again)) {
		fold->passes = folding->head->passes;
		fold->instructions++;
		fold->syscalls += !!inst->svc;
		return true;
	}
	*code = (struct listed_code){ code->key, record->n + 1, frame->n + 1, 1 };
	return false;
}

struct fold folding_end(struct folding *folding)
{
	const struct fold fold = folding->fold;

	folding->fold.instructions = 0;
	folding->head = NULL;
	return fold;
}

void folding_free(struct folding *folding)
{
	map_free(&folding->listed, free);
}
