cmake_minimum_required(VERSION 3.14)
project(work CXX)

find_package(benchmark REQUIRED)
add_library(work work.cc)
add_executable(work_bench bench.cc)
target_link_libraries(work_bench work benchmark::benchmark)
