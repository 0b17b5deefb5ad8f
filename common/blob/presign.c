#include "presign.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>
#include <time.h>

#include "common/core/memory.h"
#include "common/core/text.h"
#include "common/host/digest.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

char *presign_escape(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    char *copy = text_copy(escaped);
    curl_free(escaped);
    return copy;
}

/* The key is the secret, hashed with each part of the scope in turn. */
static struct digest sign(const char *secret, const char *scope, const char *statement)
{
    AUTO_BUFFER key = {0};
    buffer_printf(&key, "AWS4%s", secret);
    AUTO_FREE char *parts = text_copy(scope);
    for (char *rest = parts; rest != NULL;) {
        struct bytes part = bytes_of_text(strsep(&rest, "/"));
        uint8_t next[SHA256_DIGEST_LENGTH];
        HMAC(EVP_sha256(), key.data, (int)key.size, part.data, part.size, next, NULL);
        buffer_consume(&key, key.size);
        buffer_append(&key, BYTES_OF(next, sizeof(next)));
    }
    return digest_hmac(buffer_bytes(&key), bytes_of_text(statement));
}

char *presign(const struct s3_keys *keys, const struct presign_request *request)
{
    time_t seconds = (time_t)(request->now_ms / 1000);
    struct tm utc;
    char moment[sizeof("20130524T000000Z")];
    strftime(moment, sizeof(moment), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &utc));

    AUTO_FREE char *scope = text_format("%.8s/%s/s3/aws4_request", moment, keys->region);
    AUTO_FREE char *credential = text_format("%s/%s", keys->access_key, scope);
    AUTO_FREE char *escaped = presign_escape(credential);
    AUTO_FREE char *query = text_format("X-Amz-Algorithm=" ALGORITHM
                                        "&X-Amz-Credential=%s&X-Amz-Date=%s&X-Amz-Expires=%" PRIu64
                                        "&X-Amz-SignedHeaders=host%s%s",
                                        escaped, moment, request->lifetime_seconds,
                                        text_is_empty(request->query) ? "" : "&", request->query);
    const char *host = strrchr(request->origin, '/') + 1;
    AUTO_FREE char *canonical = text_format("%s\n%s\n%s\nhost:%s\n\nhost\nUNSIGNED-PAYLOAD",
                                            request->method, request->path, query, host);
    AUTO_FREE char *statement = text_format(ALGORITHM "\n%s\n%s\n%s", moment, scope,
                                            digest_sha256(bytes_of_text(canonical)).hex);
    return text_format("%s%s?%s&X-Amz-Signature=%s", request->origin, request->path, query,
                       sign(keys->secret_key, scope, statement).hex);
}
