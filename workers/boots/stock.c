#include "stock.h"

#include <errno.h>
#include <fcntl.h>
#include <uv.h>

#include "common/core/clock.h"
#include "common/core/log.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "schemas/stock.h"
#include "store/folders.h"

enum {
    RETRY_MS = 60 * 1000,
};

static struct {
    uv_process_t process;
    bool is_running;
    bool has_succeeded;
    uint64_t retry_at_ms;
    char *log_path;
    struct error problem;
} stock;

static void note_failure(void)
{
    stock.retry_at_ms = clock_steady_ms() + RETRY_MS;
    log_warn("cannot build a stock template: %s", stock.problem.message);
}

static void on_closed(uv_handle_t *handle)
{
    stock.is_running = false;
}

static void on_recipe_exit(uv_process_t *process, int64_t status, int signal)
{
    stock.has_succeeded = status == 0 && signal == 0;
    stock.problem = (struct error){0};
    if (!stock.has_succeeded) {
        error_set(&stock.problem, ERR_NO_TEMPLATE, "its recipe failed, as %s tells",
                  stock.log_path);
        note_failure();
    }
    uv_close((uv_handle_t *)process, on_closed);
}

static bool run_recipe(const char *name, struct error *err)
{
    free(stock.log_path);
    stock.log_path = text_format("%s/building-%s.log", folders.state, name);
    AUTO_CLOSE int output = open(stock.log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (output < 0) {
        return error_system(err, errno, "cannot write %s", stock.log_path);
    }
    AUTO_FREE char *recipe =
        text_format("%s/share/warren/templates/%s/build", folders.installation, name);
    char *arguments[] = {recipe, folders.cache, NULL};
    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_INHERIT_FD, .data.fd = output},
        {.flags = UV_INHERIT_FD, .data.fd = output},
    };
    const uv_process_options_t options = {
        .exit_cb = on_recipe_exit,
        .file = recipe,
        .args = arguments,
        .stdio = stdio,
        .stdio_count = COUNT_OF(stdio),
    };
    stock.is_running = true;
    int status = uv_spawn(uv_default_loop(), &stock.process, &options);
    if (status != 0) {
        uv_close((uv_handle_t *)&stock.process, on_closed);
        return error_system(err, -status, "cannot run %s", recipe);
    }
    return true;
}

void stock_build(const char *name)
{
    bool is_due =
        !stock.is_running && !stock.has_succeeded && clock_steady_ms() >= stock.retry_at_ms;
    if (is_due && text_equal(name, INTERPRETER_TEMPLATE) && !run_recipe(name, &stock.problem)) {
        note_failure();
    }
}

const char *stock_problem(void)
{
    return text_is_empty(stock.problem.message) ? NULL : stock.problem.message;
}
