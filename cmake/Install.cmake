# What `cmake --install` puts in place: the programs, their manual and completion, and the package that
# find_package(Nightjar) finds. `--component programs` leaves out the last, as deploy/package does.

include(CMakePackageConfigHelpers)

add_custom_target(programs)
foreach(program nightjar nightjard nightjar-bench)
  if(TARGET ${program})
    add_dependencies(programs ${program})
  endif()
endforeach()

install(TARGETS nightjar nightjard COMPONENT programs)

set(generated ${PROJECT_BINARY_DIR}/share)
install(CODE "
  set(nightjar \"$<TARGET_FILE:nightjar>\")
  set(nightjard \"$<TARGET_FILE:nightjard>\")
  set(generated \"${generated}\")
  set(version ${PROJECT_VERSION})
  include(\"${PROJECT_SOURCE_DIR}/deploy/package/daemon_manual.cmake\")" COMPONENT programs)
install(CODE [[
  execute_process(COMMAND "${nightjar}" manual --out "${generated}/man/man1" COMMAND_ERROR_IS_FATAL ANY)
  foreach(script bash-completion/completions/nightjar fish/vendor_completions.d/nightjar.fish)
    string(SUBSTRING ${script} 0 4 shell)
    get_filename_component(folder "${generated}/${script}" DIRECTORY)
    file(MAKE_DIRECTORY "${folder}")
    execute_process(COMMAND "${nightjar}" completion ${shell} OUTPUT_FILE "${generated}/${script}"
                    COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
]] COMPONENT programs)
install(DIRECTORY ${generated}/ TYPE DATA COMPONENT programs)

# Include paths begin in a folder of Nightjar's own.
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/nightjar)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Nightjar)
function(nightjar_install_libraries component)
  foreach(name ${ARGN})
    set_target_properties(nightjar_${name} PROPERTIES EXPORT_NAME ${name})
    add_library(Nightjar::${name} ALIAS nightjar_${name})
    install(TARGETS nightjar_${name} EXPORT ${component} INCLUDES DESTINATION ${headers})
  endforeach()
  install(EXPORT ${component} NAMESPACE Nightjar:: FILE ${component}-targets.cmake DESTINATION ${package})
endfunction()

nightjar_install_libraries(client client proto)
install(DIRECTORY client/library DESTINATION ${headers}/client FILES_MATCHING PATTERN *.h PATTERN internal EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/proto/nightjar proto/nightjar DESTINATION ${headers}
        FILES_MATCHING PATTERN *.h PATTERN *.proto)

nightjar_install_libraries(pipeline pipeline formats)
install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" \"-DOUT=${PROJECT_BINARY_DIR}/include\"
  -P \"${PROJECT_SOURCE_DIR}/compat/write_headers.cmake\" COMMAND_ERROR_IS_FATAL ANY)")
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/ DESTINATION ${headers})

write_basic_package_version_file(NightjarConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/NightjarConfig.cmake cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/NightjarConfigVersion.cmake
        DESTINATION ${package})
