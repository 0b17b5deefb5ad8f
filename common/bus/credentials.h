/* What a daemon proves itself with on a bus that crosses the network.
 *
 * Each role has its own certificate authority, and each address trusts just one of them, so a
 * worker's certificate gives no orders. A listener cannot read its peer's name, so a worker also
 * shows the broker a token for its name. `warren certs` makes the folder that --credentials names.
 */
#pragma once

#include "common/host/digest.h"

#define CREDENTIAL_CERTIFICATE "certificate.pem"
#define CREDENTIAL_KEY "key.pem"
#define CREDENTIAL_AUTHORITY "%s-ca.pem"     /* for each role's name */
#define CREDENTIAL_NODE_SECRET "node-secret" /* only brokers have it */
#define CREDENTIAL_TOKEN "token"             /* only workers have one */

enum bus_role {
    BUS_BROKER,
    BUS_GATEWAY,
    BUS_WORKER,
    BUS_ROLE_COUNT,
};

const char *bus_role_name(enum bus_role role);

/* A file of the folder, without white space at its end. It is read once, and kept for good. */
const char *credential_read(const char *name, struct error *err);

struct digest node_token(const char *node_secret, const char *node_name);

/* A node's name goes into its certificate, so it has the form of a host name. */
bool node_name_check(const char *name, struct error *err);
