#include "keys.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"
#include "common/host/file.h"

#define KEY_PREFIX "e2b_" /* E2B's clients accept no other */

enum {
    KEY_DIGITS = 40,
    KEY_DIGITS_MIN = 32,
    LINE_FILE_MAX = 256,
    PRIVATE_FILE = 0600,
};

char *line_file_read(const char *path, struct error *err)
{
    AUTO_BUFFER content = {0};
    if (!file_read(path, LINE_FILE_MAX, &content, err)) {
        return NULL;
    }
    const char *text = buffer_text(&content);
    return text_of_bytes(BYTES_OF(text, strcspn(text, "\n")));
}

char *first_key_ensure(const char *folder, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" FIRST_KEY_FILE, folder);
    if (access(path, F_OK) != 0) {
        AUTO_FREE char *line = text_format(KEY_PREFIX "%.*s\n", KEY_DIGITS, digest_random().hex);
        if (!file_replace(path, bytes_of_text(line), PRIVATE_FILE, err)) {
            return NULL;
        }
    }
    AUTO_FREE char *key = line_file_read(path, err);
    if (key == NULL) {
        return NULL;
    }
    const char *digits = text_after(key, KEY_PREFIX);
    if (digits == NULL || strlen(digits) < KEY_DIGITS_MIN ||
        digits[strspn(digits, "0123456789abcdef")] != '\0') {
        error_set(err, ERR_INVALID,
                  "%s does not hold a key (" KEY_PREFIX
                  " and at least %d hex digits); remove it to get a new one",
                  path, KEY_DIGITS_MIN);
        return NULL;
    }
    return TAKE(key);
}

static bool sync_path(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || error_system(err, errno, "cannot save %s", path);
}

/* Redis may soon hold what only this key opens, so it is on the disk before that. */
bool secrets_key_ensure(const char *folder, struct error *err)
{
    AUTO_FREE char *path = text_format("%s/" SECRETS_KEY_FILE, folder);
    if (access(path, F_OK) == 0) {
        return true;
    }
    AUTO_FREE char *line = text_format("%s\n", digest_random().hex);
    return file_replace(path, bytes_of_text(line), PRIVATE_FILE, err) && sync_path(path, err) &&
           sync_path(folder, err);
}

bool env_file_write(const char *path, const struct address *address, const char *key,
                    struct error *err)
{
    AUTO_FREE char *domain = text_format("localhost:%s", address->port);
    /* A URL left unset would send E2B's clients, with our key, to E2B's own service. */
    const char *const variables[][2] = {
        {"WARREN_URL", address->url},
        {"WARREN_API_KEY", key},
        {"SPACE_API_URL", address->url},
        {"SPACE_DATA_PLANE_URL", address->url},
        {"SPACE_API_TOKEN", key},
        {"E2B_API_URL", address->url},
        {"E2B_SANDBOX_URL", address->url},
        {"E2B_VOLUME_API_URL", address->url},
        {"E2B_DOMAIN", domain},
        {"E2B_API_KEY", key},
    };
    AUTO_BUFFER content = {0};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        buffer_printf(&content, "export %s=%s\n", variables[i][0], variables[i][1]);
    }
    return file_replace(path, buffer_bytes(&content), PRIVATE_FILE, err);
}
