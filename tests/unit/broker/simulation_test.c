/* Steps the broker's rules through random schedules of faults; simulation/world.h has the model.
 *
 * Each schedule is a storm, in which clients work and things break, and then a calm, in which all
 * must come right. A failure names its seed, and `broker_simulation_test SEED` runs just that one.
 */
#include "common/core/memory.h"
#include "common/core/text.h"
#include "simulation/world.h"
#include "unit.h"

enum {
    SEEDS = 3000,
    STORM_TICKS = 60,
    CALM_TICKS_MAX = 400,
    CUT_OFF_MS_MAX = 12000,
    /* Each of these happens in one tick in so many. */
    CREATE_ODDS = 6,
    SUBMIT_ODDS = 4,
    DELETE_ODDS = 10,
    VM_FAULT_ODDS = 3,
    DAEMON_FAULT_ODDS = 20,
};

static uint64_t first_seed = 1;
static uint64_t seed_count = SEEDS;

static size_t client_sandboxes(void)
{
    size_t count = 0;
    for (size_t i = 0; i < world.sandbox_count; i++) {
        count += !world.sandboxes[i].is_for_job;
    }
    return count;
}

static void act_as_clients(void)
{
    static const enum sandbox_action actions[] = {ACTION_PAUSE, ACTION_RESUME, ACTION_WAKE,
                                                  ACTION_UPDATE};
    if (one_in(CREATE_ODDS) && client_sandboxes() < CLIENT_SANDBOXES) {
        broker_create(pick(SIZES), false);
    }
    while (one_in(SUBMIT_ODDS) && world.job_count < JOBS) {
        size_t tenant = pick(TENANTS);
        size_t size = pick(SIZES);
        jobs_add(tenant, size, pick(PRIORITIES));
    }
    for (size_t i = 0; i < world.sandbox_count; i++) {
        if (!world.sandboxes[i].is_for_job && one_in(2)) {
            bool deletes = one_in(DELETE_ODDS);
            broker_operate(i, deletes ? ACTION_DELETE : actions[pick(COUNT_OF(actions))]);
        }
    }
}

static void break_things(void)
{
    /* A VMM dies, or a deadline ends or pauses its sandbox. */
    static const enum sandbox_state fates[] = {STATE_FAILED, STATE_DELETED, STATE_PAUSED};
    if (one_in(VM_FAULT_ODDS) && world.sandbox_count > 0) {
        size_t sandbox = pick(world.sandbox_count);
        worker_change_by_itself(world.sandboxes[sandbox].host, sandbox,
                                fates[pick(COUNT_OF(fates))]);
    }
    if (one_in(DAEMON_FAULT_ODDS)) {
        broker_take_over();
    }
    if (one_in(DAEMON_FAULT_ODDS)) {
        worker_restart(pick(HOSTS));
    }
    if (one_in(DAEMON_FAULT_ODDS)) {
        struct machine *machine = &world.machines[pick(HOSTS)];
        machine->cut_off_until_ms = world.now_ms + pick(CUT_OFF_MS_MAX);
    }
}

static void tick(void)
{
    world.now_ms += TICK_MS;
    network_deliver();
    for (size_t host = 0; host < HOSTS; host++) {
        worker_tick(host);
    }
    broker_tick();
    jobs_tick();
}

/* Nothing runs unlisted, nothing listed is missing, and no operation is under way. */
static bool records_are_true(void)
{
    for (size_t i = 0; i < world.sandbox_count; i++) {
        const struct listing *listing = &world.sandboxes[i];
        enum sandbox_state listed = listing->record.state;
        enum sandbox_state real = world.machines[listing->host].vms[i].state;
        if (listing->action != 0 || (listed != real && (is_alive(listed) || is_alive(real)))) {
            return false;
        }
    }
    return true;
}

static bool jobs_have_results(void)
{
    for (size_t i = 0; i < world.job_count; i++) {
        if (world.jobs[i].results != 1) {
            return false;
        }
    }
    return true;
}

static bool nothing_is_left(void)
{
    for (size_t i = 0; i < world.sandbox_count; i++) {
        if (world.sandboxes[i].record.state != STATE_DELETED) {
            return false;
        }
    }
    return records_are_true();
}

static void tick_until(bool (*is_reached)(void), const char *otherwise)
{
    for (size_t ticks = 0; !is_reached(); ticks++) {
        insist(ticks < CALM_TICKS_MAX, otherwise);
        tick();
    }
}

static void run_schedule(uint64_t seed)
{
    world_reset(seed);
    broker_take_over();
    world.is_stormy = true;
    for (size_t i = 0; i < STORM_TICKS; i++) {
        act_as_clients();
        break_things();
        tick();
    }
    world.is_stormy = false;
    tick_until(records_are_true, "the records and the hosts never agree");
    for (size_t i = 0; i < world.sandbox_count; i++) {
        if (!world.sandboxes[i].is_for_job) {
            broker_operate(i, ACTION_DELETE);
        }
    }
    tick_until(jobs_have_results, "a job is lost");
    tick_until(nothing_is_left, "a sandbox has leaked");
}

static void test_no_schedule_of_faults_breaks_a_promise(void **state)
{
    uint64_t jobs = 0;
    uint64_t retried = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        run_schedule(seed);
        jobs += world.job_count;
        for (size_t i = 0; i < world.job_count; i++) {
            retried += world.jobs[i].attempts > 1;
        }
    }
    print_message("%lu schedules, %lu jobs, %lu of them retried\n", seed_count, jobs, retried);
    /* Storms that hit nothing would prove nothing. */
    assert_true(seed_count == 1 || retried > seed_count);
}

int main(int argc, char **argv)
{
    if (argc > 1 && text_to_number(argv[1], UINT32_MAX, &first_seed)) {
        seed_count = 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_schedule_of_faults_breaks_a_promise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
