/* Appends the ended ranks of a node folder to its bundle, exactly once, wherever it is cut off.
 *
 *   1. The marker shipping.INODE.SIZE notes the bundle's length. It is empty: scratch may be full.
 *   2. The batch is renamed from ended.* to packed.*, written to the bundle, and synced.
 *   3. The marker is removed. This is the commit.
 *   4. The bundle is sealed at its new length, and the files of the batch are removed.
 *
 * Whoever finds a marker cuts the bundle back, but never below its seal, and starts again. */
#ifndef MPIPROF_SHIPMENT_H
#define MPIPROF_SHIPMENT_H

#include "sampler/collector/probe.h"

/* The caller holds the folder's pack lock. */
int shipment_send(const struct probe_node *node, struct error *error);

#endif
