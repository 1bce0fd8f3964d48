/* SPEC: the comma list that follows --mpiprof= and `mpiprof run -p`. Needs only libc. */
#ifndef MPIPROF_SPEC_H
#define MPIPROF_SPEC_H

#include <limits.h>

#include "common/plan.h"

#define SPEC_MAX_LENGTH 4096
#define MAIL_ADDRESS_SIZE 255

enum spec_mail {
    SPEC_MAIL_UNSAID,
    SPEC_MAIL_YES,
    SPEC_MAIL_NO,
};

/* What a SPEC says. Set it up with spec_init(). */
struct spec {
    struct plan plan;
    bool mode_given;  /* if not, plan.mode is as it was */
    bool seed_is_job; /* plan.seed is still to be set */
    enum spec_mail mail;
    char mail_address[MAIL_ADDRESS_SIZE]; /* "" unless mail=ADDRESS */
    char dir[PATH_MAX];                   /* as typed, so it may be relative; "" unless dir=PATH */
};

/* A name that a site gave to a SPEC. */
struct profile {
    const char *name;
    const char *spec;
};

struct profile_list {
    struct profile *items;
    size_t count;
};

/* Starts from a copy of `base`, or from the default plan if it is NULL, in mode PLAN_ADAPTIVE. */
void spec_init(struct spec *spec, const struct plan *base);

/* Applies the words of `text` to `spec`: profiles first, so that other words refine them.
 * `profiles` may be NULL. The error names the word, the reason and what is valid. */
int spec_parse(const char *text, const struct profile_list *profiles, struct spec *spec,
               struct error *error);

/* Writes the shortest SPEC that asks for `plan`, to show to people: "ratio=12.5,trace". */
void spec_describe(const struct plan *plan, char text[SPEC_MAX_LENGTH]);

/* Whether `name` is a word of the grammar, which a profile cannot be named. */
bool spec_is_word(const char *name);

/* Whether `text` is one plain "name" or "name@domain" that is safe in a header and as a
 * command's argument. */
bool mail_address_is_valid(const char *text);

#endif
