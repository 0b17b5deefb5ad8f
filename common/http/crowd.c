#include "crowd.h"

#include "schemas/sizes.h"

enum {
    PROGRESS_SIZE = 64 * KIB,
    /* A newcomer is idle until its request has arrived. With this fraction of the table left to
     * the idle, it is not the very next to go. */
    IDLE_SHARE = 8,
};

void crowd_init(struct crowd *crowd)
{
    *crowd = (struct crowd){0};
    for (enum crowd_line line = 0; line < LINE_COUNT; line++) {
        TAILQ_INIT(&crowd->lines[line]);
    }
}

static void stand(struct crowd *crowd, struct crowd_member *member, enum crowd_line line,
                  bool stands)
{
    if (member->stands_in[line] == stands) {
        return;
    }
    member->stands_in[line] = stands;
    if (stands) {
        TAILQ_INSERT_TAIL(&crowd->lines[line], member, links[line]);
        crowd->lengths[line]++;
    } else {
        TAILQ_REMOVE(&crowd->lines[line], member, links[line]);
        crowd->lengths[line]--;
    }
}

void crowd_place(struct crowd *crowd, struct crowd_member *member, bool is_idle, bool is_slow,
                 size_t held)
{
    stand(crowd, member, LINE_IDLE, is_idle);
    stand(crowd, member, LINE_SLOW, is_slow && !is_idle);
    stand(crowd, member, LINE_HOLDING, held > 0);
    crowd->held = crowd->held - member->held + held;
    member->held = held;
}

void crowd_note_traffic(struct crowd *crowd, struct crowd_member *member, size_t size)
{
    member->moved += size;
    if (member->moved < PROGRESS_SIZE) {
        return;
    }
    member->moved = 0;
    for (enum crowd_line line = 0; line < LINE_COUNT; line++) {
        if (member->stands_in[line]) {
            stand(crowd, member, line, false);
            stand(crowd, member, line, true);
        }
    }
}

size_t crowd_dispensable(const struct crowd *crowd)
{
    return crowd->lengths[LINE_IDLE] + crowd->lengths[LINE_SLOW];
}

static struct connection *front_of(const struct crowd *crowd, enum crowd_line line)
{
    const struct crowd_member *first = TAILQ_FIRST(&crowd->lines[line]);
    return first == NULL ? NULL : first->connection;
}

struct connection *crowd_choose_for_room(const struct crowd *crowd, size_t max_connections)
{
    bool idle_are_few = crowd->lengths[LINE_IDLE] * IDLE_SHARE < max_connections;
    return front_of(crowd, idle_are_few && crowd->lengths[LINE_SLOW] > 0 ? LINE_SLOW : LINE_IDLE);
}

struct connection *crowd_choose_for_memory(const struct crowd *crowd, size_t max_held)
{
    bool is_short = crowd->held > max_held && crowd->lengths[LINE_HOLDING] > 1;
    return is_short ? front_of(crowd, LINE_HOLDING) : NULL;
}
