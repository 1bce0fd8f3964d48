/* Work whose CPU time the program measures itself, for profiles to be compared with. */
#ifndef HOT_WORK_H
#define HOT_WORK_H

#include <time.h>

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Computes for `seconds` of CPU time, on the one line where it is used, and adds them to `sum`. */
#define HOT_WORK(seconds, sum)                                                                     \
    do {                                                                                           \
        double began = thread_seconds();                                                           \
        volatile double value = 1;                                                                 \
        while (thread_seconds() - began < (seconds))                                               \
            for (int step = 0; step < 200000; step++)                                              \
                value = value * 0.5 + 1;                                                           \
        (sum) += thread_seconds() - began;                                                         \
    } while (0)

static inline __attribute__((always_inline)) void inlined_from_header(double seconds, double *sum)
{
    HOT_WORK(seconds, *sum); /* the header's hot line */
}

#endif
