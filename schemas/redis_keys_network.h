/* Secrets and operators' policies, written by the active broker. The records are those of
 * messages/network.def, and each set lists what goes in place of the key's %s. */
#pragma once

/* TENANT/NAME -> secret_record. */
#define KEY_SECRET "warren:secret:%s"
#define KEY_ALL_SECRETS "warren:all-secrets"
/* TENANT/ID -> credential_reference. */
#define KEY_REFERENCE "warren:credential-reference:%s"
#define KEY_ALL_REFERENCES "warren:all-credential-references"
/* KIND/NAME -> operator_policy. */
#define KEY_OPERATOR_POLICY "warren:operator-policy:%s"
#define KEY_ALL_OPERATOR_POLICIES "warren:all-operator-policies"
/* Tenant -> authority_record. */
#define KEY_AUTHORITY "warren:authority:%s"
#define KEY_ALL_AUTHORITIES "warren:all-authorities"
