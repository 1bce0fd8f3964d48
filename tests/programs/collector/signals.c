/* signals READY_FILE: writes its process id there, and prints each SIGRTMIN and SIGUSR1 until
 * SIGTERM comes. SIGRTMIN is queued, so a second delivery cannot hide behind the first. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    sigaddset(&signals, SIGUSR1);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    FILE *ready = argc == 2 ? fopen(argv[1], "w") : NULL;
    if (ready == NULL)
        return EXIT_FAILURE;
    fprintf(ready, "%d\n", (int)getpid());
    fclose(ready);
    for (int number; (number = sigwaitinfo(&signals, NULL)) != SIGTERM; fflush(stdout))
        puts(number == SIGUSR1 ? "USR1" : "RTMIN");
    return 7;
}
