/* `warren doctor`: whether this host can run sandboxes, and run them well. */
#include "api/answer.h"
#include "command.h"
#include "common/core/memory.h"
#include "common/core/text.h"
#include "doctor/checks.h"
#include "terminal/printable.h"
#include "terminal/report.h"
#include "up/paths.h"

enum {
    LEVEL_COLUMN = 9,
    CHECK_COLUMN = 18,
};

/* The flag, or else the variable that a worker would read. */
static const char *option(const struct arguments *arguments, const char *flag, const char *variable)
{
    return flag_given(arguments, flag) ? flag_value(arguments, flag) : getenv(variable);
}

static void print_finding(const json_t *finding)
{
    AUTO_BUFFER message = {0};
    printable_append(&message, answer_text(finding, "message"), SIZE_MAX);
    printf("%-*s%-*s%s\n", LEVEL_COLUMN, answer_text(finding, "level"), CHECK_COLUMN,
           answer_text(finding, "check"), buffer_text(&message));
    if (!text_is_empty(answer_text(finding, "remedy"))) {
        printf("%*s-> %s\n", LEVEL_COLUMN + CHECK_COLUMN, "", answer_text(finding, "remedy"));
    }
}

static void print_report(const struct examination *host)
{
    const struct findings *findings = &host->findings;
    bool can_run = findings->counts[LEVEL_FAILURE] == 0;
    size_t warnings = findings->counts[LEVEL_WARNING];
    const char *vmm = can_run ? checks_vmm(host) : NULL;
    const char *accelerator = checks_has_kvm(host) ? "kvm" : "emulation";
    if (report_wants_json()) {
        json_auto_t *report =
            json_pack("{s:b, s:b, s:s?, s:s?, s:O}", "can_run_sandboxes", can_run,
                      "fit_for_production", can_run && warnings == 0, "vmm", vmm, "accelerator",
                      can_run ? accelerator : NULL, "findings", findings->list);
        report_json(report);
        return;
    }
    for (size_t i = 0; i < json_array_size(findings->list); i++) {
        print_finding(json_array_get(findings->list, i));
    }
    if (!can_run) {
        puts("\nSandboxes cannot run here.");
    } else {
        printf("\nSandboxes can run here, with %s/%s.%s\n", vmm, accelerator,
               warnings > 0 ? " Heed the warnings before you run untrusted code." : "");
    }
}

static int examine(const struct arguments *arguments)
{
    struct error err;
    AUTO_FREE char *state = path_of_setting(option(arguments, "state-dir", "WARREN_STATE_DIR"),
                                            ".local/share/warren", &err);
    AUTO_FREE char *cache =
        path_of_setting(option(arguments, "cache", "WARREN_CACHE"), ".cache/warren", &err);
    if (state == NULL || cache == NULL) {
        return report_failure(&err);
    }
    struct places places = {state, cache, option(arguments, "firecracker", "WARREN_FIRECRACKER")};
    struct trials trials;
    trials_run(&places, &trials);

    json_auto_t *list = json_array();
    struct examination host = {.root = "", .trials = &trials, .findings = {.list = list}};
    check_needs(&host);
    check_hardening(&host);
    print_report(&host);
    const size_t *counts = host.findings.counts;
    bool is_strict = flag_given(arguments, "strict");
    return counts[LEVEL_FAILURE] > 0 || (is_strict && counts[LEVEL_WARNING] > 0) ? EXIT_FAILURE : 0;
}

static const struct flag doctor_flags[] = {
    {"state-dir", 0, "DIR", "Where sandboxes will be kept (default: ~/.local/share/warren)"},
    {"cache", 0, "DIR", "Where images will be kept (default: ~/.cache/warren)"},
    {"firecracker", 0, "DIR", "The folder of `firecracker` and `jailer`"},
    {"strict", 0, NULL, "Let a warning fail it too"},
    {0},
};

const struct command_definition doctor_command = {
    .name = "doctor",
    .summary = "Check whether this host can run sandboxes, and say what to change",
    .details = "Run it as the user that the worker will run as. It changes nothing.\n"
               "The exit status is 0 if sandboxes can run, even under emulation, and otherwise 1.",
    .syntax = {{doctor_flags}},
    .is_offline = true,
    .run = examine,
};
