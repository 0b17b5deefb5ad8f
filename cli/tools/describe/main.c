/* warren-describe OUT BIN SETTINGS: a step of the build. It writes the manual pages, the shells'
 * completions and the commented settings file into OUT. BIN holds the daemons, and SETTINGS is a
 * file of the values that are to be set. */
#include <errno.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/daemon.h"
#include "common/host/file.h"
#include "common/host/program.h"
#include "describe.h"

static const struct {
    const char *name;
    void (*print)(FILE *out);
} documents[] = {
    {"warren.conf", print_settings_file},   {"warren.conf.5", print_settings_page},
    {"warren.1", print_command_page},       {"warren.bash", print_bash_completion},
    {"warren.fish", print_fish_completion}, {"_warren", print_zsh_completion},
};

static FILE *begin(const char *path, struct error *err)
{
    FILE *out = fopen(path, "we");
    if (out == NULL) {
        error_system(err, errno, "cannot make %s", path);
    }
    return out;
}

static bool finish(FILE *out, const char *path, struct error *err)
{
    bool has_failed = ferror(out) != 0;
    return (fclose(out) == 0 && !has_failed) || error_system(err, errno, "cannot write %s", path);
}

static bool write_documents(const char *folder, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        AUTO_FREE char *path = text_format("%s/%s", folder, documents[i].name);
        FILE *out = begin(path, err);
        if (out == NULL) {
            return false;
        }
        documents[i].print(out);
        if (!finish(out, path, err)) {
            return false;
        }
    }
    return true;
}

/* Its summary is the paragraph after the usage line of its own help. */
static bool write_daemon_page(const char *folder, const char *bin, const struct daemon_name *daemon,
                              struct error *err)
{
    static char help_flag[] = "--help";
    AUTO_FREE char *program = text_format("%s/warren-%s", bin, daemon->name);
    AUTO_BUFFER help = {0};
    if (!program_run((char *[]){program, help_flag, NULL}, &help, err)) {
        return false;
    }
    const char *start = text_after(strstr(buffer_text(&help), "\n\n"), "\n\n");
    if (start == NULL) {
        return error_set(err, ERR_INVALID, "the help of %s has no summary", program);
    }
    AUTO_FREE char *summary = text_of_bytes(BYTES_OF(start, strcspn(start, "\n")));
    AUTO_FREE char *path = text_format("%s/warren-%s.8", folder, daemon->name);
    FILE *out = begin(path, err);
    if (out == NULL) {
        return false;
    }
    print_daemon_page(daemon, summary, out);
    return finish(out, path, err);
}

static bool describe(const char *folder, const char *bin, const char *values, struct error *err)
{
    AUTO_FREE char *config = text_format("--config=%s", values);
    clearenv(); /* the builder's own WARREN_ variables must not end up in the file */
    if (!settings_load(PROGRAM_UP, (char *[]){config, NULL}, err) ||
        !folder_make(folder, 0755, err) || !write_documents(folder, err)) {
        return false;
    }
    for (const struct daemon_name *daemon = daemon_names; daemon->name != NULL; daemon++) {
        if (!write_daemon_page(folder, bin, daemon, err)) {
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    struct error err = {.message = "expected OUT BIN SETTINGS"};
    if (argc != 4 || !describe(argv[1], argv[2], argv[3], &err)) {
        fprintf(stderr, "warren-describe: %s\n", err.message);
        daemon_exit(EXIT_FAILURE);
    }
    daemon_exit(EXIT_SUCCESS);
}
