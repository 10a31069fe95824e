cmake_minimum_required(VERSION 3.25)
project(hexfit VERSION 0.1.0 LANGUAGES CXX)

option(HEXFIT_PYTHON "Build the Python extension" OFF)
option(HEXFIT_TESTS "Build the unit tests" OFF)
option(HEXFIT_UNITY "Compile each folder as one unit" ON)
option(HEXFIT_SANITIZE "Build with AddressSanitizer, UndefinedBehaviorSanitizer and libFuzzer; needs Clang" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(DEFINED ENV{CONDA_PREFIX})
  list(APPEND CMAKE_INSTALL_RPATH $ENV{CONDA_PREFIX}/lib)  # Its compiler searches it unasked, so CMake would not.
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
# GCC takes the move of an empty InlinedVector for a read of unset bytes.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
if(NOT APPLE)
  add_link_options(LINKER:--as-needed)  # Protobuf names dozens of libraries that would slow every start.
endif()
if(HEXFIT_SANITIZE)
  # Tracing every comparison would slow the planner several times over; the fuzzers' seeds hold the words instead.
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
  # Checks at every pointer make the code half as large again, and ASan catches what matters of these.
  add_compile_options(-fno-sanitize=null,alignment,pointer-overflow,object-size,function,vptr)
  add_link_options(-fsanitize=address,undefined)
  # Abseil changes its layout under a sanitizer unless told not to, and the library that we link was built without one.
  add_compile_definitions(_GLIBCXX_ASSERTIONS NDEBUG_SANITIZER)
endif()

include(cmake/dependencies.cmake)
include(cmake/unity.cmake)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

file(GLOB_RECURSE embedded CONFIGURE_DEPENDS targets/*.toml src/*.toml src/*.html src/*.css src/*.js)
list(APPEND embedded ${PROJECT_SOURCE_DIR}/python/hexfit/vendor_compile.py
                     ${PROJECT_SOURCE_DIR}/python/hexfit/quantize_model.py)
add_custom_command(OUTPUT embedded.cpp DEPENDS ${embedded} cmake/embed.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=embedded.cpp
                           -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/app/(cli|python)/[^/]*$")
add_library(hexfit STATIC ${library_sources} embedded.cpp)
add_library(hexfit::hexfit ALIAS hexfit)
group_by_folder(hexfit)
optimise_lightly(hexfit answer commands compiler deploy expand forecast optimize repairs report rules study support target write)
target_precompile_headers(hexfit PRIVATE <algorithm> <cmath> <filesystem> <functional> <map> <memory> <numeric>
                                         <optional> <ranges> <set> <span> <unordered_map> <variant> <vector>
                                         <absl/container/inlined_vector.h> <fmt/format.h> <fmt/ranges.h>)
target_compile_features(hexfit INTERFACE cxx_std_17)
target_include_directories(hexfit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_include_directories(hexfit SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(hexfit PUBLIC absl::inlined_vector fmt::fmt tl::expected
                             PRIVATE CLI11::CLI11 Eigen3::Eigen highs::highs Iconv::Iconv nlohmann_json::nlohmann_json
                                     ONNX::onnx_proto protobuf::libprotobuf Threads::Threads
                                     tomlplusplus::tomlplusplus miniz::miniz ${XXHASH_LIBRARY})
target_compile_definitions(hexfit PRIVATE EIGEN_DONT_VECTORIZE)  # Its intrinsics do not build at -O0.
# CLI11 takes most of a minute to optimise, and runs once.
set_source_files_properties(src/app/commands/option_parser.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(src/app/commands/invoke.cpp PROPERTIES COMPILE_DEFINITIONS HEXFIT_VERSION="${PROJECT_VERSION}")

# The command line without its main, which the Python package's `hexfit` command runs too.
file(GLOB shell_sources CONFIGURE_DEPENDS src/app/cli/*.cpp)
list(FILTER shell_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(hexfit_shell OBJECT ${shell_sources})
group_by_folder(hexfit_shell)
optimise_lightly(hexfit_shell cli)
target_link_libraries(hexfit_shell PRIVATE hexfit)

add_executable(hexfit_cli src/app/cli/main.cpp)
set_target_properties(hexfit_cli PROPERTIES OUTPUT_NAME hexfit)
target_link_libraries(hexfit_cli PRIVATE hexfit_shell hexfit)

include(cmake/install.cmake)
if(HEXFIT_PYTHON)
  include(cmake/python.cmake)
endif()
if(HEXFIT_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(HEXFIT_TESTS OR HEXFIT_SANITIZE)
  add_subdirectory(tests/fuzz)
endif()
