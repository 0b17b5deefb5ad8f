#include "values.h"

#include <signal.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"

enum {
    SIZE_DIGITS_MAX = 9,
    SIGNAL_NUMBER_MAX = 64,
};

static const char decimal_characters[] = "0123456789.";

static double unit_in_mebibytes(const char *unit)
{
    static const struct {
        const char *name;
        double mebibytes;
    } units[] = {
        {"", 1}, {"m", 1}, {"mb", 1}, {"mib", 1}, {"g", 1024}, {"gb", 1024}, {"gib", 1024},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0) {
            return units[i].mebibytes;
        }
    }
    return 0;
}

bool value_mebibytes(const char *text, uint64_t *mebibytes, struct error *err)
{
    size_t length = strspn(text, decimal_characters);
    char *unit = NULL;
    double number = strtod(text, &unit);
    double size = number * unit_in_mebibytes(unit);
    if (length == 0 || length > SIZE_DIGITS_MAX || unit != text + length || size < 1) {
        return error_set(err, ERR_INVALID, "`%s` is not a size such as 512m or 2g", text);
    }
    *mebibytes = (uint64_t)size;
    return true;
}

bool value_milliseconds(const char *text, uint64_t *milliseconds, struct error *err)
{
    bool has_unit = text[strspn(text, decimal_characters)] != '\0';
    AUTO_FREE char *duration = text_format("%s%s", text, has_unit ? "" : "s");
    return text_to_duration(duration, milliseconds) ||
           error_set(err, ERR_INVALID, "`%s` is not a time such as 30s, 5m or 2h", text);
}

bool value_signal(const char *text, int *number, struct error *err)
{
    uint64_t typed = 0;
    if (text_to_number(text, SIGNAL_NUMBER_MAX, &typed) && typed > 0) {
        *number = (int)typed;
        return true;
    }
    const char *name = strncasecmp(text, "SIG", strlen("SIG")) == 0 ? text + strlen("SIG") : text;
    for (*number = 1; *number <= SIGNAL_NUMBER_MAX; (*number)++) {
        if (sigabbrev_np(*number) != NULL && strcasecmp(sigabbrev_np(*number), name) == 0) {
            return true;
        }
    }
    return error_set(err, ERR_INVALID, "`%s` is not a signal such as TERM or 15", text);
}

bool value_port_mapping(const char *text, struct port_mapping *mapping, struct error *err)
{
    size_t local_length = strcspn(text, ":");
    AUTO_FREE char *local_text = text_of_bytes(BYTES_OF(text, local_length));
    const char *remote_text = text[local_length] == ':' ? text + local_length + 1 : text;
    uint64_t local = 0;
    uint64_t remote = 0;
    if ((local_length > 0 && !text_to_number(local_text, UINT16_MAX, &local)) ||
        !text_to_number(remote_text, UINT16_MAX, &remote) || remote == 0) {
        return error_set(err, ERR_INVALID, "`%s` is not a port such as 80, 8080:80 or :80", text);
    }
    *mapping = (struct port_mapping){(uint16_t)local, (uint16_t)remote};
    return true;
}
