#include "tally.h"

#include "common/core/memory.h"
#include "common/core/text.h"

/* It exists while its count is above zero. */
struct account {
    struct tally *tally;
    char *name;
    size_t count;
};

bool share_grow(struct share *share, struct tally *tally, const char *name, size_t amount,
                size_t max)
{
    if (amount == 0) {
        return true;
    }
    struct account *account = map_get(&tally->accounts, name);
    if ((account == NULL ? 0 : account->count) + amount > max) {
        return false;
    }
    if (account == NULL) {
        account = NEW(struct account);
        *account = (struct account){.tally = tally, .name = text_copy(name)};
        map_put(&tally->accounts, name, account);
    }
    account->count += amount;
    tally->total += amount;
    share->account = account;
    share->amount += amount;
    return true;
}

void share_release(struct share *share)
{
    struct account *account = share->account;
    if (account == NULL) {
        return;
    }
    account->count -= share->amount;
    account->tally->total -= share->amount;
    *share = (struct share){0};
    if (account->count == 0) {
        map_remove(&account->tally->accounts, account->name);
        free(account->name);
        free(account);
    }
}
