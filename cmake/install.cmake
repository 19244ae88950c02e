include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/speedmatrix)
write_basic_package_version_file(speedmatrixConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

install(DIRECTORY include/speedmatrix TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(TARGETS speedmatrix_core speedmatrix_speedmatrix EXPORT speedmatrixTargets)
install(EXPORT speedmatrixTargets NAMESPACE speedmatrix:: DESTINATION ${package_folder})
install(FILES cmake/speedmatrixConfig.cmake cmake/speedmatrixDependencies.cmake cmake/speedmatrixFetch.cmake
              cmake/speedmatrixCompiled.cmake ${PROJECT_BINARY_DIR}/speedmatrixConfigVersion.cmake
        DESTINATION ${package_folder})
include(cmake/pkg_config.cmake)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
include(CPack)
