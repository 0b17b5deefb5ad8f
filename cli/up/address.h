/* An address that a daemon is to listen on. */
#pragma once

#include "common/core/error.h"

enum {
    ADDRESS_TEXT_MAX = 96,
};

struct address {
    char listen[ADDRESS_TEXT_MAX]; /* a numeric HOST:PORT, for the gateway */
    char url[ADDRESS_TEXT_MAX];    /* for clients on this machine */
    char port[sizeof("65535")];
    int reservation; /* the caller's to close */
};

/* Checks that HOST:PORT is free, and picks a port in place of 0. The reservation is a socket that
 * is bound and never listens: the gateway can bind beside it, but the kernel hands the port to
 * nobody else while the gateway restarts. A failure names `flag`. */
bool address_reserve(const char *flag, const char *text, struct address *address,
                     struct error *err);

/* For an address that another program may already listen on. It reserves nothing. */
bool address_parse(const char *text, struct address *address, struct error *err);
