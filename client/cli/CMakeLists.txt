add_subdirectory(simulator)

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

nightjar_sources(sources *.cc)
list(FILTER sources EXCLUDE REGEX "/cli/simulator/")
add_executable(nightjar ${sources})
target_link_libraries(nightjar PRIVATE nightjar_client nightjar_simulator nightjar_gpu CLI11::CLI11
                                       nlohmann_json::nlohmann_json PkgConfig::XXHASH PkgConfig::HTTPLIB TBB::tbb)
# The command only steers; its time goes in the libraries, and optimising it would double its build.
target_compile_options(nightjar PRIVATE -Og)
target_compile_definitions(nightjar PRIVATE NIGHTJAR_VERSION="${PROJECT_VERSION}")
nightjar_compile_by_folder(nightjar)
nightjar_precompile(nightjar nightjar/v1/reducer.pb.h nlohmann/json.hpp)
