/* A line of flags, with spaces between them, and then a settings file. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/host/file.h"
#include "common/host/setting_table.h"
#include "common/host/settings.h"
#include "fuzz.h"

enum {
    FLAGS_MAX = 8,
    EVERY_PROGRAM = PROGRAM_UP | PROGRAM_GATEWAY | PROGRAM_BROKER | PROGRAM_WORKER | PROGRAM_EGRESS,
};

static void check_values(void)
{
    const struct setting *setting;
    for (size_t i = 0; (setting = setting_at(i)) != NULL; i++) {
        const char *given = setting_given(setting);
        if (given != NULL && setting->kind == SETTING_NUMBER) {
            uint64_t number = *(const uint64_t *)setting->value;
            assert(number >= setting->min && number <= setting->max);
            assert(number == strtoull(given, NULL, 10));
        } else if (given != NULL && setting->kind == SETTING_TEXT) {
            assert(text_equal(*(const char *const *)setting->value, given));
        }
    }
}

void fuzz_one(struct bytes input)
{
    AUTO_FREE char *line = take_line(&input);
    AUTO_CLOSE int file = memfd_create("settings", 0);
    struct error err;
    bool is_written = file >= 0 && file_write_all(file, input, &err);
    assert(is_written);

    /* The last --config counts, so no input can have another file read. The flag is there twice,
     * since the one before may take the first for its value. */
    AUTO_FREE char *config = text_format("--config=/proc/self/fd/%d", file);
    char *flags[FLAGS_MAX + 3] = {0};
    size_t count = 0;
    for (char *rest = line; !text_is_empty(rest) && count < FLAGS_MAX;) {
        flags[count++] = strsep(&rest, " ");
    }
    flags[count++] = config;
    flags[count] = config;
    if (settings_load((enum program)EVERY_PROGRAM, flags, &err)) {
        check_values();
    } else {
        assert(err.code == ERR_INVALID && err.message[0] != '\0');
    }
}
