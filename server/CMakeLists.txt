find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(OpenSSL REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# The daemon only moves pixels about, which libraries do; more optimisation would just slow the build.
add_compile_options(-O1)

# Scheduling, storage and metrics. It knows no gRPC.
nightjar_sources(core_sources base/*.cc access/*.cc http/*.cc storage/*.cc views/*.cc metrics/*.cc
                 scheduling/*.cc observations/*.cc registry/*.cc intake/*.cc core/*.cc)
add_library(nightjar_server_core STATIC ${core_sources})
target_compile_definitions(nightjar_server_core PUBLIC NIGHTJAR_VERSION="${PROJECT_VERSION}")
target_link_libraries(nightjar_server_core
  PUBLIC nightjar_pipeline
  PRIVATE OpenSSL::SSL PkgConfig::PROMETHEUS PkgConfig::XXHASH SQLite::SQLite3 spdlog::spdlog TBB::tbb
          PkgConfig::HTTPLIB)

# gRPC serves health checks without their descriptors, which reflection needs for grpcurl to call them.
set(health grpc/health/v1/health)
find_path(GRPC_PROTO_DIR ${health}.proto PATHS /usr/share/grpc-proto /usr/local/share/grpc-proto REQUIRED)
add_custom_command(OUTPUT ${health}.pb.cc ${health}.pb.h
  COMMAND ${PROTOC} -I ${GRPC_PROTO_DIR} --cpp_out=. ${health}.proto VERBATIM)

nightjar_sources(edge_sources config/*.cc rpc/*.cc insight/*.cc daemon/*.cc)
add_library(nightjar_server STATIC ${edge_sources} ${health}.pb.cc)
target_include_directories(nightjar_server SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nightjar_server
  PUBLIC nightjar_server_core nightjar_proto
  PRIVATE CLI11::CLI11 ${GRPC_REFLECTION})
set_source_files_properties(config/options.cc PROPERTIES COMPILE_OPTIONS -O0)
nightjar_compile_by_folder(nightjar_server_core nightjar_server)
nightjar_precompile(nightjar_server_core)
nightjar_precompile(nightjar_server nightjar/v1/reducer.grpc.pb.h)

add_subdirectory(web)

add_executable(nightjard main.cc)
target_link_libraries(nightjard PRIVATE nightjar_web nightjar_server nightjar_gpu)
