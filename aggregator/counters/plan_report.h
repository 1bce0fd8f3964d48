/* What `mpiprof counters` prints: how a machine would be counted. */
#ifndef MPIPROF_PLAN_REPORT_H
#define MPIPROF_PLAN_REPORT_H

#include <glib.h>
#include <jansson.h>

#include "common/error.h"

/* The plan for that counter set ("" for the default) on the machine of an hwloc XML file. With
 * NULL it is for this machine, whose counters are then tried. docs/counters.md gives the keys. */
json_t *plan_report_create(const char *topology_xml, const char *set_name, struct error *error);

void plan_report_print(const json_t *plan, GString *out);

#endif
