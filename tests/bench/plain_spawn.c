/* Runs in a guest, and prints the milliseconds that each of COUNT runs of `true` took, when nothing
 * is done but what any exec must do: a search of PATH, a session, a folder, and two pipes. */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void run_true(void)
{
    int output[2];
    int errors[2];
    if (pipe2(output, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0) {
        err(EXIT_FAILURE, "cannot make pipes");
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors[1], STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, "/home/user");
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    pid_t pid = 0;
    int failure =
        posix_spawnp(&pid, "true", &actions, &attributes, (char *[]){"true", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(output[1]);
    close(errors[1]);
    int status = 0;
    char byte = 0;
    if (failure != 0 || waitpid(pid, &status, 0) != pid || status != 0 ||
        read(output[0], &byte, 1) != 0 || read(errors[0], &byte, 1) != 0) {
        errx(EXIT_FAILURE, "`true` failed");
    }
    close(output[0]);
    close(errors[0]);
}

int main(int argc, char **argv)
{
    for (long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        double start = now_ms();
        run_true();
        printf("%f\n", now_ms() - start);
    }
    return EXIT_SUCCESS;
}
