#include "sampler/collector/vantage.h"

#include "sampler/collector/proc.h"

/* The share of looks that may fall on a wait which the standstill itself caused. A rank must get
 * well below it to be trusted again, so that one near the limit does not keep changing sides. */
#define SENSITIVE_ABOVE 0.03
#define INSENSITIVE_BELOW 0.015

void vantage_survey(struct vantage *vantage, const struct progress *progress, double standstill_ns)
{
    if (vantage->surveyed_at != 0 && progress->surveyed_at > vantage->surveyed_at) {
        double waits_per_ns = (double)(progress->waits - MIN(vantage->waits, progress->waits)) /
                              (double)(progress->surveyed_at - vantage->surveyed_at);
        vantage->is_sensitive = waits_per_ns * standstill_ns >
                                (vantage->is_sensitive ? INSENSITIVE_BELOW : SENSITIVE_ABOVE);
    }
    vantage->waits = progress->waits;
    vantage->surveyed_at = progress->surveyed_at;
}

void vantage_locate(struct vantage *vantage, pid_t pid)
{
    struct proc_text stat;
    proc_read(&stat, "/proc/%d/stat", pid);
    vantage->core = (int)proc_stat_field(&stat, STAT_PROCESSOR);
    vantage->is_located = vantage->core >= 0;
}

bool vantage_admits(struct vantage *vantage, const struct pace *pace, int core, struct look *look)
{
    vantage->owed_ns += look->weight_ns;
    if (core >= 0 && vantage->is_sensitive && vantage->is_located && vantage->core != core &&
        pace_visits(pace, vantage->core))
        return false;
    look->weight_ns = vantage->owed_ns;
    vantage->owed_ns = 0;
    return true;
}
