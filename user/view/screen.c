// SPDX-License-Identifier: MIT
#include "view/screen.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>
#include <utf8proc.h>

#include "util/alloc.h"
#include "util/text.h"

#define MAX_TYPED 1024

static pthread_mutex_t message_lock = PTHREAD_MUTEX_INITIALIZER;
static char *message;
static attr_t colours[CYAN + 1] = { [DIM] = A_DIM, [BOLD] = A_BOLD, [RED] = A_BOLD };

static void keep_message(enum report_kind kind, const char *text, void *unused)
{
	char *before;

	(void)unused;
	pthread_mutex_lock(&message_lock);
	before = message;
	message = kind == REPORT_HINT && before ?
			  xasprintf("%s%c; %s", before, OUTPUT_MARK + PLAIN, text) :
			  xasprintf("%c%s", OUTPUT_MARK + (kind == REPORT_NOTE ? BOLD : RED), text);
	pthread_mutex_unlock(&message_lock);
	free(before);
}

char *screen_message(void)
{
	char *copy;

	pthread_mutex_lock(&message_lock);
	copy = message ? xstrdup(message) : NULL;
	pthread_mutex_unlock(&message_lock);
	return copy;
}

void screen_clear_message(void)
{
	pthread_mutex_lock(&message_lock);
	free(message);
	message = NULL;
	pthread_mutex_unlock(&message_lock);
}

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): nothing runs after die(), and ncurses does the same. */
void screen_end(void)
{
	if (stdscr && !isendwin())
		endwin();
}

static void die(int number)
{
	screen_end();
	signal(number, SIG_DFL);
	raise(number);
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

/* As a key, Ctrl-C keeps its place among the others. */
static void disable_interrupt(void)
{
	struct termios modes;

	if (tcgetattr(STDIN_FILENO, &modes))
		return;
	modes.c_cc[VINTR] = _POSIX_VDISABLE;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	def_prog_mode();
}

static void choose_colours(void)
{
	const char *no_colour = getenv("NO_COLOR");

	if ((no_colour && *no_colour) || !has_colors() || start_color() || use_default_colors())
		return;
	for (int colour = RED; colour <= CYAN; colour++) {
		init_pair((short)colour, (short)(COLOR_RED + colour - RED), -1);
		colours[colour] |= COLOR_PAIR(colour);
	}
	/* Plain blue is lost on black. */
	colours[BLUE] |= A_BOLD;
}

int screen_begin(void)
{
	static const int fatal[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
				     SIGABRT, SIGSEGV, SIGBUS,	SIGFPE };

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
		report_error("the viewer needs a terminal");
		return report_hint("use 'ssh -t' or 'adb shell -t', or else 'tiptoe dump'");
	}
	setlocale(LC_CTYPE, "");
	for (size_t i = 0; i < ARRAY_SIZE(fatal); i++)
		signal(fatal[i], die);
	if (!newterm(NULL, stdout, stdin) || !tigetstr("cup")) {
		screen_end();
		report_error("the terminal '%s' is unknown, or has no cursor",
			     getenv("TERM") ?: "");
		return report_hint("set TERM=xterm-256color, and TERMINFO if the system has none");
	}
	atexit(screen_end);
	cbreak();
	noecho();
	disable_interrupt();
	keypad(stdscr, true);
	set_escdelay(25);
	curs_set(0);
	mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
	mouseinterval(0);
	choose_colours();
	report_to(keep_message, NULL);
	return 0;
}

int screen_key(int ms)
{
	int key;

	timeout(ms);
	errno = 0;
	key = getch();
	if (key == CONTROL('c'))
		return KEY_ESCAPE;
	/* The terminal has gone. */
	if (key == ERR && errno != EINTR && (ms < 0 || errno == EIO))
		raise(SIGHUP);
	return key == '\r' || key == KEY_ENTER ? '\n' : key;
}

int screen_put(int line, int column, int width, size_t skip, unsigned int style, const char *text)
{
	const attr_t base = (style & STYLE_CHOSEN ? A_REVERSE : 0) |
			    (style & STYLE_UNDERLINED ? A_UNDERLINE : 0);
	size_t at = 0;

	attrset(base);
	for (utf8proc_ssize_t size; *text; text += size > 0 ? size : 1) {
		utf8proc_int32_t point = '?';
		int columns;

		size = utf8proc_iterate((const uint8_t *)text, -1, &point);
		if (point >= OUTPUT_MARK && point <= OUTPUT_MARK + CYAN) {
			attrset(style & STYLE_CHOSEN ? base : base | colours[point - OUTPUT_MARK]);
			continue;
		}
		/* So for a control character, and for what the terminal's locale lacks. */
		if (point <= 0 || (columns = wcwidth(point)) <= 0)
			point = '?', columns = 1;
		if ((int64_t)(at + columns - skip) > width) {
			if (style & STYLE_MARKS_CUT && at > skip)
				mvaddch(line, column + (int)(at - skip) - 1, '~');
			break;
		}
		if (at >= skip)
			mvaddnwstr(line, column + (int)(at - skip), &(wchar_t){ point }, 1);
		at += columns;
	}
	attrset(A_NORMAL);
	return at > skip ? (int)(at - skip) : 0;
}

int screen_printf(int line, int column, int width, unsigned int style, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		out_of_memory();
	va_end(args);
	width = screen_put(line, column, width, 0, style, text);
	free(text);
	return width;
}

static size_t edit(char *text, size_t size, int key)
{
	if (key == CONTROL('u'))
		return 0;
	if (key == KEY_BACKSPACE || key == CONTROL('h') || key == 0x7f) {
		while (size && (text[--size] & 0xc0) == 0x80)
			;
	} else if (key >= ' ' && key <= UINT8_MAX && size < MAX_TYPED) {
		text[size++] = (char)key;
	}
	return size;
}

char *screen_prompt(const char *label, const char *initial)
{
	char text[MAX_TYPED + 1];
	size_t size = strnlen(initial, MAX_TYPED);
	int key = ERR;

	memcpy(text, initial, size);
	curs_set(1);
	for (; key != '\n' && key != KEY_ESCAPE; key = screen_key(-1)) {
		int used;

		text[size = edit(text, size, key)] = '\0';
		move(LINES - 1, 0);
		clrtoeol();
		used = screen_printf(LINES - 1, 0, COLS, 0, "%c%s", OUTPUT_MARK + BOLD, label);
		used += screen_put(LINES - 1, used, COLS - used,
				   (int)size < COLS - used ? 0 : size + used + 1 - COLS, 0, text);
		move(LINES - 1, used);
	}
	curs_set(0);
	return key == '\n' ? xstrdup(text_trim(text)) : NULL;
}
