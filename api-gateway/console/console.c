#include "console.h"

#include <string.h>

#include "common/core/text.h"
#include "native/errors.h"

static const struct http_header security_headers[] = {
    /* Trusted types make the browser refuse markup, should a page ever be handed some. */
    {"content-security-policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types default"},
    /* A guest's page that opens the console gets no handle on its window. */
    {"cross-origin-opener-policy", "same-origin"},
    {"cross-origin-resource-policy", "same-origin"},
    {"referrer-policy", "no-referrer"},
};

static const char *content_type_of(const char *path)
{
    static const struct {
        const char *extension;
        const char *type;
    } types[] = {
        {".css", "text/css; charset=utf-8"},
        {".html", "text/html; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (text_equal(strrchr(path, '.'), types[i].extension)) {
            return types[i].type;
        }
    }
    return "application/octet-stream";
}

static void send_asset(struct request *request, struct console_asset *asset)
{
    if (text_is_empty(asset->digest.hex)) {
        asset->digest = digest_sha256(bytes_of_text(asset->text));
    }
    AUTO_FREE char *etag = text_format("\"%s\"", asset->digest.hex);
    http_add_header(request->exchange, "etag", etag);
    /* The browser asks each time, so that it never mixes the files of two releases. */
    http_add_header(request->exchange, "cache-control", "no-cache");
    if (text_equal(request_header(request, "if-none-match"), etag)) {
        request_reply_empty(request, 304);
    } else {
        request_reply_bytes(request, 200, content_type_of(asset->path), bytes_of_text(asset->text));
    }
}

static void handle_asset(struct request *request)
{
    const char *path = request_parameter(request, "path");
    if (text_is_empty(path)) {
        path = "index.html";
    }
    for (struct console_asset *asset = console_assets; asset->path != NULL; asset++) {
        if (text_equal(asset->path, path)) {
            send_asset(request, asset);
            return;
        }
    }
    request_refuse(request, ERR_NOT_FOUND, "the console has no file %s", path);
}

static void add_security_headers(struct request *request)
{
    for (size_t i = 0; i < COUNT_OF(security_headers); i++) {
        http_add_header(request->exchange, security_headers[i].name, security_headers[i].value);
    }
}

static const struct route routes[] = {
    {"GET", "/console", handle_asset, ACCESS_OPEN, .body = BODY_STREAMED},
    {"GET", "/console/{path...}", handle_asset, ACCESS_OPEN, .body = BODY_STREAMED},
    {0},
};

static const struct route *const tables[] = {routes, NULL};

const struct surface console_surface = {
    .tables = tables,
    .prepare = add_security_headers,
    .send_error = native_send_flat_error,
};
