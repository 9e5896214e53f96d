nightjar_test(engine_test nightjar_gpu nightjar_simulator)

# It takes far longer than the other programs, so it runs as two halves, which ctest can run side by side.
add_test(NAME engine_test_other_half COMMAND engine_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(engine_test PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=0")
set_tests_properties(engine_test_other_half PROPERTIES ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=1")
