# The tests build this from the release's sources. The target only gives editors and linters its flags.
add_library(released_client OBJECT EXCLUDE_FROM_ALL released_client.cc)
target_link_libraries(released_client PRIVATE nightjar_client)
