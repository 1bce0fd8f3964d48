/* glibc 2.34 moved these functions into libc, under a new version. Built as a stand-in for
 * libdl.so.2, which is only linked to, this makes the sampler ask for that library and for no
 * version. Every glibc can answer that. */

#define NAME(function)                                                                             \
    __attribute__((visibility("default"))) void function(void);                                    \
    void function(void)                                                                            \
    {                                                                                              \
    }

NAME(dladdr)
NAME(dlclose)
NAME(dlerror)
NAME(dlopen)
NAME(dlsym)
