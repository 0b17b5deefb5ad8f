#include "sniff.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/core/text.h"
#include "common/http/headers.h"
#include "cursor.h"

enum {
    RECORD_TYPE_FIRST = 20,
    RECORD_HANDSHAKE = 22,
    RECORD_TYPE_LAST = 24,
    TLS_MAJOR_VERSION = 3,
    CLIENT_HELLO = 1,
    VERSION_AND_RANDOM_SIZE = 34,
    EXTENSION_SERVER_NAME = 0,
    EXTENSION_ECH = 0xfe0d,
    EXTENSION_ESNI = 0xffce,
};

void host_normalise(struct bytes given, char *host)
{
    if (given.size > 1 && given.data[given.size - 1] == '.') {
        given.size--;
    }
    bool is_sound = given.size <= HOST_NAME_SIZE_MAX;
    for (size_t i = 0; is_sound && i < given.size; i++) {
        is_sound = isgraph(given.data[i]);
        host[i] = (char)tolower(given.data[i]);
    }
    if (is_sound) {
        host[given.size] = '\0';
    } else {
        text_store(host, HOST_NAME_SIZE_MAX + 1, "?");
    }
}

/* Exactly one name: servers differ on which of several counts. */
static bool read_server_name(struct bytes extension, struct sniff *sniff)
{
    struct cursor outer = {.rest = extension};
    struct cursor list = {.rest = cursor_vector(&outer, 2)};
    bool is_host_name = cursor_number(&list, 1) == 0;
    struct bytes name = cursor_vector(&list, 2);
    if (!is_host_name || name.size == 0 || list.rest.size > 0 || outer.rest.size > 0 ||
        sniff->host[0] != '\0') {
        return false;
    }
    host_normalise(name, sniff->host);
    return true;
}

static bool read_client_hello(struct bytes body, struct sniff *sniff)
{
    struct cursor hello = {.rest = body};
    cursor_bytes(&hello, VERSION_AND_RANDOM_SIZE);
    cursor_vector(&hello, 1); /* the session */
    cursor_vector(&hello, 2); /* ciphers */
    cursor_vector(&hello, 1); /* kinds of compression */
    struct cursor extensions = {.rest = hello.rest.size > 0 ? cursor_vector(&hello, 2) : NO_BYTES};
    while (extensions.rest.size > 0) {
        uint32_t type = cursor_number(&extensions, 2);
        struct bytes extension = cursor_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && !read_server_name(extension, sniff)) {
            return false;
        }
        sniff->hides_name |= type == EXTENSION_ECH || type == EXTENSION_ESNI;
    }
    return !hello.overrun && !extensions.overrun && hello.rest.size == 0;
}

/* A ClientHello may be spread over any number of records. */
static enum sniffed sniff_tls(struct bytes first, struct sniff *sniff)
{
    AUTO_BUFFER handshake = {0};
    struct cursor records = {.rest = first};
    for (;;) {
        uint32_t type = cursor_number(&records, 1);
        cursor_bytes(&records, 2);
        struct bytes fragment = cursor_vector(&records, 2);
        if (records.overrun) {
            return SNIFFED_PART;
        }
        if (type != RECORD_HANDSHAKE || fragment.size == 0) {
            return SNIFFED_MALFORMED;
        }
        buffer_append(&handshake, fragment);
        struct cursor message = {.rest = buffer_bytes(&handshake)};
        if (cursor_number(&message, 1) != CLIENT_HELLO) {
            return SNIFFED_MALFORMED;
        }
        struct bytes body = cursor_vector(&message, 3);
        if (!message.overrun) {
            return read_client_hello(body, sniff) ? SNIFFED_TLS : SNIFFED_MALFORMED;
        }
    }
}

/* Gives all that is left, and false, if no line ends in it. */
static bool take_line(struct bytes *text, struct bytes *line)
{
    const uint8_t *end = text->size > 0 ? memchr(text->data, '\n', text->size) : NULL;
    *line = *text;
    if (end == NULL) {
        return false;
    }
    line->size = (size_t)(end - text->data);
    *text = bytes_after(*text, line->size + 1);
    if (line->size > 0 && end[-1] == '\r') {
        line->size--;
    }
    return true;
}

static bool begins_with(struct bytes text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text.size >= size && strncasecmp((const char *)text.data, prefix, size) == 0;
}

/* Up to the first of those characters. */
static struct bytes before(struct bytes text, const char *stops)
{
    size_t size = 0;
    while (size < text.size && (text.data[size] == 0 || !strchr(stops, text.data[size]))) {
        size++;
    }
    return BYTES_OF(text.data, size);
}

static enum sniffed find_host(struct bytes headers, struct sniff *sniff)
{
    struct bytes line;
    while (take_line(&headers, &line)) {
        if (line.size == 0) {
            return SNIFFED_HTTP;
        }
        if (begins_with(line, "host:")) {
            struct bytes value = header_trim(bytes_after(line, strlen("host:")));
            host_normalise(begins_with(value, "[") ? before(bytes_after(value, 1), "]")
                                                   : before(value, ":"),
                           sniff->host);
            return SNIFFED_HTTP;
        }
    }
    return SNIFFED_PART;
}

static bool names_a_version(struct bytes line)
{
    for (; line.size > 0; line = bytes_after(line, 1)) {
        if (begins_with(line, "HTTP/")) {
            return true;
        }
    }
    return false;
}

static enum sniffed sniff_http(struct bytes text, struct sniff *sniff)
{
    while (text.size > 0 && isspace(text.data[0])) {
        text = bytes_after(text, 1);
    }
    struct bytes line;
    bool is_whole = take_line(&text, &line);
    struct bytes method = before(line, " \t\r\v\f");
    if (method.size > 0 && !header_is_token(method)) {
        return SNIFFED_OTHER;
    }
    struct bytes rest = header_trim(bytes_after(line, method.size));
    bool has_version = names_a_version(rest);
    if (!is_whole) {
        return has_version || begins_with(rest, "/") ? SNIFFED_PART : SNIFFED_TEXT;
    }
    struct bytes path = before(rest, " ?");
    snprintf(sniff->request, sizeof(sniff->request), "%.*s %.*s", (int)method.size, method.data,
             (int)path.size, path.data);
    if (has_version) {
        return find_host(text, sniff);
    }
    /* HTTP/0.9 has neither a version nor headers. */
    bool is_old = begins_with(line, "GET /") || begins_with(line, "GET http");
    return is_old ? SNIFFED_HTTP : SNIFFED_OTHER;
}

void sniff_bytes(struct bytes first, struct sniff *sniff)
{
    *sniff = (struct sniff){.kind = SNIFFED_PART};
    if (first.size == 0) {
        return;
    }
    bool is_record = first.data[0] >= RECORD_TYPE_FIRST && first.data[0] <= RECORD_TYPE_LAST &&
                     (first.size == 1 || first.data[1] == TLS_MAJOR_VERSION);
    sniff->kind = is_record ? sniff_tls(first, sniff) : sniff_http(first, sniff);
    if (first.size >= SNIFF_SIZE_MAX &&
        (sniff->kind == SNIFFED_PART || sniff->kind == SNIFFED_TEXT)) {
        bool is_one_word = before(first, " \t\r\n\v\f").size == first.size;
        sniff->kind = !is_record && is_one_word ? SNIFFED_OTHER : SNIFFED_MALFORMED;
    }
    if (sniff->kind != SNIFFED_HTTP) {
        sniff->request[0] = '\0';
    }
}

size_t sniff_postgres_prelude(struct bytes first)
{
    /* A length and a code, whose last byte asks for TLS or for GSSAPI. */
    static const uint8_t start[] = {0, 0, 0, 8, 0x04, 0xd2, 0x16};
    size_t size = 0;
    while (size < first.size &&
           memcmp(first.data + size, start, MIN(sizeof(start), first.size - size)) == 0) {
        size = MIN(size + sizeof(start) + 1, first.size);
    }
    return size;
}
