# find_package(speedmatrix) gives speedmatrix::speedmatrix, speedmatrix::compiled and speedmatrix::core.
# find_package(speedmatrix COMPONENTS core) looks for no dependency; link only speedmatrix::core then.

include("${CMAKE_CURRENT_LIST_DIR}/speedmatrixTargets.cmake")

if(NOT speedmatrix_FIND_COMPONENTS STREQUAL "core")
  cmake_policy(VERSION 3.21...3.31)
  include("${CMAKE_CURRENT_LIST_DIR}/speedmatrixDependencies.cmake")
  target_link_libraries(speedmatrix::speedmatrix INTERFACE speedmatrix::dependencies)
  include("${CMAKE_CURRENT_LIST_DIR}/speedmatrixCompiled.cmake")
  get_target_property(speedmatrix_headers speedmatrix::core INTERFACE_INCLUDE_DIRECTORIES)
  speedmatrix_add_compiled("${speedmatrix_headers}")
  unset(speedmatrix_headers)
endif()
