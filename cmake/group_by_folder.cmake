# Compiles a target's sources a folder at a time. Most of an instrumented build goes into the standard library's
# templates, which a folder's files then share. A file that has a private name in common with an earlier one of its
# folder joins a later unit.

# The names that a file declares at its left margin.
function(declared_names source result)
  file(READ ${source} text)
  string(REGEX REPLACE "[][;]" "" text "${text}")  # These would split a list.
  string(REGEX MATCHALL "\n(struct|class|enum class) [A-Za-z0-9_]+|\n[a-zA-Z][^\n({=]*[({=]" names "${text}")
  list(FILTER names EXCLUDE REGEX "^\n(namespace|template) ")
  list(TRANSFORM names REPLACE "^.*[ &*]([A-Za-z0-9_]+) ?[({=]?$" "\\1")
  list(FILTER names INCLUDE REGEX "^[A-Za-z0-9_]+$")
  set(${result} ${names} PARENT_SCOPE)
endfunction()

function(group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME unit)
    declared_names(${source} names)
    list(JOIN names "|" any_name)
    while(names AND ";${names_of_${unit}};" MATCHES ";(${any_name});")
      string(APPEND unit _)
    endwhile()
    list(APPEND names_of_${unit} ${names})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
