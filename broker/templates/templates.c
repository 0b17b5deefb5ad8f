#include "templates.h"

#include "builds.h"
#include "collector.h"
#include "common/core/memory.h"
#include "images.h"
#include "objects.h"
#include "registry.h"
#include "reservations.h"
#include "runs.h"

enum {
    /* For what changes without a word: room on a host, a quota, a deadline. */
    TICK_MS = 250,
};

static task_fn on_loaded;

static void load_next(void *context)
{
    static void (*const loaders[])(task_fn done) = {
        objects_load, images_load, registry_load, reservations_load, builds_load,
    };
    static size_t loaded;
    if (loaded < COUNT_OF(loaders)) {
        loaders[loaded++](load_next);
    } else {
        on_loaded(NULL);
    }
}

void templates_load(task_fn done)
{
    on_loaded = done;
    load_next(NULL);
}

static void on_tick(void *context)
{
    runs_dispatch();
    reservations_spread();
    collector_tick();
}

void templates_start(void)
{
    runs_resume();
    timer_repeat(timer_new(on_tick, NULL), TICK_MS);
}
