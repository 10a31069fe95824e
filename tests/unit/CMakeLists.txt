# One test program for each folder here, named after it: plan/ gives plan_tests.
find_package(GTest CONFIG REQUIRED)

add_custom_target(unit_tests)
file(GLOB all_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(TRANSFORM all_tests REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  group_by_folder(${folder}_tests)
  target_compile_options(${folder}_tests PRIVATE -O0)  # Tests take longer to optimise than to run.
  target_include_directories(${folder}_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${folder}_tests PRIVATE HEXFIT_TEST_MODELS="${PROJECT_SOURCE_DIR}/tests/models")
  target_link_libraries(${folder}_tests PRIVATE hexfit GTest::gtest_main)
  add_dependencies(unit_tests ${folder}_tests)
  add_test(NAME ${folder} COMMAND ${folder}_tests)
endforeach()
