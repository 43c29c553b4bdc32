/* Prints what it has inherited, and then the number of each signal, until SIGRTMAX. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **words) {
    sigset_t inherited, waited;
    sigfillset(&waited);
    sigdelset(&waited, SIGTSTP);
    sigdelset(&waited, SIGCONT);
    sigprocmask(SIG_BLOCK, &waited, &inherited);
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(100);

    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) {
            printf("ignored %d, ", number);
        }
        if (sigismember(&inherited, number) == 1) {
            printf("blocked %d, ", number);
        }
    }
    printf("input %s\n", fcntl(0, F_GETFD) < 0 ? "closed" : "open");
    if (count > 1 && words[1][0] == 'q') {
        return 0;
    }

    for (;;) {
        int number = sigwaitinfo(&waited, NULL);
        if (number == SIGRTMAX || number == SIGALRM) {
            return 0;
        }
        if (number > 0) {
            printf("%d\n", number);
        }
    }
}
