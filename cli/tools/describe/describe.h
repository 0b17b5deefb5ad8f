/* What the build makes of the tables of commands and settings. */
#pragma once

#include <stdio.h>

#include "command.h"
#include "common/host/setting_table.h"

struct daemon_name {
    enum program program;
    const char *name;
};

/* Ends with a zeroed one. */
extern const struct daemon_name daemon_names[];

/* The daemons that read a setting, separated by commas, for free(). */
char *readers_of(const struct setting *setting);

/* Whether it makes sense in the file that all daemons share. */
bool belongs_in_file(const struct setting *setting);

/* Every setting with its help. Those that were given are set, and the others commented out. */
void print_settings_file(FILE *out);

void print_settings_page(FILE *out);
void print_command_page(FILE *out);
void print_daemon_page(const struct daemon_name *daemon, const char *summary, FILE *out);

void print_bash_completion(FILE *out);
void print_fish_completion(FILE *out);
void print_zsh_completion(FILE *out);

typedef void (*command_fn)(const char *title, const struct command_definition *command, FILE *out);
typedef void (*flag_fn)(const struct flag *flag, FILE *out);

/* `warren` and everything under it. A title is such as "warren job ls". */
void for_each_command(command_fn visit, FILE *out);

void for_each_flag(const struct command_definition *command, flag_fn visit, FILE *out);

/* A program's settings, as flags whose help ends with the default. */
void for_each_setting(enum program program, flag_fn visit, FILE *out);
