/* The parts of E2B's API that Warren lacks. They are refused by name, since clients take a 404 for
 * an answer, such as that a volume is already deleted. */
#include "e2b.h"

static void refuse_templates(struct request *request)
{
    request_refuse(request, ERR_UNSUPPORTED,
                   "this route for templates is not supported by Warren: use Template.build() or "
                   "`e2b template create`");
}

static void refuse_volumes(struct request *request)
{
    request_refuse(request, ERR_UNSUPPORTED, "volumes are not supported by Warren yet");
}

static void refuse_teams(struct request *request)
{
    request_refuse(request, ERR_UNSUPPORTED,
                   "teams and logging in are not supported by Warren: set E2B_API_KEY");
}

/* A refusal tells nothing, so it needs no key. */
#define REFUSED(pattern, refuse)                                 \
    {                                                            \
        "*", pattern, refuse, ACCESS_OPEN, .body = BODY_STREAMED \
    }
#define ALL_REFUSED(folder, refuse) REFUSED(folder, refuse), REFUSED(folder "/{rest...}", refuse)

const struct route e2b_refused_routes[] = {
    ALL_REFUSED("/templates", refuse_templates), ALL_REFUSED("/v2/templates", refuse_templates),
    ALL_REFUSED("/volumes", refuse_volumes),     ALL_REFUSED("/volumecontent", refuse_volumes),
    ALL_REFUSED("/teams", refuse_teams),         {0},
};
