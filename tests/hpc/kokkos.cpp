// Each thing that Kokkos tells a tool. It prints its result.

#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>
#include <cstdio>

#ifdef STARTS_LATE
#include <rocprof.h>
#endif

int main(int count, char** words) {
    Kokkos::ScopeGuard kokkos(count, words);
#ifdef STARTS_LATE
    rocprof_start(nullptr);
#endif
    Kokkos::View<double*> x(Kokkos::ViewAllocateWithoutInitializing("x"), 1000);
    Kokkos::View<double*> y(Kokkos::ViewAllocateWithoutInitializing("y"), 1000);
    Kokkos::Profiling::ProfilingSection section("section");
    double sum = 0;

    section.start();
    Kokkos::Profiling::pushRegion("solve");
    Kokkos::parallel_for("fill", 1000, KOKKOS_LAMBDA(int i) { x(i) = i; });
    Kokkos::deep_copy(y, x);
    Kokkos::parallel_reduce("add", 1000, KOKKOS_LAMBDA(int i, double& part) { part += y(i); }, sum);
    Kokkos::Profiling::markEvent("added");
    Kokkos::Profiling::popRegion();
    section.stop();
    std::printf("%.0f\n", sum);
}
