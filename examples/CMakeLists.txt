find_package(CLI11 2.1 QUIET)
if(NOT TARGET CLI11::CLI11)
  speedmatrix_fetch(cli11)
  add_library(CLI11::CLI11 INTERFACE IMPORTED)
  target_include_directories(CLI11::CLI11 INTERFACE ${cli11_SOURCE_DIR}/include)
endif()

# The programs carry the published figures inside them, so an installed one needs no data files.
file(GLOB published_files CONFIGURE_DEPENDS published/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${published_files})
foreach(file IN LISTS published_files)
  cmake_path(GET file STEM name)
  file(READ ${file} text)
  string(APPEND published_cases "  if (name == \"${name}\") return R\"json(${text})json\";\n")
endforeach()
configure_file(${PROJECT_SOURCE_DIR}/cmake/published.cpp.in published.cpp @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/published.cpp PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)

file(GLOB frontend_sources CONFIGURE_DEPENDS frontend/*/*.cpp)
add_library(speedmatrix_frontend STATIC ${frontend_sources} ${CMAKE_CURRENT_BINARY_DIR}/published.cpp)
target_include_directories(speedmatrix_frontend PUBLIC .)
target_link_libraries(speedmatrix_frontend PUBLIC speedmatrix_build_settings speedmatrix::compiled PRIVATE CLI11::CLI11)
set_target_properties(speedmatrix_frontend PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0) # Headers are read once.

add_executable(speedmatrix_cli speedmatrix.cpp)
set_target_properties(speedmatrix_cli PROPERTIES OUTPUT_NAME speedmatrix)
add_executable(lfm_sweep lfm_sweep.cpp)
add_executable(ministral_sweep ministral_sweep.cpp)
foreach(program speedmatrix_cli lfm_sweep ministral_sweep)
  target_link_libraries(${program} PRIVATE speedmatrix_frontend)
  install(TARGETS ${program})
endforeach()

# The short programs: one for each component, and those that use the library as a whole. The vendoring test builds
# embedded_sweep.cpp.
if(SPEEDMATRIX_TESTS)
  file(GLOB short_programs CONFIGURE_DEPENDS components/*.cpp composed_sweep.cpp custom_workload.cpp)
  foreach(source IN LISTS short_programs)
    cmake_path(GET source STEM name)
    add_executable(example_${name} ${source})
    target_link_libraries(example_${name} PRIVATE speedmatrix_build_settings)
    target_compile_options(example_${name} PRIVATE -O0) # They are read, not timed.
  endforeach()
  foreach(name sse_client fixed_duration_scheduler composed_sweep custom_workload)
    target_link_libraries(example_${name} PRIVATE speedmatrix::compiled)
  endforeach()
endif()
