/* warren-service STEP [FLAGS]: what the systemd units do beside running the daemons.
 *
 *   check      only reads the settings
 *   prepare    makes the keys that are missing, and the file that leads clients to this host
 *   await      returns once this host's worker takes sandboxes
 *   evacuate   suspends this host's sandboxes
 *
 * Its flags are those of `warren up`. */
#include <ctype.h>
#include <curl/curl.h>
#include <unistd.h>
#include <uv.h>

#include "common/core/clock.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/daemon.h"
#include "common/host/digest.h"
#include "common/host/file.h"
#include "common/host/program.h"
#include "common/host/settings.h"
#include "up/keys.h"
#include "up/paths.h"
#include "up/readiness.h"

#define ENV_FILE SYSTEM_DATA_DIR "/env"
/* The broker's unit reads it. */
#define KEY_DIGEST_FILE "/run/warren/first-key.env"

enum {
    POLL_MS = 1000,
    PRIVATE_FILE = 0600,
    STATUS_BAD_SETTINGS = 2,
};

/* How this host's own gateway is reached. */
struct local_api {
    struct address address;
    char *key;
    char node[ID_MAX + 1];
};

static bool check(struct local_api *api, struct error *err)
{
    return true;
}

/* Only the operator knows a key whose digest is set by hand. */
static bool can_use_api(void)
{
    return text_is_empty(settings.first_key_sha256);
}

static bool find_api(struct local_api *api, struct error *err)
{
    text_store(api->node, sizeof(api->node), settings.node_name);
    if (text_is_empty(api->node)) {
        gethostname(api->node, ID_MAX);
        for (char *letter = api->node; *letter != '\0'; letter++) {
            *letter = (char)tolower((unsigned char)*letter);
        }
    }
    api->key = first_key_ensure(SYSTEM_DATA_DIR, err);
    if (api->key == NULL || !address_parse(settings.listen, &api->address, err)) {
        return false;
    }
    if (!text_is_empty(settings.tls_certificate)) {
        AUTO_FREE char *url = text_format("https%s", text_after(api->address.url, "http"));
        text_store(api->address.url, sizeof(api->address.url), url);
    }
    return true;
}

static bool prepare(struct local_api *api, struct error *err)
{
    if (!secrets_key_ensure(SYSTEM_DATA_DIR, err)) {
        return false;
    }
    if (!can_use_api()) {
        unlink(ENV_FILE);
        unlink(KEY_DIGEST_FILE);
        return true;
    }
    if (!find_api(api, err)) {
        return false;
    }
    AUTO_FREE char *line =
        text_format("WARREN_FIRST_KEY_SHA256=%s\n", digest_sha256(bytes_of_text(api->key)).hex);
    return file_replace(KEY_DIGEST_FILE, bytes_of_text(line), PRIVATE_FILE, err) &&
           env_file_write(ENV_FILE, &api->address, api->key, err);
}

static bool check_daemons_run(struct error *err)
{
    static char systemctl[] = "/usr/bin/systemctl";
    static char is_active[] = "is-active";
    static const char *const daemons[] = {"broker", "gateway", "worker"};
    for (size_t i = 0; i < COUNT_OF(daemons); i++) {
        AUTO_FREE char *unit = text_format("warren-%s", daemons[i]);
        AUTO_BUFFER state = {0};
        if (!program_run((char *[]){systemctl, is_active, unit, NULL}, &state, err)) {
            return error_set(err, ERR_UNAVAILABLE, "%s is not running: see `journalctl -u %s`",
                             unit, unit);
        }
    }
    return true;
}

/* The unit's timeout bounds it. */
static bool await(struct local_api *api, struct error *err)
{
    if (!can_use_api()) {
        return check_daemons_run(err);
    }
    if (!find_api(api, err)) {
        return false;
    }
    while (check_daemons_run(err)) {
        struct readiness readiness;
        readiness_ask(api->address.url, api->key, api->node, &readiness);
        if (readiness.ready_workers > 0) {
            return true;
        }
        if (readiness.worker_has_problem) {
            return error_set(err, ERR_UNAVAILABLE, "%s", readiness.obstacle);
        }
        uv_sleep(POLL_MS);
    }
    return false;
}

static bool evacuate(struct local_api *api, struct error *err)
{
    if (!can_use_api()) {
        fputs("first_key_sha256 is set, so there is no key to suspend sandboxes with\n", stderr);
        return true;
    }
    if (!find_api(api, err)) {
        return false;
    }
    uint64_t since_ms = clock_steady_ms();
    size_t left = 0;
    while ((left = readiness_evacuate(api->address.url, api->key, api->node)) > 0) {
        if (clock_steady_ms() - since_ms >= settings.suspend_timeout_ms) {
            return error_set(err, ERR_TIMEOUT,
                             "suspend_timeout is over, and sandboxes still run: %zu", left);
        }
        uv_sleep(POLL_MS);
    }
    return true;
}

static const struct {
    const char *name;
    bool (*run)(struct local_api *api, struct error *err);
} steps[] = {{"check", check}, {"prepare", prepare}, {"await", await}, {"evacuate", evacuate}};

static _Noreturn void fail(const char *message, int status)
{
    fprintf(stderr, "warren-service: %s\n", message);
    daemon_exit(status);
}

int main(int argc, char **argv)
{
    size_t step = 0;
    while (step < COUNT_OF(steps) && !text_equal(steps[step].name, argv[1])) {
        step++;
    }
    if (step == COUNT_OF(steps)) {
        fail("expected check, prepare, await or evacuate", STATUS_BAD_SETTINGS);
    }
    struct error err;
    if (!settings_load(PROGRAM_UP, argv + 2, &err)) {
        fail(err.message, STATUS_BAD_SETTINGS);
    }
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct local_api api = {0};
    bool succeeded = steps[step].run(&api, &err);
    free(api.key);
    if (!succeeded) {
        fail(err.message, EXIT_FAILURE);
    }
    daemon_exit(EXIT_SUCCESS);
}
