/* The floor for any CUPTI tool, loaded by injection: kernel records are made and thrown away. */
#include <stdint.h>
#include <stdlib.h>

enum { CONCURRENT_KERNEL = 10, BUFFER_SIZE = 1 << 20 };

typedef void request_t(uint8_t **buffer, size_t *size, size_t *records);
typedef void complete_t(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);
int cuptiActivityRegisterCallbacks(request_t *, complete_t *);
int cuptiActivityEnable(int kind);

static void request(uint8_t **buffer, size_t *size, size_t *records) {
    *buffer = malloc(BUFFER_SIZE);
    *size = BUFFER_SIZE;
    *records = 0;
}

static void complete(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

int InitializeInjection(void) {
    if (cuptiActivityRegisterCallbacks(request, complete) || cuptiActivityEnable(CONCURRENT_KERNEL))
        abort();
    return 1;
}
