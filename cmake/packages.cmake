# What the wheel and the portable archive need of the build. They are made by cmake/package.sh.
# Nothing here changes how the other sources are compiled, so a compiler cache serves both kinds of build.

set(packaged_programs speedmatrix_cli lfm_sweep ministral_sweep)

if(SPEEDMATRIX_PORTABLE)
  if(NOT TARGET OpenSSL::SSL)
    message(FATAL_ERROR "SPEEDMATRIX_PORTABLE needs OpenSSL")
  endif()
  add_library(speedmatrix_portable_startup OBJECT examples/frontend/portable_startup.cpp)
  target_link_libraries(speedmatrix_portable_startup PRIVATE speedmatrix_build_settings)
  foreach(program IN LISTS packaged_programs)
    target_link_libraries(${program} PRIVATE speedmatrix_portable_startup)
    target_link_options(${program} PRIVATE -static-pie)
  endforeach()

  set(in_archive COMPONENT archive EXCLUDE_FROM_ALL)
  install(TARGETS ${packaged_programs} DESTINATION bin ${in_archive})
  install(FILES LICENSE README.md DESTINATION . ${in_archive})
  install(DIRECTORY docs DESTINATION . ${in_archive})
  # The data that the manual's commands read.
  install(DIRECTORY examples/configs examples/published DESTINATION examples ${in_archive})
endif()

if(SKBUILD)
  install(TARGETS ${packaged_programs} DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
