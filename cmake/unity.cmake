include(CheckCXXCompilerFlag)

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
  # GCC on x86 takes a header that was precompiled at -O2 only with these settings of that level.
  check_cxx_compiler_flag("-munroll-only-small-loops -mvzeroupper" HEXFIT_X86_GCC)
  set(options -O1)
  if(HEXFIT_X86_GCC)
    list(APPEND options -munroll-only-small-loops -mvzeroupper)
  endif()
  foreach(group IN LISTS ARGN)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx
                                PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:${options}>")
  endforeach()
endfunction()
