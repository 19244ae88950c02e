# speedmatrix_add_compiled(<include folder>) defines speedmatrix::compiled, which compiles the library once, with the
# project's own compiler and flags. It is built only if something links it.
function(speedmatrix_add_compiled headers)
  if(TARGET speedmatrix::compiled)
    return()
  endif()
  set(folder "${headers}/speedmatrix/impl")
  add_library(speedmatrix_compiled STATIC EXCLUDE_FROM_ALL "${folder}/sweep.cpp" "${folder}/files.cpp" "${folder}/net.cpp")
  add_library(speedmatrix::compiled ALIAS speedmatrix_compiled)
  target_compile_definitions(speedmatrix_compiled PUBLIC SPEEDMATRIX_SEPARATE_COMPILATION)
  target_link_libraries(speedmatrix_compiled PUBLIC speedmatrix::speedmatrix)
endfunction()
