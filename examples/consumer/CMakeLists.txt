cmake_minimum_required(VERSION 3.25)
project(plan_model LANGUAGES CXX)

find_package(hexfit 0.1 REQUIRED)
add_executable(plan_model main.cpp)
target_link_libraries(plan_model PRIVATE hexfit::hexfit)
