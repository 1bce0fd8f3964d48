/* Without Slurm nobody knows which nodes a job uses. So under `mpiprof run` each collector keeps a
 * file in the results folder until it has shipped, and the report waits for those to go. */
#ifndef MPIPROF_PRESENCE_H
#define MPIPROF_PRESENCE_H

/* Set if collectors are to do so. The host that it names writes the report, and need not. */
#define ENV_PRESENCE "MPIPROF_PRESENCE"
#define PRESENCE_FOLDER "collecting"

/* Does not wait for the store. Returns NULL unless ENV_PRESENCE asks it of this host. */
struct presence *presence_announce(const char *results);

/* Accepts NULL. */
void presence_withdraw(struct presence *presence);

/* Another host that has a collector, or NULL; g_free() it. */
char *presence_find_other(const char *results);

/* Removes this host's files, and the folder if that empties it. */
void presence_clear(const char *results);

#endif
