# NIGHTJAR_SANITIZER builds everything for `./run sanitize`.

set(NIGHTJAR_SANITIZER "" CACHE STRING "address (with undefined behaviour), thread, or empty")
if(NIGHTJAR_SANITIZER STREQUAL "address")
  set(sanitize -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(NIGHTJAR_SANITIZER STREQUAL "thread")
  set(sanitize -fsanitize=thread)
  # Protobuf's headers would lay its types out differently from Debian's library.
  add_compile_options(-U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
elseif(NIGHTJAR_SANITIZER)
  message(FATAL_ERROR "NIGHTJAR_SANITIZER is '${NIGHTJAR_SANITIZER}', not address or thread")
else()
  return()
endif()

add_link_options(${sanitize})
add_compile_options(${sanitize} -g1 -fno-omit-frame-pointer -Wno-maybe-uninitialized)
set(CMAKE_CXX_FLAGS_RELEASE -O1)

if(NIGHTJAR_CUDA)
  message(FATAL_ERROR "NIGHTJAR_SANITIZER needs NIGHTJAR_CUDA=OFF; compute-sanitizer checks the GPU back end")
endif()
if(NIGHTJAR_SANITIZER STREQUAL "thread")
  add_link_options(-fuse-ld=bfd -Wl,--version-script=${PROJECT_SOURCE_DIR}/tests/sanitizers/thread.map)
  add_library(serial_loops OBJECT tests/sanitizers/serial_loops.cc)
  set_target_properties(serial_loops PROPERTIES POSITION_INDEPENDENT_CODE ON)
  link_libraries($<BUILD_INTERFACE:$<TARGET_OBJECTS:serial_loops>> TBB::tbb)
endif()
