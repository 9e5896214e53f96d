# Each *_target.cc checks one input. With NIGHTJAR_FUZZ, which run.sh sets together with Clang's flags, each
# becomes a libFuzzer program. Otherwise one test replays the corpus through all of them.
option(NIGHTJAR_FUZZ "Build the libFuzzer programs" OFF)
set(targets section distortion recipe header fits containers assembly trailer stars detectors judgement)
set(functions CheckSection CheckDistortion CheckRecipe CheckHeader CheckFits CheckContainers CheckAssembly
              CheckTrailer CheckStars CheckDetectors CheckJudgement)

if(NOT NIGHTJAR_FUZZ)
  list(TRANSFORM targets APPEND _target.cc)
  add_executable(fuzz_replay replay.cc properties.cc ${targets})
  target_link_libraries(fuzz_replay PRIVATE nightjar_web nightjar_server)
  target_compile_options(fuzz_replay PRIVATE -O0)
  nightjar_compile_by_folder(fuzz_replay)
  add_test(NAME fuzz_replay COMMAND fuzz_replay ${CMAKE_CURRENT_SOURCE_DIR}/corpus)
  return()
endif()

add_library(fuzz_properties STATIC properties.cc)
target_link_libraries(fuzz_properties PUBLIC nightjar_formats)
foreach(target function IN ZIP_LISTS targets functions)
  add_executable(fuzz_${target} ${target}_target.cc libfuzzer.cc)
  target_compile_definitions(fuzz_${target} PRIVATE NIGHTJAR_FUZZ_TARGET=${function})
  target_link_libraries(fuzz_${target} PRIVATE fuzz_properties)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()

# A Submit stream takes a small part of the daemon, and the API's messages without its services. Instrumenting
# all of them would make the build five times as long.
nightjar_sources(definitions ${PROJECT_SOURCE_DIR}/proto/*.proto)
list(TRANSFORM definitions REPLACE ".*/(.+)\\.proto$" nightjar/v1/\\1.pb.cc OUTPUT_VARIABLE messages)
add_custom_command(OUTPUT ${messages}
  COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR}/proto --cpp_out=. ${definitions} DEPENDS ${definitions} VERBATIM)
add_library(fuzz_messages STATIC ${messages})
target_include_directories(fuzz_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(fuzz_messages PRIVATE -O0 -w -fno-sanitize=address,undefined,float-cast-overflow)
target_link_libraries(fuzz_messages PUBLIC PkgConfig::GRPC)

set(parts base/budget base/log base/system observations/arrival intake/receipt rpc/messages
          rpc/submit_stream storage/checksum storage/decode ../pipeline/results/results
          ../pipeline/photometry/field_calibration)
list(TRANSFORM parts REPLACE ".+" ${PROJECT_SOURCE_DIR}/server/\\0.cc)
find_package(spdlog REQUIRED)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
target_sources(fuzz_assembly PRIVATE ${parts})
target_compile_definitions(fuzz_assembly PRIVATE NIGHTJAR_VERSION="${PROJECT_VERSION}")
target_link_libraries(fuzz_assembly PRIVATE fuzz_messages spdlog::spdlog TBB::tbb PkgConfig::XXHASH)

target_sources(fuzz_trailer PRIVATE ${PROJECT_SOURCE_DIR}/server/storage/trailer.cc)
target_link_libraries(fuzz_trailer PRIVATE PkgConfig::XXHASH)

target_sources(fuzz_judgement PRIVATE ${PROJECT_SOURCE_DIR}/server/storage/stored_header.cc)
target_sources(fuzz_detectors PRIVATE ${PROJECT_SOURCE_DIR}/server/web/detector_list.cc)

nightjar_sources(catalog_parts ${PROJECT_SOURCE_DIR}/pipeline/catalog/*.cc)
target_sources(fuzz_stars PRIVATE ${catalog_parts})
target_link_libraries(fuzz_stars PRIVATE PkgConfig::ERFA EXPAT::EXPAT ZLIB::ZLIB nanoflann::nanoflann)
