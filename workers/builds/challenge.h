/* A registry's WWW-Authenticate header, which may offer several schemes. Pure. */
#pragma once

/* What follows the scheme's name in the header, borrowed, or NULL if that is not offered. */
const char *challenge_find(const char *header, const char *scheme);

/* The value of one of that challenge's parameters, for free(), or NULL. */
char *challenge_parameter(const char *challenge, const char *name);
