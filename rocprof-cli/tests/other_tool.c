// A tool for AMD's SDK, which says that it was asked and then declines.

#include <stdio.h>

void* rocprofiler_configure(void) {
    puts("the other tool was asked");
    return NULL;
}
