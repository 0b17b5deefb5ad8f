#include "join.h"

#include <errno.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

bool netns_join(int namespace)
{
    if (setns(namespace, CLONE_NEWNET) == 0) {
        return true;
    }
    int owner = errno == EPERM ? ioctl(namespace, NS_GET_USERNS) : -1;
    if (owner < 0) {
        return false;
    }
    bool joined = setns(owner, CLONE_NEWUSER) == 0 && setns(namespace, CLONE_NEWNET) == 0;
    int cause = errno;
    close(owner);
    errno = cause;
    return joined;
}
