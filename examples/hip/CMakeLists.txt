# cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX -DCMAKE_CXX_COMPILER=hipcc
# cmake --build build && build/saxpy
cmake_minimum_required(VERSION 3.16)
project(saxpy CXX)

find_package(rocprof REQUIRED)

add_executable(saxpy saxpy.cpp)
target_link_libraries(saxpy PRIVATE rocprof::rocprof)
