#include <string.h>

#include "builds/challenge.h"
#include "builds/expand.h"
#include "builds/log.h"
#include "builds/oci.h"
#include "builds/reference.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "unit.h"

#define DIGITS "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcde"

static void variables_expand_as_in_a_dockerfile(void **state)
{
    static const struct variable first[] = {{"A", "1"}, {"EMPTY", ""}, {"RAW", "$A"}};
    static const struct variable second[] = {{"A", "hidden"}, {"B", "2"}};
    static const struct variable_list scopes[] = {{first, 3}, {second, 2}};
    static const char *const cases[][2] = {
        {"$A/${B}x$NONE", "1/2x"},
        {"${EMPTY:-a}${EMPTY-b}${NONE:-${B}}", "a2"},
        {"${A:+a}${EMPTY:+b}${EMPTY+c}${NONE+d}", "ac"},
        {"\\$A \\\\$A \\n $ $(id) } $RAW", "$A \\1 \\n $ $(id) } $A"},
        {"${A", NULL},
        {"${A:-x", NULL},
        {"${A#x}", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        AUTO_FREE char *result = expand_variables(cases[i][0], scopes, COUNT_OF(scopes), &err);
        assert_string_equal(result != NULL ? result : "refused",
                            cases[i][1] != NULL ? cases[i][1] : "refused");
    }
}

static void images_are_named_as_docker_names_them(void **state)
{
    static const char *const cases[][4] = {
        {"python", "", "library/python", "latest"},
        {"docker.io/node:22-slim", "", "library/node", "22-slim"},
        {"team/app:V1", "", "team/app", "V1"},
        {"localhost/app", "localhost", "app", "latest"},
        {"r.example:5000/a/b:1@sha256:" DIGITS "f", "r.example:5000", "a/b", "sha256:" DIGITS "f"},
    };
    struct reference reference;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(reference_parse(cases[i][0], &reference, &err));
        assert_string_equal(reference.host, cases[i][1]);
        assert_string_equal(reference.repository, cases[i][2]);
        assert_string_equal(reference.version, cases[i][3]);
    }
    static const char *const bad[] = {"",      "Upper",   "a/../b", "a:",           "a:..",
                                      "a?b=c", "a:1\r\n", "a//b",   "a@sha256:abc", "u#.example/a"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(reference_parse(bad[i], &reference, &err));
    }
}

static void a_challenge_may_quote_commas_and_names(void **state)
{
    const char *header = "bearer scope=\"pull,realm=\\\"no\", Realm=\"https://a/?b=c\",service=s";
    assert_null(challenge_find(header, "Basic"));
    AUTO_FREE char *realm = challenge_parameter(challenge_find(header, "Bearer"), "realm");
    AUTO_FREE char *service = challenge_parameter(challenge_find(header, "Bearer"), "service");
    assert_string_equal(realm, "https://a/?b=c");
    assert_string_equal(service, "s");
    assert_null(challenge_parameter("error=\"unfinished\\", "realm"));
}

static void each_scheme_has_its_own_parameters(void **state)
{
    const char *header =
        "Negotiate YWI==, Basic realm=\"a Bearer\", Bearer realm = b, Other service=c";
    AUTO_FREE char *realm = challenge_parameter(challenge_find(header, "Bearer"), "realm");
    assert_string_equal(realm, "b");
    assert_null(challenge_parameter(challenge_find(header, "Bearer"), "service"));
    assert_non_null(challenge_find("Negotiate, Basic", "Basic"));
}

static void the_plainest_amd64_is_chosen(void **state)
{
    static const char text[] =
        "{\"manifests\": [7,"
        "{\"digest\": \"sha256:" DIGITS "0\", \"platform\": {\"os\": \"unknown\"}},"
        "{\"digest\": \"sha256:" DIGITS "1\", \"platform\": {\"variant\": \"v3\"}},"
        "{\"digest\": \"sha256:../x\"},"
        "{\"digest\": \"sha256:" DIGITS "2\", \"platform\": {\"architecture\": \"amd64\"}}]}";
    struct error err;
    json_auto_t *index = oci_parse(bytes_of_text(text), NULL, &err);
    assert_string_equal(oci_choose_platform(index, &err), "sha256:" DIGITS "2");
    assert_null(oci_parse(bytes_of_text(text), "sha256:" DIGITS "2", &err));
}

/* The last digit of the digest that is chosen, or the refusal. */
static char *choice_among(const char *const *entries)
{
    json_auto_t *index = json_pack("{s:[]}", "manifests");
    for (size_t i = 0; entries[i] != NULL; i++) {
        json_t *entry = json_loads(entries[i], 0, NULL);
        json_object_set_new(entry, "digest", json_sprintf("sha256:" DIGITS "%zu", i));
        json_array_append_new(json_object_get(index, "manifests"), entry);
    }
    struct error err;
    const char *digest = oci_choose_platform(index, &err);
    return text_copy(digest != NULL ? text_after(digest, "sha256:" DIGITS) : err.message);
}

#define PLATFORM(os, architecture, variant)                                 \
    "{\"platform\": {\"os\": \"" os "\", \"architecture\": \"" architecture \
    "\", \"variant\": \"" variant "\"}}"

static void an_index_may_hold_more_than_images(void **state)
{
    static const struct {
        const char *entries[4];
        const char *choice;
    } cases[] = {
        {{"{}", PLATFORM("linux", "amd64", "")}, "1"},
        {{PLATFORM("linux", "amd64", "v4"), PLATFORM("linux", "amd64", "v2")}, "1"},
        {{PLATFORM("linux", "x86_64", ""), PLATFORM("linux", "amd64", "")}, "0"},
        {{"{\"artifactType\": \"a/signature\"}", "{\"mediaType\": \"a/b\"}", "{}"}, "2"},
        {{"{\"artifactType\": \"a/signature\"}"}, "its index lists no container image"},
        {{PLATFORM("linux", "arm64", ""), PLATFORM("unknown", "unknown", "")},
         "the image is not made for linux/amd64, but for: linux/arm64"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *choice = choice_among(cases[i].entries);
        assert_string_equal(choice, cases[i].choice);
    }
}

static void what_is_no_plain_image_is_named(void **state)
{
    static const char *const cases[][3] = {
        {"application/vnd.oci.image.config.v1+json", "application/new", ""},
        {"application/vnd.cncf.helm.config.v1+json", "",
         "not a container image, but application/vnd.cncf.helm"},
        {"", "application/vnd.oci.image.layer.v1.tar+gzip+encrypted", "layers are encrypted"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *digest = "sha256:" DIGITS "0";
        json_auto_t *manifest =
            json_pack("{s:{s:s, s:s}, s:[{s:s, s:s}]}", "config", "digest", digest, "mediaType",
                      cases[i][0], "layers", "digest", digest, "mediaType", cases[i][1]);
        struct error err = {0};
        assert_int_equal(oci_check_manifest(manifest, &err), text_is_empty(cases[i][2]));
        assert_contains(err.message, cases[i][2]);
    }
}

static void ignore(void *context)
{
}

static void a_long_line_is_cut_between_characters(void **state)
{
    enum {
        CHARACTERS = 5000
    };
    struct build_log log;
    build_log_init(&log, ignore, NULL);
    for (size_t i = 0; i < CHARACTERS; i++) {
        build_log_add_output(&log, bytes_of_text("€"));
    }
    build_log_say(&log, "done");
    AUTO_FREE struct build_line *lines = NEW_ARRAY(struct build_line, BUILD_LINES_PER_ANSWER_MAX);
    size_t count = build_log_read(&log, lines);
    size_t total = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        assert_null(strstr(lines[i].text, "\xef\xbf\xbd"));
        assert_in_range(strlen(lines[i].text), 1, BUILD_LINE_MAX);
        total += strlen(lines[i].text);
    }
    assert_int_equal(total, CHARACTERS * strlen("€"));
    build_log_forget(&log, count - 1);
    assert_int_equal(build_log_read(&log, lines), 1);
    assert_string_equal(lines[0].text, "done");
    build_log_free(&log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_expand_as_in_a_dockerfile),
        cmocka_unit_test(images_are_named_as_docker_names_them),
        cmocka_unit_test(a_challenge_may_quote_commas_and_names),
        cmocka_unit_test(each_scheme_has_its_own_parameters),
        cmocka_unit_test(the_plainest_amd64_is_chosen),
        cmocka_unit_test(an_index_may_hold_more_than_images),
        cmocka_unit_test(what_is_no_plain_image_is_named),
        cmocka_unit_test(a_long_line_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
