// SPDX-License-Identifier: MIT
#include "gdb/target_description.h"

#include "arch/register_names.h"
#include "arch/x86.h"
#include "gdb/packet.h"

#define NZCV_SHIFT 28

enum register_source {
	NOT_RECORDED,
	FROM_SLOT, /* of that name */
	FROM_PC,
	FROM_FLAGS,
	FROM_VECTORS,
	FROM_PAC_MASK,
	FROM_THREAD_POINTER,
};

struct register_row {
	const char *feature; /* that begins here */
	const char *names; /* with spaces between them; or a prefix */
	unsigned int count; /* of those with the prefix */
	unsigned int bits;
	const char *type;
	enum register_source source;
};

#define X87_ROWS                                                                                 \
	{ NULL, "cs ss ds es fs gs", 0, 32, "int32", NOT_RECORDED },                             \
		{ NULL, "st", 8, 80, "i387_ext", NOT_RECORDED },                                 \
	{                                                                                        \
		NULL, "fctrl fstat ftag fiseg fioff foseg fooff fop", 0, 32, "int", NOT_RECORDED \
	}

static const struct register_row arm64_rows[] = {
	{ "aarch64.core", "x", 31, 64, "int", FROM_SLOT },
	{ NULL, "sp", 0, 64, "data_ptr", FROM_SLOT },
	{ NULL, "pc", 0, 64, "code_ptr", FROM_PC },
	{ NULL, "cpsr", 0, 32, "bits", FROM_FLAGS },
	{ "aarch64.fpu", "v", 32, 128, "lanes", FROM_VECTORS },
	{ NULL, "fpsr fpcr", 0, 32, "int", NOT_RECORDED },
	{ "aarch64.pauth", "pauth_dmask pauth_cmask", 0, 64, "int", FROM_PAC_MASK },
	{ "aarch64.tls", "tpidr", 0, 64, "data_ptr", FROM_THREAD_POINTER },
	{},
};

static const struct register_row x86_64_rows[] = {
	{ "i386.core", "rax rbx rcx rdx rsi rdi", 0, 64, "int64", FROM_SLOT },
	{ NULL, "rbp rsp", 0, 64, "data_ptr", FROM_SLOT },
	{ NULL, "r8 r9 r10 r11 r12 r13 r14 r15", 0, 64, "int64", FROM_SLOT },
	{ NULL, "rip", 0, 64, "code_ptr", FROM_PC },
	{ NULL, "eflags", 0, 32, "bits", FROM_FLAGS },
	X87_ROWS,
	{ "i386.sse", "xmm", 16, 128, "lanes", FROM_VECTORS },
	{ NULL, "mxcsr", 0, 32, "int", NOT_RECORDED },
	{ "i386.linux", "orig_rax", 0, 64, "int", NOT_RECORDED },
	{ "i386.segments", "fs_base", 0, 64, "int", FROM_THREAD_POINTER },
	{ NULL, "gs_base", 0, 64, "int", NOT_RECORDED },
	{},
};

static const struct register_row x86_rows[] = {
	{ "i386.core", "eax ecx edx ebx", 0, 32, "int32", FROM_SLOT },
	{ NULL, "esp ebp", 0, 32, "data_ptr", FROM_SLOT },
	{ NULL, "esi edi", 0, 32, "int32", FROM_SLOT },
	{ NULL, "eip", 0, 32, "code_ptr", FROM_PC },
	{ NULL, "eflags", 0, 32, "bits", FROM_FLAGS },
	X87_ROWS,
	{ "i386.sse", "xmm", 8, 128, "lanes", FROM_VECTORS },
	{ NULL, "mxcsr", 0, 32, "int", NOT_RECORDED },
	{ "i386.linux", "orig_eax", 0, 32, "int", NOT_RECORDED },
	{},
};

#define FLAG_BITS 32

static const char *const nzcv[FLAG_BITS] = { [NZCV_SHIFT] = "V", "C", "Z", "N" };
static const char *const eflags[FLAG_BITS] = { "CF", [2] = "PF", [4] = "AF", [6] = "ZF", "SF",
					       "TF", "IF",	 "DF",	     "OF" };

struct described_arch {
	const char *name, *triple;
	const struct register_row *rows;
	const char *const *flags;
};

static const struct described_arch arm64 = { "aarch64", "aarch64-unknown-linux-gnu", arm64_rows,
					     nzcv };
static const struct described_arch x86_64 = { "i386:x86-64", "x86_64-unknown-linux-gnu",
					      x86_64_rows, eflags };
static const struct described_arch x86 = { "i386", "i386-unknown-linux-gnu", x86_rows, eflags };

static const struct described_arch *described(const struct arch *arch)
{
	if (arch->has_nzcv)
		return &arm64;
	return arch->word_size == sizeof(uint64_t) ? &x86_64 : &x86;
}

const char *target_triple(const struct arch *arch)
{
	return described(arch)->triple;
}

/* Returns false past the row's last. */
static bool name_register(const struct register_row *row, unsigned int index, char *name)
{
	const char *at = row->names;

	if (row->count) {
		snprintf(name, MAX_REGISTER_NAME, "%s%u", at, index);
		return index < row->count;
	}
	for (; index && *at; at++)
		index -= *at == ' ';
	snprintf(name, MAX_REGISTER_NAME, "%.*s", (int)strcspn(at, " "), at);
	return *at;
}

static void put_flags_type(struct bytes *xml, const struct described_arch *arch)
{
	packet_put(xml, "<flags id=\"bits\" size=\"4\">");
	for (unsigned int bit = 0; bit < FLAG_BITS; bit++)
		if (arch->flags[bit])
			packet_put(xml, "<field name=\"%s\" start=\"%u\" end=\"%u\"/>",
				   arch->flags[bit], bit, bit);
	packet_put(xml, "</flags>\n");
}

/* A vector's members have the names that they have in a live process. */
static void put_lanes_type(struct bytes *xml, bool is_arm64)
{
	static const struct {
		const char *type, *arm64, *x86;
		unsigned int count;
	} lanes[] = {
		{ "ieee_single", "sf", "v4_float", 4 },
		{ "uint32", "su", NULL, 4 },
		{ "int32", "ss", "v4_int32", 4 },
		{ "ieee_double", "df", "v2_double", 2 },
		{ "uint64", "du", NULL, 2 },
		{ "int64", "ds", "v2_int64", 2 },
		{ "uint16", "hu", NULL, 8 },
		{ "int16", "hs", "v8_int16", 8 },
		{ "uint8", "bu", NULL, 16 },
		{ "int8", "bs", "v16_int8", 16 },
		{ "uint128", "qu", NULL, 1 },
	};
	const size_t count = ARRAY_SIZE(lanes);

	for (size_t i = 0; i < count; i++)
		packet_put(xml, "<vector id=\"v%s\" type=\"%s\" count=\"%u\"/>", lanes[i].arm64,
			   lanes[i].type, lanes[i].count);
	for (size_t i = 0; is_arm64 && i < count; i++) {
		const char width = *lanes[i].arm64;

		if (!i || *lanes[i - 1].arm64 != width)
			packet_put(xml, "<union id=\"vn%c\">", width);
		packet_put(xml, "<field name=\"%s\" type=\"v%s\"/>", lanes[i].arm64 + 1,
			   lanes[i].arm64);
		if (i + 1 == count || *lanes[i + 1].arm64 != width)
			packet_put(xml, "</union>");
	}
	packet_put(xml, "<union id=\"lanes\">");
	for (const char *width = "dshbq"; is_arm64 && *width; width++)
		packet_put(xml, "<field name=\"%c\" type=\"vn%c\"/>", *width, *width);
	for (size_t i = 0; !is_arm64 && i < count; i++)
		if (lanes[i].x86)
			packet_put(xml, "<field name=\"%s\" type=\"v%s\"/>", lanes[i].x86,
				   lanes[i].arm64);
	packet_put(xml, "%s</union>\n",
		   is_arm64 ? "" : "<field name=\"uint128\" type=\"uint128\"/>");
}

/* With masks, gdb would say of each return address that it is signed. */
static bool is_absent(const struct register_row *row, const struct trace *trace)
{
	return row->source == FROM_PAC_MASK && !timeline_pac_mask(trace);
}

/* Flat, and without regnum, which is all that Binary Ninja can read. */
void target_description_put(struct bytes *xml, const struct trace *trace)
{
	const struct described_arch *own = described(trace->arch);
	char name[MAX_REGISTER_NAME];

	packet_put(xml,
		   "<?xml version=\"1.0\"?>\n<target version=\"1.0\">\n"
		   "<architecture>%s</architecture>\n<osabi>GNU/Linux</osabi>\n",
		   own->name);
	for (const struct register_row *row = own->rows; row->names; row++) {
		if (is_absent(row, trace))
			continue;
		if (row->feature)
			packet_put(xml, "%s<feature name=\"org.gnu.gdb.%s\">\n",
				   row == own->rows ? "" : "</feature>\n", row->feature);
		if (row == own->rows)
			put_flags_type(xml, own);
		if (row->source == FROM_VECTORS)
			put_lanes_type(xml, own == &arm64);
		for (unsigned int i = 0; name_register(row, i, name); i++)
			packet_put(xml, "<reg name=\"%s\" bitsize=\"%u\" type=\"%s\"/>\n", name,
				   row->bits, row->type);
	}
	packet_put(xml, "</feature>\n</target>\n");
}

struct register_reading {
	struct debuggee *debuggee;
	uint64_t tid;
	struct thread_registers registers;
	uint64_t recorded; /* enum qbdt_flag */
};

static bool read_register(const struct register_reading *reading, const struct register_row *row,
			  unsigned int index, const char *name, struct qbdt_vector *value)
{
	const struct arch *arch = reading->debuggee->trace->arch;
	const struct qbdt_state *state = &reading->registers.state;
	struct named_register reg;
	struct optional pointer;

	switch (row->source) {
	case FROM_SLOT:
		register_called(arch, name, &reg);
		value->low = state->regs[reg.loc / sizeof(uint64_t)];
		return reading->recorded & QBDT_REG_DIFF;
	case FROM_PC:
		value->low = reading->registers.pc;
		return true;
	case FROM_FLAGS:
		value->low = arch->has_nzcv ? (uint64_t)state->nzcv << NZCV_SHIFT :
					      state->regs[X86_FLAGS_SLOT];
		return reading->recorded & (arch->has_nzcv ? QBDT_HAS_NZCV : QBDT_REG_DIFF);
	case FROM_VECTORS:
		*value = state->vectors[index];
		return reading->recorded & QBDT_HAS_FPR;
	case FROM_PAC_MASK:
		value->low = timeline_pac_mask(reading->debuggee->trace);
		return true;
	case FROM_THREAD_POINTER:
		pointer = debuggee_thread_pointer(reading->debuggee, reading->tid);
		value->low = pointer.value;
		return pointer.has;
	default:
		return false;
	}
}

bool target_registers_put(struct bytes *reply, struct debuggee *debuggee, uint64_t tid,
			  uint64_t number)
{
	struct register_reading reading = { debuggee, .tid = tid };
	char name[MAX_REGISTER_NAME];
	bool is_known = false;
	uint64_t at = 0;

	if (debuggee_registers(debuggee, tid, &reading.registers))
		reading.recorded = debuggee->trace->header.flags;
	for (const struct register_row *row = described(debuggee->trace->arch)->rows; row->names;
	     row++) {
		for (unsigned int i = 0;
		     !is_absent(row, debuggee->trace) && name_register(row, i, name); i++) {
			struct qbdt_vector value = {};

			if (at++ != number && number != ALL_REGISTERS)
				continue;
			is_known = read_register(&reading, row, i, name, &value);
			if (is_known)
				packet_put_hex(reply, &value, row->bits / 8);
			else
				memset(bytes_append(reply, NULL, row->bits / 4), 'x',
				       row->bits / 4);
		}
	}
	return is_known;
}
