#include "aggregator/document/document.h"
#include "aggregator/timings.h"

void for_each_pair(const struct run *run, void (*visit)(void *data, struct pair_traffic pair),
                   void *data)
{
    for (guint i = 0; i < run->ranks->len; i++) {
        const struct rank *rank = run->ranks->pdata[i];
        for (guint j = 0; rank->timings != NULL && j < rank->timings->pairs->len; j++) {
            const struct bundle_pair *pair =
                &g_array_index(rank->timings->pairs, struct bundle_pair, j);
            if (pair->peer < 0 || pair->peer >= run->size)
                continue;
            if (pair->messages_sent > 0)
                visit(data, (struct pair_traffic){rank->rank, pair->peer, pair->messages_sent,
                                                  pair->bytes_sent});
            const struct rank *peer = run_find_rank(run, pair->peer);
            if (pair->messages_received > 0 && (peer == NULL || peer->timings == NULL))
                visit(data, (struct pair_traffic){pair->peer, rank->rank, pair->messages_received,
                                                  pair->bytes_received});
        }
    }
}
