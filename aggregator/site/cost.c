#include "aggregator/site/cost.h"

#include <math.h>

#include "aggregator/json.h"

struct cost cost_of_run(const json_t *run)
{
    double used = json_get_number(run, "core_hours"),
           lost = json_get_number(run, "core_hours_lost");
    if (isnan(used))
        return (struct cost){0};
    return isnan(lost) ? (struct cost){used, 0, 0} : (struct cost){used, used, MAX(lost, 0)};
}

void cost_add(struct cost *sum, struct cost more)
{
    sum->used += more.used;
    sum->judged += more.judged;
    sum->lost += more.lost;
}

double cost_lost(struct cost cost)
{
    return cost.judged > 0 ? cost.lost : NAN;
}

double cost_efficiency(struct cost cost)
{
    return cost.judged > 0 ? 1 - cost.lost / cost.judged : NAN;
}

void cost_set_json(json_t *row, struct cost cost)
{
    json_object_set_new(row, "core_hours", json_figure(cost.used > 0 ? cost.used : NAN));
    json_object_set_new(row, "core_hours_lost", json_figure(cost_lost(cost)));
    json_object_set_new(row, "efficiency", json_figure(cost_efficiency(cost)));
}
