/* What a template's build reads from users and registries. The first byte picks one of them. */
#include "builds/challenge.h"
#include "builds/expand.h"
#include "builds/oci.h"
#include "builds/reference.h"
#include "fuzz.h"

/* Its parts go into a URL as they are. Spelled out in full, it names the same image. */
static void read_reference(const char *text)
{
    struct reference reference;
    struct error err;
    if (!reference_parse(text, &reference, &err)) {
        return;
    }
    assert(strpbrk(reference.host, "/@?#\\% ") == NULL);
    assert(strpbrk(reference.repository, "@?#\\%: ") == NULL);
    assert(strstr(reference.repository, "/.") == NULL);
    assert(strpbrk(reference.version, "/@?#\\% ") == NULL && reference.version[0] != '.');

    AUTO_FREE char *full = text_format(
        "%s/%s%c%s", text_is_empty(reference.host) ? "docker.io" : reference.host,
        reference.repository, oci_digits(reference.version) != NULL ? '@' : ':', reference.version);
    struct reference again;
    if (strlen(full) <= IMAGE_REFERENCE_MAX) {
        bool parses = reference_parse(full, &again, &err);
        assert(parses && text_equal(again.host, reference.host));
        assert(text_equal(again.repository, reference.repository));
        assert(text_equal(again.version, reference.version));
    }
}

static void read_challenge(const char *header)
{
    const char *bearer = challenge_find(header, "Bearer");
    AUTO_FREE char *realm = challenge_parameter(bearer != NULL ? bearer : header, "realm");
    assert(realm == NULL || strlen(realm) < strlen(header));
}

static void read_document(const char *text)
{
    struct error err;
    json_auto_t *document = oci_parse(bytes_of_text(text), NULL, &err);
    if (document == NULL) {
        return;
    }
    if (oci_is_index(document)) {
        const char *digest = oci_choose_platform(document, &err);
        assert(digest == NULL || oci_digits(digest) != NULL);
    }
    oci_check_manifest(document, &err);
    AUTO_FREE struct template_config *config = oci_read_config(document, &err);
    if (config != NULL) {
        check_decodes(template_config_type(), config);
    }
}

/* Text that is escaped comes out as it was. */
static void expand(const char *text)
{
    static const struct variable variables[] = {{"A", "a ${B}"}, {"B", ""}};
    static const struct variable_list scope = {variables, COUNT_OF(variables)};
    struct error err;
    free(expand_variables(text, &scope, 1, &err));

    AUTO_BUFFER escaped = {0};
    for (const char *at = text; *at != '\0'; at++) {
        buffer_append_text(&escaped, *at == '$' || *at == '\\' ? "\\" : "");
        buffer_append(&escaped, BYTES_OF(at, 1));
    }
    AUTO_FREE char *literal = expand_variables(buffer_text(&escaped), &scope, 1, &err);
    assert(literal == NULL ? err.code == ERR_TOO_LARGE : text_equal(literal, text));
}

void fuzz_one(struct bytes input)
{
    static void (*const readers[])(const char *text) = {
        read_reference,
        read_challenge,
        read_document,
        expand,
    };
    size_t choice = take_byte(&input) % COUNT_OF(readers);
    AUTO_FREE char *text = text_of_bytes(input);
    readers[choice](text);
}
