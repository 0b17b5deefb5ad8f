/* A network policy, from a client's JSON to the egress gateway's verdicts. The first line is a
 * question, "NAME ADDRESS PORT METHOD TARGET". The rest is read as each kind of document.
 *
 * What the API accepts, a host must be able to enforce; a ceiling never grants; and a question that
 * leaves the address open is allowed if some address is. */
#include "common/policy/policy.h"
#include "common/policy/paths.h"
#include "e2b/network.h"
#include "fuzz.h"
#include "network/document.h"
#include "network/view.h"

struct asked {
    struct question question;
    struct network address;
};

static void read_question(char *line, struct asked *asked)
{
    const char *words[5];
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = line == NULL ? "" : strsep(&line, " ");
    }
    uint64_t port = 0;
    text_to_number(words[2], UINT16_MAX, &port);
    bool has_address = network_parse(words[1], &asked->address) && strchr(words[1], '/') == NULL;
    enum traffic without_target = text_is_empty(words[3]) ? TRAFFIC_UNKNOWN : TRAFFIC_OPAQUE;
    asked->question = (struct question){
        .name = text_is_empty(words[0]) && has_address ? NULL : words[0],
        .address = has_address ? &asked->address : NULL,
        .port = (uint16_t)MAX(port, 1),
        .traffic = words[4][0] == '/' ? TRAFFIC_REQUEST : without_target,
        .method = words[3],
        .target = words[4],
    };
}

static struct policy *bind_policy(const struct egress_binding *binding)
{
    check_decodes(egress_binding_type(), binding);
    struct error err;
    struct policy *policy = policy_new(binding, &err);
    assert(policy != NULL);
    return policy;
}

static void check_paths(const struct egress_rule_list *rules, const char *target)
{
    AUTO_PATH path = {.target = target};
    for (size_t i = 0; i < rules->count; i++) {
        const char *prefix = rules->items[i].path;
        if (!text_is_empty(prefix) && path_is_surely_under(prefix, &path)) {
            assert(path_might_be_under(prefix, &path));
        }
    }
}

static void check_injection(const struct policy *policy, const struct question *question)
{
    struct injection injection = {0};
    struct error err;
    policy_inject(policy, question, &injection, &err);
    for (size_t i = 0; i < injection.count; i++) {
        assert(header_is_token(bytes_of_text(injection.headers[i].name)));
        assert(header_is_value(bytes_of_text(injection.headers[i].value)));
    }
    injection_free(&injection);
}

static void enforce(const struct egress_policy *compiled, const struct question *question)
{
    static const struct egress_secret secrets[] = {{.name = "token", .value = "a secret"}};
    struct egress_binding binding = {.policy = *compiled, .secrets = {secrets, COUNT_OF(secrets)}};
    struct policy *policy = bind_policy(&binding);
    struct verdict verdict;
    bool is_allowed = policy_judge(policy, question, &verdict);
    assert(is_allowed || verdict.reason[0] != '\0');
    policy_inspects(policy, question);
    if (question->name != NULL) {
        policy_judge_lookup(policy, question->name, &verdict);
        struct question unresolved = *question;
        unresolved.address = NULL;
        assert(!is_allowed || policy_judge(policy, &unresolved, &verdict));
    }
    if (question->traffic == TRAFFIC_REQUEST) {
        check_paths(&compiled->rules, question->target);
        if (question->name != NULL) {
            check_injection(policy, question);
        }
    }
    policy_free(policy);

    struct egress_binding capped = {.policy.allow_by_default = true, .ceilings = {compiled, 1}};
    policy = bind_policy(&capped);
    assert(policy_judge(policy, question, &verdict) == is_allowed);
    policy_free(policy);
}

static void use(const struct sandbox_network *network, const struct question *question)
{
    check_decodes(sandbox_network_type(), network);
    if (!text_is_empty(network->document_json)) {
        json_auto_t *view = view_policy(network);
        assert(view != NULL);
        enforce(&network->policy, question);
    }
}

static void read_as_each_kind(struct request *request, const struct question *question)
{
    struct error err;
    json_t *body = request_keep_json(request, json_pack("{s:O}", "policy", request->json));
    struct sandbox_network native = {0};
    if (document_read_policy(request, body, "policy", &native, &err)) {
        use(&native, question);
    }
    struct sandbox_network e2b = {0};
    if (e2b_read_network_change(request, &e2b, &err)) {
        use(&e2b, question);
    }
    struct operator_policy ceiling = {.kind = KIND_KEY_CEILING, .name = "ceiling"};
    if (document_read_ceiling(request, request->json, &ceiling, &err)) {
        check_decodes(operator_policy_type(), &ceiling);
    }
    struct operator_policy profile = {.name = "profile"};
    if (document_read_profile(request, request->json, &profile, &err)) {
        check_decodes(operator_policy_type(), &profile);
    }
}

void fuzz_one(struct bytes input)
{
    AUTO_FREE char *line = take_line(&input);
    json_auto_t *document = json_loadb((const char *)input.data, input.size,
                                       JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    if (!json_is_object(document)) {
        return;
    }
    struct asked asked;
    read_question(line, &asked);
    struct request *request = NEW(struct request);
    request->json = json_incref(document);
    read_as_each_kind(request, &asked.question);
    request_finish(request);
}
