/* Lists are <sys/queue.h>'s TAILQ. glibc lacks the loop that may remove its current element. */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): `next` is declared here. */
#define TAILQ_FOREACH_SAFE(element, head, link, next)                \
    for (__typeof__(element) next = ((element) = TAILQ_FIRST(head)); \
         (element) != NULL && (next = TAILQ_NEXT(element, link), (element)); (element) = next)
/* NOLINTEND(bugprone-macro-parentheses) */
