#include "jail.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "files/path.h"
#include "schemas/guest_paths.h"

enum {
    EXIT_CODE_NOT_RUN = 127,
    EXIT_CODE_SIGNAL_BASE = 128,
};

static int outside = -1;

bool jail_enter(const char *folder, struct error *err)
{
    outside = open("/", O_PATH | O_CLOEXEC);
    return (outside >= 0 && chdir(folder) == 0 && chroot(".") == 0) ||
           path_error(err, errno, "enter", folder);
}

void jail_leave(void)
{
    if (outside >= 0 && (fchdir(outside) != 0 || chroot(".") != 0 || chdir(BUILD_FOLDER) != 0)) {
        perror("cannot leave the image");
        _exit(EXIT_FAILURE);
    }
    descriptor_release(&outside);
}

pid_t jail_spawn_outside(const char *const *argv, int input, int output, struct error *err)
{
    pid_t child = fork();
    if (child < 0) {
        path_error(err, errno, "run", argv[0]);
    } else if (child == 0) {
        jail_leave();
        /* The tool's own standard output carries its result. */
        if ((input < 0 || dup2(input, STDIN_FILENO) >= 0) &&
            dup2(output < 0 ? STDERR_FILENO : output, STDOUT_FILENO) >= 0) {
            execvp(argv[0], (char *const *)argv);
        }
        perror(argv[0]);
        _exit(EXIT_CODE_NOT_RUN);
    }
    return child;
}

int jail_await(pid_t child)
{
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
        return EXIT_CODE_NOT_RUN;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_CODE_SIGNAL_BASE + WTERMSIG(status);
}
