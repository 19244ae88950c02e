find_package(GTest 1.11 CONFIG QUIET)
if(NOT TARGET GTest::gmock_main)
  set(INSTALL_GTEST OFF)
  speedmatrix_fetch(googletest BUILD)
endif()
include(GoogleTest)
set(SPEEDMATRIX_TEST_FILES "." CACHE STRING "Build only the test files that match this regular expression")

# One program a folder, as one translation unit: parsing GoogleTest, Asio and JSON once is most of the saving.
# The folders that run whole sweeps share a program, because their fixtures are most of the rest.
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(FILTER test_files INCLUDE REGEX "${SPEEDMATRIX_TEST_FILES}")
foreach(file IN LISTS test_files)
  cmake_path(GET file PARENT_PATH folder)
  string(REGEX REPLACE "^(sim|released|threads)$" sweep folder ${folder})
  if(NOT TARGET ${folder}_tests)
    add_executable(${folder}_tests)
    set_target_properties(${folder}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    target_include_directories(${folder}_tests PRIVATE . ${PROJECT_SOURCE_DIR}/benchmarks ${PROJECT_SOURCE_DIR}/examples)
    target_link_libraries(${folder}_tests PRIVATE speedmatrix_build_settings GTest::gmock_main)
    if(folder MATCHES "^(sweep|report|input|net)$")
      target_link_libraries(${folder}_tests PRIVATE speedmatrix::compiled)
    endif()
    target_compile_definitions(${folder}_tests PRIVATE SPEEDMATRIX_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                       SPEEDMATRIX_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
    target_compile_options(${folder}_tests PRIVATE -O0) # Optimising a test takes longer than running it.
    gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                         PROPERTIES TIMEOUT 600)
  endif()
  target_sources(${folder}_tests PRIVATE ${file})
endforeach()
if(TARGET frontend_tests)
  target_link_libraries(frontend_tests PRIVATE speedmatrix_frontend)
endif()

# The programs as users run them.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(file IN LISTS cli_tests)
  cmake_path(GET file STEM name)
  add_test(NAME cli.${name} COMMAND Python3::Interpreter -B -m unittest discover -s tests/cli -p ${name}.py
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT SPEEDMATRIX_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} TIMEOUT 900)
endforeach()
