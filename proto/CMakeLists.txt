# The API, generated and compiled once. Include it as "nightjar/v1/reducer.grpc.pb.h".
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET GLOBAL grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

nightjar_sources(definitions *.proto)
foreach(definition ${definitions})
  file(RELATIVE_PATH stem ${CMAKE_CURRENT_SOURCE_DIR} ${definition})
  string(REGEX REPLACE "\\.proto$" "" stem ${CMAKE_CURRENT_BINARY_DIR}/${stem})
  set(outputs ${stem}.pb.h ${stem}.pb.cc)
  set(service_flags)
  file(STRINGS ${definition} services REGEX "^service ")
  if(services)
    list(APPEND outputs ${stem}.grpc.pb.h ${stem}.grpc.pb.cc)
    set(service_flags --grpc_out=. --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  endif()
  add_custom_command(OUTPUT ${outputs}
    COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. ${service_flags} ${definition}
    DEPENDS ${definitions} VERBATIM)
  list(APPEND generated ${outputs})
endforeach()

add_library(nightjar_proto STATIC ${generated})
target_include_directories(nightjar_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_compile_options(nightjar_proto PRIVATE -O1 -w)
target_link_libraries(nightjar_proto PUBLIC PkgConfig::GRPC)
nightjar_precompile(nightjar_proto google/protobuf/generated_message_reflection.h google/protobuf/message.h
                    google/protobuf/wire_format.h)
if(NIGHTJAR_SANITIZER)
  # Generated code is left unchecked, like Protobuf's own library.
  set_target_properties(nightjar_proto PROPERTIES UNITY_BUILD OFF)
  target_compile_options(nightjar_proto PRIVATE -O0 -fno-sanitize=all)
endif()
