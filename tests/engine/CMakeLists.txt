nightjar_test(engine_test nightjar_gpu nightjar_simulator)

# It takes far longer than the other programs, so it runs in parts, which ctest can run side by side. Their
# number is odd, because the CPU's tests and the GPU's alternate.
set(parts engine_test engine_test_2 engine_test_3 engine_test_4 engine_test_5)
list(LENGTH parts count)
foreach(part ${parts})
  list(FIND parts ${part} index)
  if(index GREATER 0)
    add_test(NAME ${part} COMMAND engine_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
  set_tests_properties(${part} PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=${count};GTEST_SHARD_INDEX=${index}")
endforeach()
