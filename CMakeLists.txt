cmake_minimum_required(VERSION 3.25)
project(hexfit VERSION 0.1.0 LANGUAGES CXX)

option(HEXFIT_TESTS "Build the unit tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare)
if(NOT APPLE)
  add_link_options(LINKER:--as-needed)  # Protobuf names dozens of libraries that would slow every start.
endif()

find_package(CLI11 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(highs CONFIG REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|python)/[^/]*$")
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS targets/*.toml src/*.toml src/*.html src/*.css src/*.js)
add_custom_command(OUTPUT embedded.cpp DEPENDS ${embedded} cmake/embed.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=embedded.cpp
                           -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_library(hexfit STATIC ${library_sources} embedded.cpp)
add_library(hexfit::hexfit ALIAS hexfit)
target_include_directories(hexfit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_include_directories(hexfit SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(hexfit PUBLIC fmt::fmt
                             PRIVATE CLI11::CLI11 Eigen3::Eigen highs::highs Iconv::Iconv nlohmann_json::nlohmann_json ONNX::onnx_proto
                                     protobuf::libprotobuf Threads::Threads tomlplusplus::tomlplusplus ZLIB::ZLIB
                                     ${XXHASH_LIBRARY})

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(hexfit_cli ${cli_sources})
set_target_properties(hexfit_cli PROPERTIES OUTPUT_NAME hexfit)
target_link_libraries(hexfit_cli PRIVATE hexfit CLI11::CLI11)
add_library(pending STATIC cmake/pending.cpp)
target_include_directories(pending PRIVATE src)
target_link_libraries(hexfit_cli PRIVATE pending)
set_source_files_properties(src/commands/invoke.cpp PROPERTIES COMPILE_DEFINITIONS HEXFIT_VERSION="${PROJECT_VERSION}")

if(HEXFIT_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
