/* The certificate is appended to the image's own bundles, which is all that most programs need.
 * Variables lead the rest to a bundle, and a link keeps the certificate in it when a package makes
 * it anew. All that is slow happens at boot, since the certificate comes on the path of a create.
 */
#include "trust.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/core/log.h"
#include "common/core/loop.h"
#include "common/core/memory.h"
#include "common/core/text.h"

#define OWN_PATH "/run/warren/ca.pem"
#define USUAL_BUNDLE "/etc/ssl/certs/ca-certificates.crt"
#define SUDO_RULE_PATH "/etc/sudoers.d/warren"
/* Comes before the certificate in a bundle, so that a later boot finds it. */
#define HEADING "\n# Warren's egress gateway\n"
#define END_OF_CERTIFICATE "-----END CERTIFICATE-----\n"

enum {
    FILE_MODE = 0644,
    FOLDER_MODE = 0755,
    SUDO_RULE_MODE = 0440,
    BUNDLE_SIZE_MAX = 8 * MIB,
    /* By then the create has been answered. A request that comes sooner settles it first. */
    SOON_MS = 20,
};

/* Debian's and Alpine's, Red Hat's, SUSE's, and OpenSSL's own. */
static const char *const known_bundles[] = {
    USUAL_BUNDLE,
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

static const char *const folders[] = {
    "/etc/ssl",
    "/etc/ssl/certs",
    "/etc/sudoers.d",
    "/usr",
    "/usr/local",
    "/usr/local/share",
    "/usr/local/share/ca-certificates",
};

/* What update-ca-certificates and update-ca-trust read. */
static const char *const sources[] = {
    "/usr/local/share/ca-certificates/warren.crt",
    "/etc/pki/ca-trust/source/anchors/warren.crt",
};

static struct variable variables[] = {
    {"NODE_EXTRA_CA_CERTS", OWN_PATH},
    {"DENO_CERT", OWN_PATH},
    /* These name the first bundle. */
    {"SSL_CERT_FILE", NULL},
    {"REQUESTS_CA_BUNDLE", NULL},
    {"CURL_CA_BUNDLE", NULL},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", NULL},
};

static struct {
    const char *bundles[COUNT_OF(known_bundles)]; /* each is another file */
    size_t bundle_count;
    char *certificate;
    char *pending;
    struct timer *timer;
} trust;

static bool write_text(const char *path, int flags, mode_t mode, const char *text)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC | flags, mode);
    return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

/* Cuts the first stretch from `start` to the end of a certificate. Opening the bundle for writing
 * also copies it out of the image. */
static bool cut_from_bundle(const char *path, const char *start)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_size > BUNDLE_SIZE_MAX) {
        return false;
    }
    AUTO_FREE char *text = NEW_ARRAY(char, status.st_size + 1);
    if (read(fd, text, status.st_size) != status.st_size) {
        return false;
    }
    const char *found = strstr(text, start);
    const char *end = found == NULL ? NULL : strstr(found, END_OF_CERTIFICATE);
    if (end == NULL) {
        return true;
    }
    const char *rest = end + strlen(END_OF_CERTIFICATE);
    off_t offset = found - text;
    return pwrite(fd, rest, strlen(rest), offset) >= 0 &&
           ftruncate(fd, offset + (off_t)strlen(rest)) == 0;
}

static bool is_listed(const struct stat *file)
{
    for (size_t i = 0; i < trust.bundle_count; i++) {
        struct stat other;
        if (stat(trust.bundles[i], &other) == 0 && other.st_ino == file->st_ino) {
            return true;
        }
    }
    return false;
}

/* A disk that has been used holds the certificate of its last sandbox. */
static void find_bundles(void)
{
    trust.bundle_count = 0;
    for (size_t i = 0; i < COUNT_OF(known_bundles); i++) {
        struct stat file;
        if (stat(known_bundles[i], &file) == 0 && S_ISREG(file.st_mode) && !is_listed(&file)) {
            cut_from_bundle(known_bundles[i], HEADING);
            trust.bundles[trust.bundle_count++] = known_bundles[i];
        }
    }
    if (trust.bundle_count == 0) {
        trust.bundles[trust.bundle_count++] = USUAL_BUNDLE;
    }
}

static void name_variables(void)
{
    AUTO_BUFFER rule = {0};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (!text_equal(variables[i].value, OWN_PATH)) {
            variables[i].value = trust.bundles[0];
        }
        buffer_printf(&rule, "Defaults env_keep += \"%s\"\n", variables[i].name);
    }
    write_text(SUDO_RULE_PATH, O_TRUNC, SUDO_RULE_MODE, buffer_text(&rule));
}

void trust_setup(void)
{
    free(TAKE(trust.certificate));
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        mkdir(folders[i], FOLDER_MODE);
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        if (symlink(OWN_PATH, sources[i]) != 0) {
            continue; /* it is there, or the image is of another kind */
        }
    }
    find_bundles();
    name_variables();
}

bool trust_add(const char *certificate, struct error *err)
{
    if (text_is_empty(certificate) || text_equal(certificate, trust.certificate)) {
        return true;
    }
    if (!write_text(OWN_PATH, O_TRUNC, FILE_MODE, certificate)) {
        return error_system(err, errno, "cannot write " OWN_PATH);
    }
    free(trust.certificate);
    trust.certificate = text_copy(certificate);
    AUTO_FREE char *entry = text_format(HEADING "%s", certificate);
    for (size_t i = 0; i < trust.bundle_count; i++) {
        if (!write_text(trust.bundles[i], O_APPEND, FILE_MODE, entry)) {
            return error_system(err, errno, "cannot add to %s", trust.bundles[i]);
        }
    }
    return true;
}

void trust_settle(void)
{
    AUTO_FREE char *certificate = TAKE(trust.pending);
    struct error err;
    if (!trust_add(certificate, &err)) {
        log_warn("%s", err.message);
    }
}

static void on_due(void *context)
{
    trust_settle();
}

void trust_add_soon(const char *certificate)
{
    if (text_is_empty(certificate)) {
        return;
    }
    if (trust.timer == NULL) {
        trust.timer = timer_new(on_due, NULL);
    }
    free(trust.pending);
    trust.pending = text_copy(certificate);
    timer_start(trust.timer, SOON_MS);
}

bool trust_remove(struct error *err)
{
    AUTO_FREE char *certificate = TAKE(trust.certificate);
    unlink(OWN_PATH);
    for (size_t i = 0; certificate != NULL && i < trust.bundle_count; i++) {
        /* A bundle that was made anew has it without the heading. */
        const char *bundle = trust.bundles[i];
        if (access(bundle, F_OK) == 0 &&
            (!cut_from_bundle(bundle, HEADING) || !cut_from_bundle(bundle, certificate))) {
            return error_system(err, errno, "cannot take the gateway's CA out of %s", bundle);
        }
    }
    return true;
}

void trust_rehearse(void)
{
    free(TAKE(trust.pending));
    struct stat before;
    if (trust.certificate != NULL || stat(trust.bundles[0], &before) != 0) {
        return;
    }
    bool undone = write_text(OWN_PATH, O_TRUNC, FILE_MODE, HEADING) &&
                  write_text(trust.bundles[0], O_APPEND, FILE_MODE, "\n") &&
                  truncate(trust.bundles[0], before.st_size) == 0;
    if (!undone) {
        log_debug("cannot rehearse the adding of a CA");
    }
    unlink(OWN_PATH);
}

struct variable_list trust_variables(void)
{
    return (struct variable_list){variables, trust.certificate == NULL ? 0 : COUNT_OF(variables)};
}
