// SPDX-License-Identifier: MIT
/* --insn */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/search/find.h"
#include "analysis/search/memo.h"
#include "arch/disassemble.h"
#include "util/report.h"

#define MAX_TOKENS 48
#define MAX_TOKEN 32

/* Words and numbers, in lower case and in hexadecimal. Punctuation is left out. */
struct tokens {
	char list[MAX_TOKENS][MAX_TOKEN];
	size_t count;
};

struct insn_search {
	struct tokens wanted;
	struct memo memos[MEMOS];
};

static bool is_in_token(char c, bool has_wildcards)
{
	return isalnum((unsigned char)c) || c == '.' || c == '_' ||
	       (has_wildcards && (c == '*' || c == '?'));
}

/* Returns false if @text has too many, or one that is too long. */
static bool tokenize(const char *text, bool has_wildcards, struct tokens *tokens)
{
	for (tokens->count = 0; *text;) {
		char *token = tokens->list[tokens->count], *end;
		size_t length = 0;
		unsigned long long number;

		if (!is_in_token(*text, has_wildcards)) {
			text++;
			continue;
		}
		for (; is_in_token(*text, has_wildcards); text++) {
			if (length == MAX_TOKEN - 1 || tokens->count == MAX_TOKENS)
				return false;
			token[length++] = tolower((unsigned char)*text);
		}
		token[length] = '\0';
		number = strtoull(token, &end, strncmp(token, "0x", 2) ? 10 : 16);
		if (!*end)
			snprintf(token, MAX_TOKEN, "0x%llx", number);
		tokens->count++;
	}
	return true;
}

/* Among the operands, v0 also means v0.16b. */
static bool token_matches(const char *wanted, const char *token, bool is_operand)
{
	size_t length = strlen(wanted);

	return !fnmatch(wanted, token, 0) ||
	       (is_operand && !strncmp(wanted, token, length) && token[length] == '.');
}

static bool text_matches(const struct tokens *wanted, const char *text)
{
	struct tokens tokens;

	tokenize(text, false, &tokens);
	for (size_t start = 0; start + wanted->count <= tokens.count; start++) {
		size_t i = 0;

		while (i < wanted->count &&
		       token_matches(wanted->list[i], tokens.list[start + i], start + i))
			i++;
		if (i == wanted->count)
			return true;
	}
	return false;
}

static int begin_insn(struct search *search)
{
	struct insn_search *state = search->state;

	if (tokenize(search->what, true, &state->wanted) && state->wanted.count)
		return 0;
	report_error("--insn: '%s' is not a part of an instruction", search->what);
	return report_hint("give a mnemonic such as svc or 'aes*', or text such as 'ldr x0'");
}

static void take_insn(struct search *search, const struct cursor_item *item)
{
	const struct qbdt_inst *inst = cursor_item_inst(item);
	struct insn_search *state = search->state;
	struct memo *memo;
	bool is_new;

	if (!inst)
		return;
	memo = memo_of(state->memos, inst, &is_new);
	if (is_new && inst->code_size)
		memo->value = text_matches(&state->wanted,
					   disassemble(search->cursor->disassembler, inst->pc,
						       inst->code, inst->code_size)
						   ->text);
	if (memo->value)
		find_give_item(search, item);
}

const struct finder find_by_insn = { sizeof(struct insn_search), false, begin_insn, take_insn,
				     .end = NULL };
