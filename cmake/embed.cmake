# Writes OUTPUT, a C++ file that holds the text of each of FILES, named by its path from ROOT.
set(code "#include \"base/embedded.h\"\n\nstd::span<const hexfit::EmbeddedFile> hexfit::embedded_files() {\n")
string(APPEND code "  static constexpr EmbeddedFile kFiles[] = {\n")
foreach(path IN LISTS FILES)
  file(READ "${path}" text)
  file(RELATIVE_PATH name "${ROOT}" "${path}")
  string(APPEND code "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}  };\n  return kFiles;\n}\n")
