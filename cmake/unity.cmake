# Compiles a target's sources a folder at a time. Most of the work on one file goes into the standard library's
# templates, which a folder's files then share. So the private names in a folder must all differ.
function(group_by_folder target)
  if(NOT HEXFIT_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    if(group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Gives these folders' units -O1, which compiles a third quicker. For code that runs once in a call.
function(optimise_lightly target)
  foreach(group IN LISTS ARGN)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx
                                PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
  endforeach()
endfunction()
