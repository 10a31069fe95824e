# find_package(hexfit) gives the target hexfit::hexfit.
include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/hexfit-targets.cmake)
