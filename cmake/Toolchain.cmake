# Language standards, warnings, compiler cache and CUDA detection.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The pixel loops ask for -O3 themselves; elsewhere it only costs build time.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")

find_program(CCACHE ccache)
if(CCACHE)
  # With a base directory, checkouts in different folders share their results. Without that sloppiness it
  # caches nothing that uses a precompiled header.
  set(launcher env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
               CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${launcher})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${launcher})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

if(NIGHTJAR_CUDA)
  include(${CMAKE_CURRENT_LIST_DIR}/Nvcc.cmake)
  nightjar_choose_nvcc(nvcc)
  if(nvcc)
    set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "The CUDA compiler" FORCE)
    # One architecture keeps the build short: this machine's own, or Hopper where it has no GPU.
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE capability ERROR_QUIET)
    set(architecture 90)
    if(capability MATCHES "^([0-9]+)\\.([0-9])")
      set(found ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
      if(found GREATER_EQUAL 75)
        set(architecture ${found})
      endif()
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${architecture} CACHE STRING "GPU architectures")
    enable_language(CUDA)
    # Debian 12's CMake is one release short of knowing that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA_STANDARD 20)
  else()
    set(NIGHTJAR_CUDA OFF)
  endif()
endif()

# Sets `variable` to the files under the current folder that match the patterns.
function(nightjar_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Most of a file's compile time goes in parsing the same headers and instantiating the same templates as its
# neighbours, so each folder of these targets is compiled as one. File-local names must therefore differ
# within a folder. CMake keeps a file with options of its own apart.
function(nightjar_compile_by_folder)
  foreach(target ${ARGN})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${NIGHTJAR_UNITY} UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    foreach(source ${sources})
      cmake_path(ABSOLUTE_PATH source)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      if(source MATCHES "\\.cc$" AND NOT source MATCHES "\\.pb\\.cc$")
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endforeach()
endfunction()

# Parses once, for all of a target's units, the libraries' headers that most of them include, and any others
# that are named. It pays from three units up. Call it after giving any source options of its own, since such a
# source cannot use the result.
function(nightjar_precompile target)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    return()  # Clang's holds time stamps, which defeat ccache.
  endif()
  set(headers algorithm array atomic bit charconv chrono cmath condition_variable cstring deque filesystem
              functional future list map memory mutex numbers numeric optional set span sstream string thread
              variant vector absl/container/flat_hash_map.h absl/status/statusor.h absl/strings/str_cat.h
              absl/time/time.h fmt/format.h ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(${target} PRIVATE ${headers})
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_source_file_property(options ${source} COMPILE_OPTIONS)
    if(options)
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()
