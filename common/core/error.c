#include "error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "text.h"

/* Builds the message aside, so that the arguments may point into `err` itself. */
__attribute__((format(printf, 3, 0))) static void describe(struct error *err, const char *cause,
                                                           const char *format, va_list arguments)
{
    char message[sizeof(err->message)];
    vsnprintf(message, sizeof(message), format, arguments);
    if (cause != NULL) {
        size_t used = strlen(message);
        snprintf(message + used, sizeof(message) - used, ": %s", cause);
    }
    text_store(err->message, sizeof(err->message), message);
}

static enum error_code code_for_errno(int errno_value)
{
    switch (errno_value) {
    case ENOENT:
        return ERR_NO_PATH;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERR_FORBIDDEN;
    case EEXIST:
        return ERR_EXISTS;
    case ENOTEMPTY:
    case EBUSY:
        return ERR_CONFLICT;
    case ENOSPC:
    case EDQUOT:
        return ERR_DISK_FULL;
    case E2BIG:
    case EFBIG:
        return ERR_TOO_LARGE;
    case EINVAL:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOEXEC:
    case ENOTDIR:
        return ERR_INVALID;
    default:
        return ERR_INTERNAL;
    }
}

bool error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(err, NULL, format, arguments);
    va_end(arguments);
    err->code = code;
    return error_detail(err, "");
}

bool error_system(struct error *err, int errno_value, const char *format, ...)
{
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    describe(err, strerror_r(errno_value, cause, sizeof(cause)), format, arguments);
    va_end(arguments);
    err->code = code_for_errno(errno_value);
    return error_detail(err, "");
}

bool error_wrap(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(err, err->message, format, arguments);
    va_end(arguments);
    return false;
}

bool error_detail(struct error *err, const char *detail)
{
    text_store(err->detail, sizeof(err->detail), detail);
    return false;
}

bool error_invalid(struct error *err, const char *field, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(err, NULL, format, arguments);
    va_end(arguments);
    err->code = ERR_INVALID;
    return error_detail(err, field);
}

bool error_outcome_unknown(const struct error *err)
{
    return err->code == ERR_TIMEOUT || err->code == ERR_DISCONNECTED;
}
