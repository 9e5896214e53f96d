find_package(CLI11 REQUIRED)
nightjar_sources(sources *.cc)
add_executable(nightjar-bench ${sources})
target_link_libraries(nightjar-bench PRIVATE nightjar_gpu nightjar_simulator CLI11::CLI11)
target_compile_options(nightjar-bench PRIVATE -O1)
nightjar_compile_by_folder(nightjar-bench)

# Small and quick: the benchmark's own checks must keep passing.
add_test(NAME bench_checks COMMAND nightjar-bench --size 384 --repeats 1)
