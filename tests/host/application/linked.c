/* Calls the library, which it is linked with. */

void work(void);

int main(void) {
    work();
    return 0;
}
