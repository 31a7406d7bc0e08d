/* SPDX-License-Identifier: MIT */
/* The terminal, by way of ncurses. It is put back however the program ends. */
#ifndef TIPTOE_SCREEN_H
#define TIPTOE_SCREEN_H

#include "print/output.h"

#define KEY_ESCAPE 27
#define CONTROL(letter) ((letter)&0x1f)

enum screen_style {
	STYLE_CHOSEN = 1 << 0,
	STYLE_UNDERLINED = 1 << 1,
	STYLE_MARKS_CUT =
		1 << 2, /* with a ~, so that part of a number does not pass for all of it */
};

/* Returns -1 after reporting why not. Until the end, messages go to screen_message(). */
int screen_begin(void);
void screen_end(void);

/* The latest, which the caller frees; or NULL. Any thread may have reported it. */
char *screen_message(void);
void screen_clear_message(void);

/* ncurses' code, or ERR after @ms. Ctrl-C is Escape. */
int screen_key(int ms);

/* Draws @text, which may have colour marks, from its column @skip on. Returns the columns used. */
int screen_put(int line, int column, int width, size_t skip, unsigned int style, const char *text);
int screen_printf(int line, int column, int width, unsigned int style, const char *format, ...)
	PRINTF_LIKE(5);

/* Reads a line on the last row, which the caller frees. NULL if it was given up. */
char *screen_prompt(const char *label, const char *initial);

#endif
