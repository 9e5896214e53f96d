# cmake -DOUT=FOLDER -P write_headers.cmake writes the pipeline's headers as they are installed:
#
#   pipeline/api.h       the library's API
#   internal/pipeline/   the headers of the checkout, which may move and change
#   pipeline/...         a forwarder at each path of released_headers.cmake

cmake_minimum_required(VERSION 3.25)
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)

function(copy_header name to)
  file(READ "${root}/pipeline/${name}" text)
  string(REPLACE "#include \"pipeline/" "#include \"internal/pipeline/" text "${text}")
  file(WRITE "${OUT}/${to}/${name}" "${text}")
endfunction()

# C++ has no alias for a member that also serves in a designated initialiser, so the installed header gets the
# released name itself. That suits data members and inline functions, whose names the library does not link by.
function(restore_member header today released)
  set(path "${OUT}/internal/pipeline/${header}")
  file(READ "${path}" text)
  string(REGEX REPLACE " ${today}(;|\\(\\) const {)" " ${released}\\1" restored "${text}")
  if(restored STREQUAL text)
    message(FATAL_ERROR "pipeline/${header} has no member '${today}': mend compat/released_headers.cmake")
  endif()
  file(WRITE "${path}" "${restored}")
endfunction()

function(released path)
  cmake_parse_arguments(PARSE_ARGV 1 row "" NAMES "NOW;MEMBERS;INCLUDED")
  if(NOT row_NOW)
    set(row_NOW ${path})
  endif()

  set(text "// Kept for programs that were written against Nightjar 0.1.0. New ones include pipeline/api.h.\n")
  # Tables and Highway's per-target code are meant to be included several times.
  if(NOT path MATCHES "(\\.def|-inl\\.h)$")
    string(APPEND text "#pragma once\n")
  endif()
  foreach(header ${row_INCLUDED})
    if(NOT header MATCHES "^<")
      set(header "\"pipeline/${header}\"")
    endif()
    string(APPEND text "#include ${header}\n")
  endforeach()
  foreach(header ${row_NOW})
    if(NOT EXISTS "${root}/pipeline/${header}")
      message(FATAL_ERROR "pipeline/${header} is gone: say where it is now in compat/released_headers.cmake")
    endif()
    string(APPEND text "#include \"internal/pipeline/${header}\"\n")
  endforeach()
  if(DEFINED row_NAMES)
    string(APPEND text "\nnamespace nightjar {\n${row_NAMES}}  // namespace nightjar\n")
  endif()
  file(WRITE "${OUT}/pipeline/${path}" "${text}")

  list(GET row_NOW 0 home)
  foreach(names ${row_MEMBERS})
    string(REPLACE "=" ";" names ${names})
    restore_member(${home} ${names})
  endforeach()
endfunction()

if(NOT OUT)
  message(FATAL_ERROR "OUT is not set")
endif()
file(REMOVE_RECURSE "${OUT}/pipeline" "${OUT}/internal")
file(GLOB_RECURSE headers RELATIVE "${root}/pipeline" "${root}/pipeline/*.h" "${root}/pipeline/*.def")
list(REMOVE_ITEM headers api.h)
foreach(header ${headers})
  copy_header(${header} internal/pipeline)
endforeach()
copy_header(api.h pipeline)
include("${CMAKE_CURRENT_LIST_DIR}/released_headers.cmake")
