/* The user's terminal. */
#pragma once

#include <stdbool.h>

struct screen_size {
    unsigned columns;
    unsigned rows;
};

/* 80 by 24 if there is no terminal. */
struct screen_size screen_size(void);

/* If stdin is a terminal, passes every key through untouched, until screen_restore or a crash. */
void screen_make_raw(void);

/* With `program_cut_off`, it also undoes what a full-screen program had no chance to. */
void screen_restore(bool program_cut_off);
