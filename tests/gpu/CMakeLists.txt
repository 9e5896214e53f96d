# It needs the toolkit's headers, but no GPU.
if(NOT NIGHTJAR_CUDA)
  return()
endif()
find_package(CUDAToolkit REQUIRED)

# Under cuFFT's name, so that dlopen finds it already loaded.
add_library(mock_cuda SHARED mock_cuda.cc)
set_target_properties(mock_cuda PROPERTIES OUTPUT_NAME cufft SOVERSION 12)
target_include_directories(mock_cuda PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(mock_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

add_executable(fft_test fft_test.cc ../../gpu/runtime/check.cc ../../gpu/runtime/fft.cc)
target_link_libraries(fft_test PRIVATE mock_cuda nightjar_formats GTest::gtest_main ${CMAKE_DL_LIBS})
target_compile_options(fft_test PRIVATE -O0)
add_test(NAME fft_test COMMAND fft_test)
