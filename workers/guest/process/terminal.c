#include "terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "common/core/memory.h"

enum {
    OPEN_FLAGS = O_RDWR | O_NOCTTY | O_CLOEXEC,
};

bool terminal_resize(int master, const struct terminal_size *size, struct error *err)
{
    if (size->columns == 0 || size->rows == 0 || size->columns > UINT16_MAX ||
        size->rows > UINT16_MAX) {
        return error_invalid(err, "pty", "a terminal has 1 to %d columns and rows", UINT16_MAX);
    }
    struct winsize window = {.ws_row = (uint16_t)size->rows, .ws_col = (uint16_t)size->columns};
    if (ioctl(master, TIOCSWINSZ, &window) != 0) {
        return error_system(err, errno, "cannot resize the terminal");
    }
    return true;
}

/* So that backspace erases a whole character. */
static bool expect_utf8(int master)
{
    struct termios modes;
    if (tcgetattr(master, &modes) != 0) {
        return false;
    }
    modes.c_iflag |= IUTF8;
    return tcsetattr(master, TCSANOW, &modes) == 0;
}

bool terminal_open(const struct terminal_size *size, int *master, int *slave, struct error *err)
{
    AUTO_CLOSE int fd = open("/dev/ptmx", OPEN_FLAGS);
    if (fd < 0 || unlockpt(fd) != 0 || !expect_utf8(fd)) {
        return error_system(err, errno, "cannot make a terminal");
    }
    if (!terminal_resize(fd, size, err)) {
        return false;
    }
    *slave = ioctl(fd, TIOCGPTPEER, OPEN_FLAGS);
    if (*slave < 0) {
        return error_system(err, errno, "cannot open the terminal");
    }
    *master = descriptor_take(&fd);
    return true;
}
