#include "screen.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "common/core/memory.h"

static const struct screen_size default_size = {80, 24};

static const char plain_screen[] = "\033[?1047l"                /* the main screen */
                                   "\033[?25h"                  /* a visible cursor */
                                   "\033[?1000;1002;1003;1006l" /* no mouse reports */
                                   "\033[?2004l"                /* no marks around pastes */
                                   "\033[?1l\033>"              /* ordinary arrows and keypad */
                                   "\033[m\n";                  /* no colours */

/* Those that end the process, and that interrupt.h does not catch. */
static const int fatal_signals[] = {SIGABRT, SIGALRM, SIGBUS,  SIGFPE, SIGILL,
                                    SIGSEGV, SIGUSR1, SIGUSR2, SIGXCPU};

static struct termios original_mode;
static bool is_raw;

struct screen_size screen_size(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0) {
            return (struct screen_size){size.ws_col, size.ws_row};
        }
    }
    return default_size;
}

static void on_fatal_signal(int number)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &original_mode);
    raise(number);
}

void screen_make_raw(void)
{
    if (is_raw || tcgetattr(STDIN_FILENO, &original_mode) != 0) {
        return;
    }
    struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        sigaction(fatal_signals[i], &action, NULL);
    }
    struct termios raw_mode = original_mode;
    cfmakeraw(&raw_mode);
    is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw_mode) == 0;
}

void screen_restore(bool program_cut_off)
{
    if (!is_raw) {
        return;
    }
    is_raw = false;
    tcsetattr(STDIN_FILENO, TCSANOW, &original_mode);
    if (program_cut_off && isatty(STDOUT_FILENO)) {
        fputs(plain_screen, stdout);
        fflush(stdout);
    }
}
