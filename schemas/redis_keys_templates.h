/* The keys of templates, in Redis and in the blob store. Include redis_keys.h instead. */
#pragma once

/* TENANT/NAME -> template_record. */
#define KEY_TEMPLATE "warren:template:%s"
/* TENANT/DIGEST -> image_record. */
#define KEY_IMAGE "warren:image:%s"
/* An object's key in the blob store -> object_record. */
#define KEY_OBJECT "warren:object:%s"
/* Build id -> build_record, its build_plan until it ends, and a log (record_log.h) of build_line.
 */
#define KEY_BUILD "warren:build:%s"
#define KEY_BUILD_PLAN "warren:build-plan:%s"
#define KEY_BUILD_LOG "warren:build-log:%s"
/* Tenant -> reservation_record. */
#define KEY_RESERVATIONS "warren:pools:%s"
/* Sets, from which a new broker loads its state. */
#define KEY_ALL_TEMPLATES "warren:all-templates"
#define KEY_ALL_IMAGES "warren:all-images"
#define KEY_ALL_OBJECTS "warren:all-objects"
#define KEY_ALL_BUILDS "warren:all-builds"
#define KEY_ALL_RESERVATIONS "warren:all-pools"
/* SHA-256 of an upload's ticket, in hex -> upload_request. Gateways write it, and it expires. */
#define KEY_UPLOAD_TICKET "warren:upload-ticket:%s"

/* The SHA-256 of a tenant's name, or `shared`, and then KIND/HEX. */
#define BLOB_TEMPLATE_OBJECT "templates/%s/%s"
