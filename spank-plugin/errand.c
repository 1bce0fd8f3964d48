#include "spank-plugin/errand.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/process.h"

struct reply {
    int result;
    struct error error;
    char answer[];
};

struct order {
    errand work;
    const void *data;
    struct reply *reply;
    size_t reply_size;
};

static void carry_out(void *data)
{
    const struct order *order = data;
    struct reply *reply = order->reply;
    /* Done after its job has gone on without it, the work would only leave litter. */
    alarm(ERRAND_WAIT_SECONDS);
    reply->result = order->work(order->data, reply->answer, &reply->error);
    (void)!write(STDOUT_FILENO, reply, order->reply_size);
    close(STDOUT_FILENO); /* else the job would also wait for this process's memory to be freed */
}

int errand_run(const char *place, errand work, const void *data, void *answer, size_t size,
               struct error *error)
{
    struct order order = {work, data, NULL, sizeof *order.reply + size};
    order.reply = calloc(1, order.reply_size);
    if (order.reply == NULL)
        return error_set(error, "%m");
    const uint64_t deadline = clock_monotonic_ns() + ERRAND_WAIT_SECONDS * UINT64_C(1000000000);
    ssize_t got = process_detach(carry_out, &order, ERRAND_WAIT_SECONDS * 1000, order.reply,
                                 order.reply_size);
    int result = 0;
    if ((got < 0 && errno == ETIMEDOUT) || (got == 0 && clock_monotonic_ns() >= deadline))
        result = error_set(error, "%s did not answer within %d s", place, ERRAND_WAIT_SECONDS);
    else if (got != (ssize_t)order.reply_size)
        result = error_set(error, "the process that writes to %s did not run to its end", place);
    else if (order.reply->result < 0)
        result = error_set(error, "%s", order.reply->error.text);
    else if (size > 0)
        memcpy(answer, order.reply->answer, size);
    free(order.reply);
    return result;
}
