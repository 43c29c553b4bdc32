// Kokkos runs a kernel of one iteration.

#include <Kokkos_Core.hpp>

#include "batches.h"

static volatile int written;

static void kernel() {
    static const std::string label = "Solver::update_velocity";
    Kokkos::parallel_for(label, 1, KOKKOS_LAMBDA(int i) { written = i; });
}

int main(int count, char** words) {
    Kokkos::ScopeGuard kokkos(count, words);
    print_time(kernel, 1);
}
