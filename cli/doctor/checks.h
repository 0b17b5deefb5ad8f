/* Judging a host. These only read files under `root`, which is "" or a folder that stands for /. */
#pragma once

#include "findings.h"
#include "trials.h"

struct examination {
    const char *root;
    const struct trials *trials;
    struct findings findings;
};

/* What would run the guests: "firecracker", "qemu", or NULL. */
const char *checks_vmm(const struct examination *host);
bool checks_has_kvm(const struct examination *host);

/* Virtualisation, programs, confinement, network, disk and limits. */
void check_needs(struct examination *host);

/* What Firecracker's makers advise for a host of hostile guests. It holds for QEMU as well. */
void check_hardening(struct examination *host);

/* A small file without its last newline, or "" if it cannot be read. The caller's to free(). */
char *checks_read(const struct examination *host, const char *path);

/* Whether the text has the word, between spaces, commas, newlines or its ends. */
bool checks_has_word(const char *text, const char *word);
