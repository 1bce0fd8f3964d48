/* The job record: what is known of a job apart from its measurements. It is the file
 * JOB_RECORD_NAME in the results folder, and makes a folder one. Needs only libc.
 *
 * The file is lines of KEY=VALUE, the first being "mpiprof-job=1". A backslash and a newline in a
 * value are written as \\ and \n. Readers skip keys that they do not know. The last line is
 * "checksum=" and the CRC-32 of all before it, in every version. */
#ifndef MPIPROF_JOB_RECORD_H
#define MPIPROF_JOB_RECORD_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/error.h"

#define JOB_RECORD_NAME "job"

/* "" and 0 mean unknown. Texts come from users, and may hold any bytes. */
struct job_record {
    uint64_t id;        /* Slurm's, of a heterogeneous job the leader's; 0 for `mpiprof run` */
    uint64_t submitted; /* seconds since 1970; with id and cluster it names one attempt */
    uint64_t started;
    uint64_t ended;
    uint64_t restarts; /* how often it had been requeued */
    uint64_t array_id; /* 0 unless it is a task of an array */
    uint64_t array_task;
    uint64_t nodes; /* allocated, over all components */
    uint64_t cpus;
    uint64_t memory_per_node; /* the limit, in bytes */
    uint64_t time_limit;      /* seconds */
    uint64_t suspended;       /* seconds, until it was last resumed */
    uint64_t exit_code;
    uint64_t requested; /* 1 if the user asked for profiling */
    uint64_t mail;      /* enum spec_mail */

    /* "" until the job has ended. Then Slurm's word (COMPLETED, FAILED, CANCELLED, TIMEOUT,
     * NODE_FAIL, REQUEUED, ...), or ENDED if Slurm has forgotten the job. */
    char state[32];
    char name[256];
    char user[256];
    char cluster[64];
    char account[128];
    char partition[128];
    char qos[128];
    char node_list[1024];   /* in Slurm's short form; "" if that does not fit */
    char spec[1024];        /* what it got, as spec_describe() writes it */
    char mail_address[256]; /* of mail=ADDRESS */
    char mail_user[256];    /* Slurm's --mail-user: not validated */
    char policy[PATH_MAX];  /* the file that decided */
};

/* For tables that map keys to the fields. */
struct job_field {
    const char *key;
    size_t offset;
    size_t text_size; /* 0 for a number */
};
/* clang-format off */
#define JOB_NUMBER(key, name) {key, offsetof(struct job_record, name), 0}
#define JOB_TEXT(key, name) {key, offsetof(struct job_record, name), sizeof((struct job_record){0}.name)}
/* clang-format on */

/* Sets a text field, cutting what does not fit. NULL stands for "". */
#define JOB_RECORD_SET(field, text) job_record_set_text(field, sizeof(field), text)
void job_record_set_text(char *field, unsigned long size, const char *text);

/* Reads the record of the results folder `results`. errno is ENOENT if there is none, and EBADMSG
 * if it is damaged. Follows no link to it, and refuses all but a small regular file. */
int job_record_read(const char *results, struct job_record *record, struct error *error);

/* Writes the record in one atomic step, replacing an older one. */
int job_record_write(const char *results, const struct job_record *record, struct error *error);

/* The same, but fails with EEXIST if there is one: of several processes, exactly one succeeds. */
int job_record_create(const char *results, const struct job_record *record, struct error *error);

/* Whether both are of one attempt of one Slurm job. */
bool job_record_same_attempt(const struct job_record *a, const struct job_record *b);

#endif
