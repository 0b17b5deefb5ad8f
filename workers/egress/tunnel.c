#include "tunnel.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/encoding.h"
#include "common/http/url.h"
#include "common/policy/policy.h"
#include "cursor.h"

enum {
    HTTP_REPLY_MAX = 16 * KIB,
    SOCKS_VERSION = 5,
    SOCKS_NO_LOGIN = 0,
    SOCKS_PASSWORD = 2,
    SOCKS_LOGIN_VERSION = 1,
    SOCKS_CONNECT = 1,
    SOCKS_IPV4 = 1,
    SOCKS_NAME = 3,
    SOCKS_IPV6 = 4,
};

struct egress_proxy *tunnel_parse_proxy(const char *url, bool *is_socks, struct error *err)
{
    *is_socks = text_after(url, "socks5://") != NULL;
    const char *authority = text_after(url, *is_socks ? "socks5://" : "http://");
    AUTO_FREE char *copy = text_copy(authority != NULL ? authority : "");
    char *host = copy;
    char *login = strchr(host, '@') != NULL ? strsep(&host, "@") : NULL;
    AUTO_FREE char *username = url_decode(bytes_of_text(login ? strsep(&login, ":") : ""), false);
    AUTO_FREE char *password = url_decode(bytes_of_text(login ? login : ""), false);
    host[strcspn(host, "/")] = '\0';
    char *colon = strrchr(host, ':');
    struct egress_policy holder = {.proxy = {.username = username, .password = password}};
    if (colon != NULL && text_to_number(colon + 1, UINT16_MAX, &holder.proxy.port)) {
        *colon = '\0';
        host += host[0] == '[';
        holder.proxy.host = strsep(&host, "]");
    }
    if (text_is_empty(holder.proxy.host) || username == NULL || password == NULL ||
        !policy_check(&holder, err)) {
        error_set(err, ERR_INVALID, "a proxy is http:// or socks5://[USER:PASSWORD@]HOST:PORT");
        return NULL;
    }
    return MESSAGE_COPY(egress_proxy, &holder.proxy);
}

static void begin_http(struct tunnel *tunnel, const struct egress_proxy *proxy, const char *host,
                       uint16_t port)
{
    AUTO_FREE char *authority = strchr(host, ':') != NULL ? text_format("[%s]:%u", host, port)
                                                          : text_format("%s:%u", host, port);
    buffer_printf(&tunnel->output, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority, authority);
    if (!text_is_empty(proxy->username)) {
        buffer_printf(&tunnel->login, "%s:%s", proxy->username, proxy->password);
        buffer_append_text(&tunnel->output, "Proxy-Authorization: Basic ");
        base64_encode(buffer_bytes(&tunnel->login), &tunnel->output);
        buffer_append_text(&tunnel->output, "\r\n");
    }
    buffer_append_text(&tunnel->output, "\r\n");
}

static void append_counted(struct buffer *out, const char *text)
{
    buffer_append_number(out, (uint32_t)strlen(text), 1);
    buffer_append_text(out, text);
}

static void begin_socks(struct tunnel *tunnel, const struct egress_proxy *proxy, const char *host,
                        uint16_t port)
{
    bool has_login = !text_is_empty(proxy->username);
    const uint8_t greeting[] = {SOCKS_VERSION, has_login ? 2 : 1, SOCKS_NO_LOGIN, SOCKS_PASSWORD};
    buffer_append(&tunnel->output, BYTES_OF(greeting, sizeof(greeting) - !has_login));
    if (has_login) {
        buffer_append_number(&tunnel->login, SOCKS_LOGIN_VERSION, 1);
        append_counted(&tunnel->login, proxy->username);
        append_counted(&tunnel->login, proxy->password);
    }
    const uint8_t command[] = {SOCKS_VERSION, SOCKS_CONNECT, 0};
    uint8_t address[sizeof(struct in6_addr)];
    buffer_append(&tunnel->request, BYTES_OF(command, sizeof(command)));
    if (inet_pton(AF_INET, host, address) == 1) {
        buffer_append_number(&tunnel->request, SOCKS_IPV4, 1);
        buffer_append(&tunnel->request, BYTES_OF(address, sizeof(struct in_addr)));
    } else if (inet_pton(AF_INET6, host, address) == 1) {
        buffer_append_number(&tunnel->request, SOCKS_IPV6, 1);
        buffer_append(&tunnel->request, BYTES_OF(address, sizeof(address)));
    } else {
        buffer_append_number(&tunnel->request, SOCKS_NAME, 1);
        append_counted(&tunnel->request, host);
    }
    buffer_append_number(&tunnel->request, port, 2);
}

void tunnel_begin(struct tunnel *tunnel, const struct egress_proxy *proxy, bool is_socks,
                  const char *host, uint16_t port)
{
    *tunnel = (struct tunnel){.step = is_socks ? TUNNEL_SOCKS_METHOD : TUNNEL_HTTP_REPLY};
    (is_socks ? begin_socks : begin_http)(tunnel, proxy, host, port);
}

static bool advance(struct tunnel *tunnel, enum tunnel_step step, const struct buffer *message)
{
    tunnel->step = step;
    buffer_consume(&tunnel->input, tunnel->input.size);
    if (message != NULL) {
        buffer_append(&tunnel->output, buffer_bytes(message));
    }
    return true;
}

static bool read_http_reply(struct tunnel *tunnel, struct error *err)
{
    const char *reply = buffer_text(&tunnel->input);
    size_t size = tunnel->input.size;
    if (size < strlen("HTTP/1.1 200") || !text_equal(reply + size - strlen("\n\r\n"), "\n\r\n")) {
        return size < HTTP_REPLY_MAX ||
               error_set(err, ERR_UPSTREAM, "the proxy's answer is too long");
    }
    const char *status = reply + strlen("HTTP/1.1 ");
    if (text_after(reply, "HTTP/1.") == NULL || status[0] != '2') {
        return error_set(err, ERR_UPSTREAM, "the proxy answered %.3s", status);
    }
    return advance(tunnel, TUNNEL_OPEN, NULL);
}

static bool read_socks_reply(struct tunnel *tunnel, struct error *err)
{
    struct cursor reply = {.rest = buffer_bytes(&tunnel->input)};
    cursor_bytes(&reply, 1);
    uint32_t code = cursor_number(&reply, 1);
    if (reply.overrun) {
        return true;
    }
    if (tunnel->step == TUNNEL_SOCKS_METHOD && code == SOCKS_PASSWORD && tunnel->login.size > 0) {
        return advance(tunnel, TUNNEL_SOCKS_LOGIN, &tunnel->login);
    }
    if (tunnel->step != TUNNEL_SOCKS_REPLY) {
        return code == 0 ? advance(tunnel, TUNNEL_SOCKS_REPLY, &tunnel->request)
                         : error_set(err, ERR_UPSTREAM, "the proxy refused the login");
    }
    if (code != 0) {
        return error_set(err, ERR_UPSTREAM, "the proxy answered with SOCKS error %u", code);
    }
    cursor_bytes(&reply, 1);
    uint32_t kind = cursor_number(&reply, 1);
    if (kind == SOCKS_NAME) {
        cursor_vector(&reply, 1);
    } else {
        cursor_bytes(&reply, kind == SOCKS_IPV6 ? sizeof(struct in6_addr) : sizeof(struct in_addr));
    }
    cursor_bytes(&reply, sizeof(in_port_t));
    return reply.overrun || advance(tunnel, TUNNEL_OPEN, NULL);
}

bool tunnel_read(struct tunnel *tunnel, uint8_t byte, struct error *err)
{
    buffer_append(&tunnel->input, BYTES_OF(&byte, 1));
    return tunnel->step == TUNNEL_HTTP_REPLY ? read_http_reply(tunnel, err)
                                             : read_socks_reply(tunnel, err);
}

void tunnel_free(struct tunnel *tunnel)
{
    buffer_free(&tunnel->output);
    buffer_free(&tunnel->input);
    buffer_free(&tunnel->login);
    buffer_free(&tunnel->request);
    *tunnel = (struct tunnel){0};
}
