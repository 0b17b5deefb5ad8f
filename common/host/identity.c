#include "identity.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "common/core/memory.h"
#include "common/core/random.h"
#include "common/core/text.h"

enum {
    VALID_DAYS = 3650,
    /* Hosts' clocks differ. */
    BACKDATED_DAYS = 1,
};

#define AUTO(release) __attribute__((cleanup(release)))

static void release_bio(BIO **bio)
{
    BIO_free(*bio);
}

static bool extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension != NULL && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    return added;
}

static bool describe(X509 *certificate, const char *name, int days, X509 *issuer)
{
    uint64_t serial = 0;
    random_fill(&serial, sizeof(serial));
    /* A host's name may be too long for this field. Clients read the alternative name anyway. */
    bool is_cut = issuer != certificate && strlen(name) > ub_common_name;
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
           X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
                                      (const uint8_t *)name, is_cut ? ub_common_name : -1, -1, 0) &&
           X509_set_issuer_name(certificate, X509_get_subject_name(issuer));
}

static bool is_address(const char *name)
{
    struct in6_addr address;
    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

static bool set_purpose(X509 *certificate, const char *name, X509 *issuer)
{
    if (issuer == certificate) {
        return extend(certificate, issuer, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
               extend(certificate, issuer, NID_key_usage, "critical,keyCertSign,cRLSign");
    }
    AUTO_FREE char *alternative = text_format("%s:%s", is_address(name) ? "IP" : "DNS", name);
    return strchr(name, ',') == NULL && /* which would begin another name */
           extend(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
           extend(certificate, issuer, NID_key_usage, "critical,digitalSignature") &&
           extend(certificate, issuer, NID_ext_key_usage, "serverAuth,clientAuth") &&
           extend(certificate, issuer, NID_authority_key_identifier, "keyid,issuer") &&
           extend(certificate, issuer, NID_subject_alt_name, alternative);
}

static bool fail(const char *name, struct error *err)
{
    const char *reason = ERR_reason_error_string(ERR_get_error());
    ERR_clear_error();
    return error_set(err, ERR_INVALID, "cannot make a certificate for `%s`: %s", name,
                     reason == NULL ? "the name is malformed" : reason);
}

/* An authority is its own issuer. */
static bool certify(const char *name, const struct parsed_identity *issuer, int days,
                    struct parsed_identity *identity)
{
    identity->key = EVP_EC_gen("P-256");
    identity->certificate = X509_new();
    X509 *certificate = identity->certificate;
    return identity->key != NULL && certificate != NULL &&
           describe(certificate, name, days, issuer->certificate) &&
           X509_set_pubkey(certificate, identity->key) &&
           extend(certificate, issuer->certificate, NID_subject_key_identifier, "hash") &&
           set_purpose(certificate, name, issuer->certificate) &&
           X509_sign(certificate, issuer->key, EVP_sha256()) > 0;
}

static bool drain(BIO *bio, struct buffer *out)
{
    char *data = NULL;
    long size = BIO_get_mem_data(bio, &data);
    buffer_append(out, BYTES_OF(data, (size_t)size));
    return BIO_reset(bio) == 1;
}

static bool write_pem(const struct parsed_identity *parsed, struct identity *identity)
{
    AUTO(release_bio) BIO *pem = BIO_new(BIO_s_mem());
    return pem != NULL && PEM_write_bio_X509(pem, parsed->certificate) &&
           drain(pem, &identity->certificate) &&
           PEM_write_bio_PrivateKey(pem, parsed->key, NULL, NULL, 0, NULL, NULL) &&
           drain(pem, &identity->key);
}

bool identity_parse(struct bytes certificate, struct bytes key, struct parsed_identity *identity,
                    struct error *err)
{
    AUTO(release_bio) BIO *key_pem = BIO_new_mem_buf(key.data, (int)key.size);
    AUTO(release_bio) BIO *pem = BIO_new_mem_buf(certificate.data, (int)certificate.size);
    if (key_pem != NULL && pem != NULL) {
        identity->key = PEM_read_bio_PrivateKey(key_pem, NULL, NULL, "");
        identity->certificate = PEM_read_bio_X509(pem, NULL, NULL, "");
    }
    bool is_pair = identity->key != NULL && identity->certificate != NULL &&
                   X509_check_private_key(identity->certificate, identity->key) == 1;
    ERR_clear_error();
    return is_pair ||
           error_set(err, ERR_INVALID, "the authority is not a certificate and its key, in PEM");
}

bool identity_issue(const char *name, const struct identity *issuer, struct identity *identity,
                    struct error *err)
{
    AUTO(parsed_identity_free) struct parsed_identity signer = {0};
    AUTO(parsed_identity_free) struct parsed_identity made = {0};
    if (issuer != NULL && !identity_parse(buffer_bytes(&issuer->certificate),
                                          buffer_bytes(&issuer->key), &signer, err)) {
        return error_wrap(err, "cannot make a certificate for `%s`", name);
    }
    return (certify(name, issuer == NULL ? &made : &signer, VALID_DAYS, &made) &&
            write_pem(&made, identity)) ||
           fail(name, err);
}

bool identity_issue_for_server(const char *host, const struct parsed_identity *issuer, int days,
                               struct parsed_identity *identity, struct error *err)
{
    return certify(host, issuer, days, identity) || fail(host, err);
}

void identity_free(struct identity *identity)
{
    buffer_free(&identity->key);
    buffer_free(&identity->certificate);
}

void parsed_identity_free(struct parsed_identity *identity)
{
    EVP_PKEY_free(TAKE(identity->key));
    X509_free(TAKE(identity->certificate));
}
