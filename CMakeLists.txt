cmake_minimum_required(VERSION 3.21...3.31)

file(STRINGS include/speedmatrix/core/version.hpp version_line REGEX "version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(speedmatrix VERSION ${version} LANGUAGES CXX
        DESCRIPTION "Header-only C++20 toolkit that measures LLM servers")

include(GNUInstallDirs)

# The five components that need only the standard library.
add_library(speedmatrix_core INTERFACE)
add_library(speedmatrix::core ALIAS speedmatrix_core)
set_target_properties(speedmatrix_core PROPERTIES EXPORT_NAME core)
target_compile_features(speedmatrix_core INTERFACE cxx_std_20)
target_include_directories(speedmatrix_core INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                      $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# A parent project can set this to skip the search for Asio, llhttp and nlohmann/json.
if(SPEEDMATRIX_CORE_ONLY)
  return()
endif()

# Everything. An installed package finds the dependencies anew, so they are no part of the export.
include(cmake/speedmatrixDependencies.cmake)
add_library(speedmatrix_speedmatrix INTERFACE)
add_library(speedmatrix::speedmatrix ALIAS speedmatrix_speedmatrix)
set_target_properties(speedmatrix_speedmatrix PROPERTIES EXPORT_NAME speedmatrix)
target_link_libraries(speedmatrix_speedmatrix INTERFACE speedmatrix_core $<BUILD_INTERFACE:speedmatrix::dependencies>)

include(cmake/speedmatrixCompiled.cmake)
speedmatrix_add_compiled("${PROJECT_SOURCE_DIR}/include")

# A parent project gets these targets and nothing else.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

option(SPEEDMATRIX_PROGRAMS "Build speedmatrix, lfm_sweep and ministral_sweep" ON)
option(SPEEDMATRIX_PORTABLE "Link the programs statically, as cmake/package.sh does" OFF)
option(SPEEDMATRIX_TESTS "Build the tests and the short examples" OFF)
option(SPEEDMATRIX_BENCHMARKS "Build the benchmarks" OFF)
option(SPEEDMATRIX_FUZZERS "Build the libFuzzer targets (needs Clang)" OFF)
option(SPEEDMATRIX_WERROR "Treat warnings as errors" OFF)

include(cmake/build_settings.cmake)
include(cmake/install.cmake)

if(SPEEDMATRIX_PROGRAMS OR SPEEDMATRIX_TESTS OR SPEEDMATRIX_BENCHMARKS)
  add_subdirectory(examples)
  include(cmake/packages.cmake)
endif()
if(SPEEDMATRIX_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SPEEDMATRIX_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
if(SPEEDMATRIX_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
