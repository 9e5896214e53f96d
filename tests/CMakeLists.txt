find_package(GTest REQUIRED)

# Builds every .cc under the current folder into one GoogleTest program, linked to the given libraries.
function(nightjar_test name)
  nightjar_sources(sources *.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  # Tests spend their time in the libraries, and optimising them would double the build.
  target_compile_options(${name} PRIVATE -O0)
  nightjar_compile_by_folder(${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
