#include "common/core/memory.h"
#include "common/core/text.h"
#include "dockerfile/dockerfile.h"
#include "dockerfile/lines.h"
#include "templates/sources.h"
#include "unit.h"

static struct dockerfile_options options;
static struct error err;

static int set_up(void **state)
{
    options = (struct dockerfile_options){.context = "ctx"};
    return 0;
}

static void show_step(const struct build_step *step, struct buffer *out)
{
    buffer_printf(out, " %s%s", step_kind_name(step->kind), step->exec ? "!" : "");
    if ((step->kind == STEP_COPY || step->kind == STEP_ADD) && text_is_empty(step->upload)) {
        buffer_printf(out, step->is_inline ? "<%s>" : "%s@%d", step->content, (int)step->stage);
    }
    if (!text_is_empty(step->owner) || !text_is_empty(step->mode)) {
        buffer_printf(out, "(%s,%s)", step->owner, step->mode);
    }
    for (size_t i = 0; i < step->words.count; i++) {
        buffer_printf(out, "[%s]", step->words.items[i]);
    }
}

/* The recipe on one line, or the error. */
static char *show(struct bytes file)
{
    AUTO_FREE struct build_request *request = dockerfile_parse(file, &options, &err);
    if (request == NULL) {
        assert_int_equal(err.code, ERR_INVALID);
        return text_copy(err.message);
    }
    AUTO_BUFFER out = {0};
    for (size_t i = 0; i < request->recipe.stages.count; i++) {
        const struct build_stage *stage = &request->recipe.stages.items[i];
        buffer_printf(&out, "%s%s:%s", i == 0 ? "" : " | ", source_kind_name(stage->source.kind),
                      stage->source.reference);
        if (stage->source.kind == SOURCE_STAGE) {
            buffer_printf(&out, "%d", (int)stage->source.stage);
        }
        for (size_t j = 0; j < stage->steps.count; j++) {
            show_step(&stage->steps.items[j], &out);
        }
    }
    return text_copy(buffer_text(&out));
}

static void expect(const char *file, const char *wanted)
{
    AUTO_FREE char *shown = show(bytes_of_text(file));
    assert_string_equal(shown, wanted);
}

static void expect_step(const char *lines, const char *wanted)
{
    AUTO_FREE char *file = text_format("FROM a\n%s", lines);
    AUTO_FREE char *whole = text_format("image:a %s", wanted);
    expect(file, whole);
}

static void every_way_of_saving_reads_the_same(void **state)
{
    static const char wanted[] = "image:a RUN[x  y] ENV[A][é]";
    static const char *const files[] = {
        "FROM a\nRUN x \\\n y\nENV A=é\n",
        "FROM a\nRUN x \\\n y\nENV A=é",
        "FROM a\r\nRUN x \\\r\n y\r\nENV A=é\r\n",
        "FROM a\r\r\nRUN x \\\r\r\n y\nENV A=é\r",
        "FROM a\rRUN x \\\r y\rENV A=é\r",
        "\357\273\277FROM a\r\nRUN x \\\r\n y\r\nENV A=é\r\n",
        "from a\nRun x \\\n y\nenv A é\n",
        "\n\n  FROM\ta  \n\tRUN   x \\ \t\n y \n\nENV A=\"é\"\n\n",
        "# caf\351\nFROM a\nRUN x \\\n  # why\n\n y\n  # more \\\nENV A=é\n",
        "\357\273\277# syntax=a/b:1\r\n# Escape = `\r\nFROM a\r\nRUN x `\r\n y\r\nENV A=é",
        "FROM a\nRUN x \\\n y\nENV A=é \\\n",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        expect(files[i], wanted);
    }
    static const uint16_t wide[] = u"\ufeffFROM a\r\nRUN x \\\r\n y\r\nENV A=é\r\n";
    AUTO_FREE char *shown = show(BYTES_OF(wide, sizeof(wide) - sizeof(wide[0])));
    assert_string_equal(shown, wanted);
}

static void commands_keep_their_text(void **state)
{
    expect_step("RUN echo \"$A\" '#' \\$B # no comment", "RUN[echo \"$A\" '#' \\$B # no comment]");
    expect_step("RUN [\"a b\", \"\\u00e9\"]", "RUN![a b][é]");
    expect_step("RUN [ -f x ] && y", "RUN[[ -f x ] && y]");
    expect_step("RUN ['a']", "RUN[['a']]");
    expect_step("RUN echo it's", "RUN[echo it's]");
    expect_step("RUN echo \\\\\nUSER u", "RUN[echo \\\\] USER[u]");
    expect_step("RUN --mount=type=cache,target=/c --network=default  x", "RUN[x]");
    expect_step("SHELL [\"bash\", \"-c\"]", "SHELL[bash][-c]");
}

static void words_become_patterns(void **state)
{
    expect_step("ENV A=1 PATH=/t:$PATH", "ENV[A][1][PATH][/t:${PATH}]");
    expect_step("ENV A=\"x y\" B=x\\ y C= D=\"\" E=a=b", "ENV[A][x y][B][x y][C][][D][][E][a=b]");
    expect_step("ENV A='$B\\' C=\\$D E=\"$F\"g H=5$",
                "ENV[A][\\$B\\\\][C][\\$D][E][${F}g][H][5\\$]");
    expect_step("ENV A=\"\\n\\\"\" B=${C:-${D:+x}}", "ENV[A][\\\\n\"][B][${C:-${D:+x}}]");
    expect_step("ENV A  x  y=z", "ENV[A][x  y=z]");
    expect_step("WORKDIR /a b/$C\nUSER \"u\":g", "WORKDIR[/a b/${C}] USER[u:g]");
    expect("# escape=`\nFROM a\nENV A=c:\\d B=`$C", "image:a ENV[A][c:\\\\d][B][\\$C]");
    expect_step("COPY --link --chown=$U:g --chmod=755 a *.b d/", "COPY(${U}:g,755)[a][*.b][d/]");
    expect_step("ADD [\"it's here\", \"$D/\"]", "ADD[it's here][${D}/]");
}

static void arguments_have_their_scopes(void **state)
{
    static const char file[] = "ARG V=1 W\nARG I=a:${V}${W:-x}\nFROM --platform=$BUILDPLATFORM $I\n"
                               "ARG V\nARG W\nARG X=$V TARGETARCH";
    expect(file, "image:a:1x ARG[V][1] ARG[X][${V}] ARG[TARGETARCH][amd64]");
    static const struct variable given[] = {{"V", "2"}, {"X", "$\\"}};
    options.arguments = (struct variable_list){given, COUNT_OF(given)};
    expect(file, "image:a:2x ARG[V][2] ARG[X][\\$\\\\] ARG[TARGETARCH][amd64]");
}

static void stages_are_found_by_name_and_number(void **state)
{
    static const char file[] = "FROM a as One\nFROM one AS two\nCOPY --from=tool:1 x y\n"
                               "FROM scratch\nCOPY --from=1 x y\nCOPY --from=ONE x y\n"
                               "COPY --from=tool:1 x y";
    expect(file, "image:a | image:tool:1 | stage:0 COPY@1[x][y] | "
                 "scratch: COPY@2[x][y] COPY@0[x][y] COPY@1[x][y]");
    options.target = "one";
    expect(file, "image:a");
    options.target = "three";
    expect(file, "the Dockerfile: it has no stage `three`");
    options.target = NULL;
    expect("FROM e2bdev/base:latest\nFROM template://app:v1\nFROM e2bdev/based",
           "template:base | template:app:v1 | image:e2bdev/based");
}

static void here_documents_are_read(void **state)
{
    expect_step("RUN <<EOF\r\na\r\n\r\n# b \\\r\nEOF\r\nUSER u", "RUN[a\n\n# b \\\n] USER[u]");
    expect_step("RUN cat <<-'A' >x && cat << B\n\t$1\n\tA\n2\nB",
                "RUN[cat <<-'A' >x && cat << B\n$1\nA\n2\nB]");
    expect_step("RUN <<E\n#!/bin/p -u\nx\nE",
                "RUN[/bin/p -u /proc/self/fd/3 3<<'E'\n#!/bin/p -u\nx\nE\n]");
    expect_step("COPY <<a <<\"b\" c d/\n$V\na\n$V\nb",
                "COPY<$V\n>[a][d/] COPY<\\$V\n>[b][d/] COPY[c][d/]");
    expect_step("RUN echo '<<A' $((1 <<2)) <<<b", "RUN[echo '<<A' $((1 <<2)) <<<b]");
}

static void what_has_no_effect_is_noted(void **state)
{
    static const struct variable given = {"TYPO", "secret"};
    options.arguments = (struct variable_list){&given, 1};
    AUTO_FREE struct build_request *request = dockerfile_parse(
        bytes_of_text("FROM a\nexpose 80\nRUN x \\\n y\nCMD [\"z\"]\nUSER u"), &options, &err);
    assert_int_equal(request->notes.count, 3);
    assert_contains(request->notes.items[0], "line 2: EXPOSE has no effect");
    assert_contains(request->notes.items[1], "line 5: CMD has no effect");
    assert_string_equal(request->notes.items[2], "No ARG takes the build argument TYPO");
    const struct build_step *steps = request->recipe.stages.items[0].steps.items;
    assert_string_equal(steps[0].label, "line 3: RUN x  y");
    assert_string_equal(steps[1].label, "line 6: USER u");
}

static void refusals_name_their_line(void **state)
{
    static const char *const cases[][2] = {
        {"", "it has no FROM"},
        {"RUN x", "line 1: RUN comes before the first FROM"},
        {"# escape=x\nFROM a", "line 1: the escape must be"},
        {"FROM\u00a0a", "line 1: it has a no-break space"},
        {"FROM a b", "line 1: FROM takes IMAGE"},
        {"FROM $A", "line 1: $A is empty"},
        {"FROM https://a", "line 1: an image is"},
        {"FROM --platform=linux/arm64 a", "line 1: sandboxes are linux/amd64, not linux/arm64"},
        {"FROM a AS b\nFROM a AS B", "line 2: two stages are named B"},
        {"FROM a\r\n\r\nONBUILD RUN x", "line 3: ONBUILD is not supported"},
        {"FROM a\nRUN x \\\n y\nWORKDRI z",
         "line 4: `WORKDRI` is no instruction; the nearest is WORKDIR"},
        {"FROM a\nRUN", "line 2: RUN has nothing after it"},
        {"FROM a\nRUN []", "line 2: RUN has no command"},
        {"FROM a\nRUN --mount=type=secret,id=a x", "line 2: RUN --mount=type=secret,id=a is not"},
        {"FROM a\nRUN --network=none x", "line 2: RUN --network=none is not supported"},
        {"FROM a\nRUN <<EOF\nx", "line 2: no line `EOF` ends"},
        {"FROM a\nSHELL bash", "line 2: SHELL takes a JSON array"},
        {"FROM a\nADD https://a.test/b /c", "line 2: ADD of a URL is not supported"},
        {"FROM a\nCOPY x", "line 2: COPY takes one or more sources"},
        {"FROM a\nCOPY --parents x y", "line 2: COPY --parents is not supported"},
        {"FROM a\nCOPY --chmod=u+x x y", "line 2: a mode must be in octal"},
        {"FROM a AS b\nCOPY --from=b x y", "line 2: --from=b is no earlier stage"},
        {"FROM a\nCOPY --from=0 x y", "line 2: --from=0 is no earlier stage"},
        {"FROM a\nENV A", "line 2: ENV takes NAME=VALUE"},
        {"FROM a\nENV A = 1", "line 2: ENV takes NAME=VALUE, with no space"},
        {"FROM a\nENV =1", "line 2: a variable's name"},
        {"FROM a\nENV A=\"1", "line 2: the quote \" is not closed"},
        {"FROM a\nENV A=${B%.*}", "line 2: only $NAME"},
        {"FROM a\nENV A=${B", "line 2: only $NAME"},
        {"FROM a\nUSER a b", "line 2: USER takes one word"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *shown = show(bytes_of_text(cases[i][0]));
        if (strstr(shown, cases[i][1]) == NULL) {
            fail_msg("`%s` gave `%s`", cases[i][0], shown);
        }
    }
    options.context = NULL;
    expect("FROM a\nCOPY x y",
           "the Dockerfile: line 2: COPY needs a context, and the build has none");
}

static void expect_refusal_of_many(const char *head, const char *part, size_t count,
                                   const char *wanted)
{
    AUTO_BUFFER file = {0};
    buffer_append_text(&file, head);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&file, part);
    }
    AUTO_FREE char *shown = show(buffer_bytes(&file));
    assert_contains(shown, wanted);
}

static void sizes_are_bounded(void **state)
{
    expect_refusal_of_many("", "FROM a\n", BUILD_STAGES_MAX + 1, "line 65: a build may have 64");
    expect_refusal_of_many("FROM a\n", "USER u\n", BUILD_STEPS_MAX + 1, "line 1002: a stage may");
    expect_refusal_of_many("ARG A=aa\n", "ARG A=$A$A\n", 60, "a word has over");
    expect_refusal_of_many("FROM a\nENV A=", "${A:-", 10000, "line 2: only $NAME");
    expect_refusal_of_many("FROM a\nRUN ", "é", ARGV_TOTAL_MAX, "line 2: ");
    expect_refusal_of_many("FROM a\n", "#", DOCKERFILE_SIZE_MAX, "it has over");
    AUTO_FREE char *value = text_format("%*s", ENV_VALUE_MAX, "");
    options.arguments = (struct variable_list){&(struct variable){"A", value}, 1};
    expect_refusal_of_many("FROM a\n", "ARG A\n", BUILD_STEPS_MAX, "with its ARGs filled in");
}

/* For the sanitizers: each cut, and each byte left out, is read or refused. */
static void damage_is_survived(void **state)
{
    static const char file[] =
        "# escape=\\\nARG A=${B:-'c'}\nFROM a AS b\nRUN <<-\"E\" \\\n x\ny\nE\n"
        "FROM b\nCOPY --from=0 --chown=\"u\" [\"a\", \"b\"]\nENV A \"b\\\"\"\n"
        "COPY <<E b\nE\n";
    for (size_t i = 0; i < strlen(file); i++) {
        AUTO_FREE char *shorter = text_format("%.*s%s", (int)i, file, file + i + 1);
        AUTO_FREE char *of_cut = show(BYTES_OF(file, i));
        AUTO_FREE char *of_shorter = show(bytes_of_text(shorter));
        assert_true(*of_cut != '\0' && *of_shorter != '\0');
    }
}

static void an_image_has_one_registry(void **state)
{
    static const char *const cases[][2] = {
        {"python:3.13", "docker.io"},         {"team/app", "docker.io"},
        {"index.docker.io/a/b", "docker.io"}, {"localhost/a", "localhost"},
        {"r.test:5000/a/b:c", "r.test:5000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *registry = registry_of_image(cases[i][0]);
        assert_string_equal(registry, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_way_of_saving_reads_the_same, set_up),
        cmocka_unit_test_setup(commands_keep_their_text, set_up),
        cmocka_unit_test_setup(words_become_patterns, set_up),
        cmocka_unit_test_setup(arguments_have_their_scopes, set_up),
        cmocka_unit_test_setup(stages_are_found_by_name_and_number, set_up),
        cmocka_unit_test_setup(here_documents_are_read, set_up),
        cmocka_unit_test_setup(what_has_no_effect_is_noted, set_up),
        cmocka_unit_test_setup(refusals_name_their_line, set_up),
        cmocka_unit_test_setup(sizes_are_bounded, set_up),
        cmocka_unit_test_setup(damage_is_survived, set_up),
        cmocka_unit_test(an_image_has_one_registry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
