# How our own programs, tests and benchmarks are compiled. A project that uses the headers never sees this.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_library(speedmatrix_build_settings INTERFACE)
target_link_libraries(speedmatrix_build_settings INTERFACE speedmatrix::speedmatrix)
target_compile_options(speedmatrix_build_settings INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                                                            $<$<BOOL:${SPEEDMATRIX_WERROR}>:-Werror>)
# On aarch64, g++ notes each call that it would have compiled differently before version 10.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(speedmatrix_build_settings INTERFACE -Wno-psabi)
endif()
# Asio 1.22 looks for Clang's coroutines in a header that is gone.
target_compile_definitions(speedmatrix_build_settings INTERFACE $<$<CXX_COMPILER_ID:Clang>:ASIO_HAS_CO_AWAIT>)
target_link_libraries(speedmatrix_compiled PRIVATE speedmatrix_build_settings)
set_target_properties(speedmatrix_compiled PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)

# -O3 builds slower and runs no faster here.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
