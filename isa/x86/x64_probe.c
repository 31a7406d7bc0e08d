// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "x64_probe.h"

u16 x64_guessed_rule(u32 guess, u32 flags)
{
	return X64_RULE_IS_KNOWN | (guess & 4 ? X64_BY_FIRST_STEP : 0) |
	       (guess & 8 ? X64_BY_ALL_STEPS : 0) | (guess & 2 ? flags : 0) |
	       (guess & 1 ? X64_SECOND_BITS(flags) : 0);
}

/* Each flag takes the first guess that was never wrong about it. */
u16 x64_choose_rule(const u16 wrong_flags[X64_GUESSES])
{
	for (u32 first = 0; first < X64_GUESSES; first += 4) {
		u32 open = X64_STATUS, rule = 0;

		for (u32 guess = first; guess < first + 4; guess++) {
			rule |= x64_guessed_rule(guess, open & ~wrong_flags[guess]);
			open &= wrong_flags[guess];
		}
		if (!open)
			return rule;
	}
	return 0;
}

void x64_choose_model(struct x64_model *model, const struct x64_survey *survey)
{
	for (u32 i = 0; i < X64_CLASSES; i++)
		model->rules[i] =
			survey->tried >> i & 1 ? x64_choose_rule(survey->wrong_flags[i]) : 0;
}

#ifdef __x86_64__

#define SAMPLES 64
#define REGISTERS (X64_DX + 1)
#define OSXSAVE_AND_AVX (3U << 27)
#define SAVES_YMM 6

struct leaf {
	u32 ax, bx, cx, dx;
};

static struct leaf read_leaf(u32 number)
{
	struct leaf leaf;

	asm volatile("cpuid"
		     : "=a"(leaf.ax), "=b"(leaf.bx), "=c"(leaf.cx), "=d"(leaf.dx)
		     : "a"(number), "c"(0));
	return leaf;
}

static u64 if_all(u32 word, u32 bits, u64 feature)
{
	return (word & bits) == bits ? feature : 0;
}

u64 x64_read_features(void)
{
	const u32 basic = read_leaf(1).cx, extended = read_leaf(0x80000001).cx;
	const u32 later = read_leaf(0).ax >= 7 ? read_leaf(7).bx : 0;
	u32 saved = 0, high;

	if (if_all(basic, OSXSAVE_AND_AVX, true))
		asm volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
	return if_all(basic, 1 << 0 | 1 << 9 | 1 << 19 | 1 << 20 | 1 << 23, X64_HAS_V2) |
	       if_all(saved, SAVES_YMM, if_all(later, 1 << 5, X64_HAS_AVX2)) |
	       if_all(later, 1 << 3, X64_HAS_BMI1) | if_all(later, 1 << 8, X64_HAS_BMI2) |
	       if_all(extended, 1 << 5, X64_HAS_LZCNT) | if_all(basic, 1 << 22, X64_HAS_MOVBE) |
	       if_all(later, 1 << 19, X64_HAS_ADX) | if_all(basic, 1 << 25, X64_HAS_AES) |
	       if_all(basic, 1 << 1, X64_HAS_CLMUL) | if_all(later, 1 << 29, X64_HAS_SHA) |
	       if_all(basic, 1 << 12, X64_HAS_FMA) | if_all(extended, 1 << 8, X64_HAS_PREFETCHW);
}

/* clang-format off */
/* The encodings to try. They use the first REGISTERS registers, and r/m is bx. */
#define WORDS(TRY, ...) TRY(__VA_ARGS__) TRY(0x48, __VA_ARGS__)
#define SIZES(TRY, ...) WORDS(TRY, __VA_ARGS__) TRY(0x66, __VA_ARGS__)
#define ALL_SIZES(TRY, opcode, ...) SIZES(TRY, opcode + 1, __VA_ARGS__) TRY(opcode, __VA_ARGS__)
#define AFTER_F3(TRY, ...) TRY(0xf3, __VA_ARGS__) TRY(0xf3, 0x48, __VA_ARGS__) TRY(0x66, 0xf3, __VA_ARGS__)
#define VEX(TRY, ...) TRY(0xc4, 0xe2, 0x70, __VA_ARGS__) TRY(0xc4, 0xe2, 0xf0, __VA_ARGS__)
#define SHIFTS(TRY, modrm) \
	ALL_SIZES(TRY, 0xd2, modrm) ALL_SIZES(TRY, 0xc0, modrm, 5) WORDS(TRY, 0xc1, modrm, 31) WORDS(TRY, 0xd1, modrm)
#define ENCODINGS(TRY)											\
	ALL_SIZES(TRY, 0x20, 0xc3) WORDS(TRY, 0x09, 0xc3) WORDS(TRY, 0x31, 0xc3) WORDS(TRY, 0x85, 0xc3)	\
	SHIFTS(TRY, 0xc3) SHIFTS(TRY, 0xcb) SHIFTS(TRY, 0xe3) SHIFTS(TRY, 0xeb) SHIFTS(TRY, 0xfb)	\
	WORDS(TRY, 0x0f, 0xa5, 0xc3) WORDS(TRY, 0x0f, 0xad, 0xc3)					\
	WORDS(TRY, 0x0f, 0xa4, 0xc3, 5) WORDS(TRY, 0x0f, 0xac, 0xc3, 5)					\
	SIZES(TRY, 0x0f, 0xaf, 0xc3) SIZES(TRY, 0x6b, 0xc3, 0xf5)					\
	ALL_SIZES(TRY, 0xf6, 0xe3) ALL_SIZES(TRY, 0xf6, 0xeb)						\
	ALL_SIZES(TRY, 0xf6, 0xf3) ALL_SIZES(TRY, 0xf6, 0xfb)						\
	SIZES(TRY, 0x0f, 0xa3, 0xcb) WORDS(TRY, 0x0f, 0xab, 0xcb) WORDS(TRY, 0x0f, 0xb3, 0xcb)		\
	WORDS(TRY, 0x0f, 0xbb, 0xcb) WORDS(TRY, 0x0f, 0xba, 0xe3, 5)					\
	SIZES(TRY, 0x0f, 0xbc, 0xc3) SIZES(TRY, 0x0f, 0xbd, 0xc3)					\
	AFTER_F3(TRY, 0x0f, 0xbc, 0xc3) AFTER_F3(TRY, 0x0f, 0xbd, 0xc3)					\
	VEX(TRY, 0xf2, 0xc3) VEX(TRY, 0xf3, 0xcb) VEX(TRY, 0xf3, 0xd3) VEX(TRY, 0xf3, 0xdb)		\
	VEX(TRY, 0xf5, 0xc3) VEX(TRY, 0xf7, 0xc3)

/* Returns the status flags. They go through ah, so that nothing is pushed. */
#define RUN(...)										\
	if (!number--)										\
		asm volatile("add $0x7f, %%al\n"						\
			     "sahf\n"								\
			     "mov %[ax], %%rax\n"						\
			     ".byte " #__VA_ARGS__ "\n"						\
			     "mov %%rax, %[ax]\n"						\
			     "lahf\n"								\
			     "seto %%al\n"							\
			     : "+a"(packed), [ax] "+S"(regs[X64_AX]), "+b"(regs[X64_BX]),	\
			       "+c"(regs[X64_CX]), "+d"(regs[X64_DX]) : : "cc");
#define BYTES(...) { __VA_ARGS__ },
/* clang-format on */

static const u8 encodings[][X64_MAX_CODE + 1] = { ENCODINGS(BYTES) };

static u32 run_on_hardware(u32 number, u64 *regs, u32 status)
{
	u64 packed = (status & 0xff) << 8 | (status & X64_OF) / X64_OF;

	ENCODINGS(RUN)
	return (packed >> 8 & 0xff & X64_STATUS) | (packed & 1) * X64_OF;
}

static u64 next_random(u64 *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state ^ *state >> 29;
}

/* Often zero, small, all ones above some bit, or what makes bextr take a whole word. */
static u64 next_operand(u64 *state)
{
	const u64 choice = next_random(state), value = next_random(state);

	if (choice % 8 < 2)
		return choice % 8 * 0xff00;
	return (choice & 8 ? value : value >> choice / 16 % 64) ^
	       -(choice >> 10 & choice >> 11 & 1);
}

static bool interpret(struct x64_cpu *cpu, const struct x64_op *op, const u64 *regs, u32 status,
		      u32 guess)
{
	for (u32 i = 0; i < X64_CLASSES; i++)
		cpu->model.rules[i] = x64_guessed_rule(guess, X64_STATUS);
	memcpy(cpu->regs, regs, REGISTERS * sizeof(*regs));
	x64_set_rflags(cpu, status);
	return x64_execute(cpu, op, 1);
}

static void try_once(struct x64_survey *survey, struct x64_cpu *cpu, const struct x64_op *op,
		     u32 number, u64 *state)
{
	const u32 before = next_random(state) & X64_STATUS;
	u64 regs[REGISTERS], real[REGISTERS];
	u32 after = 0;

	for (u32 i = 0; i < REGISTERS; i++)
		real[i] = regs[i] = next_operand(state);
	for (u32 guess = 0; guess < X64_GUESSES; guess++) {
		/* The hardware is given no division that would fault. */
		if (!interpret(cpu, op, regs, before, guess))
			return;
		if (!guess)
			after = run_on_hardware(number, real, before);
		survey->tried |= 1U << cpu->consulted;
		survey->wrong_flags[cpu->consulted][guess] |=
			memcmp(real, cpu->regs, sizeof(real)) ? X64_STATUS :
								x64_status_of(cpu->flags) ^ after;
	}
}

void x64_survey(struct x64_survey *survey, struct x64_cpu *cpu)
{
	const bool has_lahf = read_leaf(0x80000001).cx & 1;
	struct x64_op op;
	u64 state = 1;

	for (u32 i = 0; has_lahf && i < sizeof(encodings) / sizeof(*encodings); i++) {
		x64_decode(&op, encodings[i], 0, cpu->features);
		for (u32 j = 0; j < SAMPLES; j++)
			try_once(survey, cpu, &op, i, &state);
	}
}

#endif
