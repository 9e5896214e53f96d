add_subdirectory(units)

add_executable(nightjard-faulty faulty_daemon.cc)
target_link_libraries(nightjard-faulty PRIVATE nightjar_web nightjar_gpu)
target_compile_options(nightjard-faulty PRIVATE -O0)

add_executable(nightjard-photometer photometer_daemon.cc)
target_link_libraries(nightjard-photometer PRIVATE nightjar_web nightjar_gpu)
target_compile_options(nightjard-photometer PRIVATE -O0)

# Tests put its folder in LD_LIBRARY_PATH.
add_library(mock_nvml MODULE mock_nvml.cc)
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-nvml)
