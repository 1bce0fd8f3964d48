/* The functions that glibc 2.32 and 2.34 moved into libc, under new versions. Built as stand-ins
 * for libdl.so.2 and libpthread.so.0, which are only linked to, this makes the sampler ask for
 * those libraries and for no version. Every glibc can answer that. */

#define NAME(function)                                                                             \
    __attribute__((visibility("default"))) void function(void);                                    \
    void function(void)                                                                            \
    {                                                                                              \
    }

#ifdef FOR_libdl
NAME(dladdr)
NAME(dlclose)
NAME(dlerror)
NAME(dlopen)
NAME(dlsym)
#else
NAME(pthread_attr_getstack)
NAME(pthread_getattr_np)
NAME(pthread_key_create)
NAME(pthread_setspecific)
NAME(pthread_sigmask)
#endif
