# The libraries behind hexfit. It is a static library, so its installed package finds them again with this file.
find_package(absl CONFIG REQUIRED)  # It comes with protobuf.
find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(highs CONFIG REQUIRED)
find_package(Iconv REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(miniz CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(tl-expected CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
