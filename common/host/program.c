#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/core/memory.h"

#define DIGITS "0123456789"

enum {
    OUTPUT_MAX = 16 * 1024,
    SILENCE_MAX_MS = 30000,
};

/* Returns whether the output came to its end. */
static bool read_output(int fd, struct buffer *output)
{
    struct pollfd watch = {.fd = fd, .events = POLLIN};
    char chunk[1024];
    while (output->size < OUTPUT_MAX && TEMP_FAILURE_RETRY(poll(&watch, 1, SILENCE_MAX_MS)) > 0) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        if (got <= 0) {
            return true;
        }
        buffer_append(output, BYTES_OF(chunk, got));
    }
    return false;
}

bool program_run(char *const *argv, struct buffer *output, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return error_system(err, errno, "cannot make a pipe");
    }
    AUTO_CLOSE int reader = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t pid = 0;
    int status = posix_spawn(&pid, argv[0], &actions, NULL, argv, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (status != 0) {
        return error_system(err, status, "cannot run %s", argv[0]);
    }
    if (!read_output(reader, output)) {
        kill(pid, SIGKILL);
    }
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0) {
        return true;
    }
    const char *text = buffer_text(output);
    return error_set(err, ERR_INTERNAL, "%s failed: %.*s", argv[0], (int)strcspn(text, "\n"), text);
}

bool program_version(const char *path, struct version *version, struct error *err)
{
    AUTO_BUFFER output = {0};
    if (!program_run((char *[]){(char *)path, "--version", NULL}, &output, err)) {
        return false;
    }
    const char *number = strpbrk(buffer_text(&output), DIGITS);
    while (number != NULL && number[strspn(number, DIGITS)] != '.') {
        number = strpbrk(number + strspn(number, DIGITS), DIGITS);
    }
    if (number == NULL) {
        return error_set(err, ERR_INTERNAL, "%s --version gives no version", path);
    }
    snprintf(version->text, sizeof(version->text), "%.*s", (int)strspn(number, DIGITS "."), number);
    return true;
}

bool version_is_before(const char *version, const char *other)
{
    return strverscmp(version, other) < 0;
}
