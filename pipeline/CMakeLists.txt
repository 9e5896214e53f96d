# Files, headers and recipes: everything that needs no back end.
nightjar_sources(format_sources base/*.cc fits/*.cc formats/*.cc frame/*.cc instrument/*.cc products/*.cc recipe/*.cc
                 geometry/*.cc)
add_library(nightjar_formats STATIC ${format_sources})
target_include_directories(nightjar_formats PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_options(nightjar_formats PRIVATE -fopenmp-simd)
target_compile_features(nightjar_formats PUBLIC cxx_std_20)
target_link_libraries(nightjar_formats
  PUBLIC absl::status absl::statusor absl::strings absl::time absl::flat_hash_map fmt::fmt Threads::Threads
  PRIVATE PkgConfig::WCSLIB PkgConfig::ERFA PkgConfig::DEFLATE PNG::PNG ZLIB::ZLIB tomlplusplus::tomlplusplus
          Eigen3::Eigen TBB::tbb)
# For XISF.
target_link_libraries(nightjar_formats PRIVATE OpenSSL::Crypto pugixml::pugixml PkgConfig::LZ4 PkgConfig::ZSTD)
set_source_files_properties(products/writer.cc PROPERTIES
                            COMPILE_DEFINITIONS NIGHTJAR_VERSION="${PROJECT_VERSION}")
set_source_files_properties(products/writer.cc products/checksum.cc PROPERTIES COMPILE_OPTIONS -O3)

# The instrument profiles are built in, as string literals.
nightjar_sources(profiles instrument/profiles/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
foreach(profile ${profiles})
  file(READ ${profile} text)
  string(APPEND profile_texts "R\"toml(${text})toml\",\n")
endforeach()
file(CONFIGURE OUTPUT profile_texts.inc CONTENT "@profile_texts@" @ONLY)
target_include_directories(nightjar_formats PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The reduction itself, with the CPU back end: every other folder.
nightjar_sources(sources *.cc)
list(REMOVE_ITEM sources ${format_sources})
add_library(nightjar_pipeline STATIC ${sources})
target_link_libraries(nightjar_pipeline
  PUBLIC nightjar_formats
  PRIVATE PkgConfig::ERFA EXPAT::EXPAT ZLIB::ZLIB nanoflann::nanoflann
          TBB::tbb Eigen3::Eigen PkgConfig::HIGHWAY PkgConfig::KISSFFT)
nightjar_compile_by_folder(nightjar_formats nightjar_pipeline)

# So are the standard stars and the atmosphere, each after its file's name.
nightjar_sources(response_tables response/tables/*.csv)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${response_tables})
foreach(table ${response_tables})
  cmake_path(GET table FILENAME name)
  file(READ ${table} text)
  string(APPEND response_texts "{\"${name}\", R\"csv(${text})csv\"},\n")
endforeach()
file(CONFIGURE OUTPUT response_tables.inc CONTENT "@response_texts@" @ONLY)
set_source_files_properties(response/curve.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

# The loops vectorise only where a comparison or a root has no side effect, and where tests on an operation's
# fields can be moved out of them. Highway builds them for the baseline, AVX2 and AVX-512.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # These passes turn a formula's selections into branches before the vectoriser sees them.
  set(keep_loops_simple -fno-thread-jumps -fno-tree-pre -fno-tree-sink -fno-split-paths -fno-code-hoisting
                        --param=max-unswitch-insns=200)
endif()
nightjar_sources(loops cpu/*_loops.cc)
if(NIGHTJAR_SANITIZER)
  # Checked loops do not vectorise anyway, and one instruction set builds in a fraction of the time.
  set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS -march=native
                              COMPILE_DEFINITIONS HWY_COMPILE_ONLY_STATIC)
else()
  set_source_files_properties(${loops} PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math;-fopenmp-simd;${keep_loops_simple}"
    COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL)")
endif()

nightjar_precompile(nightjar_formats)
nightjar_precompile(nightjar_pipeline pipeline/backend/backend.h)
