#include "findings.h"

#include "common/core/memory.h"
#include "common/core/text.h"

static const char *level_name(enum level level)
{
    static const char *const names[LEVEL_COUNT] = {"ok", "advice", "warning", "failure"};
    return names[level];
}

/* Takes `message`, in which a path may have bytes that JSON cannot. */
static void append(struct findings *findings, const char *check, enum level level,
                   const char *remedy, char *message)
{
    json_t *text = json_string(message);
    if (text == NULL) {
        for (char *byte = message; *byte != '\0'; byte++) {
            *byte = (char)((*byte & 0x80) == 0 ? *byte : '?');
        }
        text = json_string(message);
    }
    json_array_append_new(findings->list,
                          json_pack("{s:s, s:s, s:o, s:s?}", "check", check, "level",
                                    level_name(level), "message", text, "remedy", remedy));
    findings->counts[level]++;
    free(message);
}

void findings_pass(struct findings *findings, const char *check, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(findings, check, LEVEL_OK, NULL, text_vformat(format, arguments));
    va_end(arguments);
}

void findings_add(struct findings *findings, const char *check, enum level level,
                  const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(findings, check, level, remedy, text_vformat(format, arguments));
    va_end(arguments);
}
