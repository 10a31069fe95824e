# The command line, the library, its header, and the files for find_package(hexfit).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hexfit)

install(TARGETS hexfit_cli)
install(TARGETS hexfit EXPORT targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/hexfit TYPE INCLUDE)
install(EXPORT targets NAMESPACE hexfit:: FILE hexfit-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(hexfit-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/hexfit-config.cmake cmake/dependencies.cmake ${PROJECT_BINARY_DIR}/hexfit-config-version.cmake
        DESTINATION ${package_dir})
