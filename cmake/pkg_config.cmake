# Installs speedmatrix.pc. pkg-config can't search, download or compile as the CMake package does, so the file names what
# this build found. What the build downloaded or compiled is installed too, in a folder of our own.

set(private_folder ${CMAKE_INSTALL_LIBDIR}/speedmatrix)
set(pc_requires "")
set(pc_cflags -pthread)
set(pc_libs -pthread)
get_target_property(linked speedmatrix::dependencies INTERFACE_LINK_LIBRARIES)
get_target_property(header_folders speedmatrix::dependencies INTERFACE_INCLUDE_DIRECTORIES)

foreach(folder IN LISTS header_folders)
  string(REGEX REPLACE "/$" "" folder "${folder}")
  cmake_path(IS_PREFIX PROJECT_BINARY_DIR "${folder}" downloaded)
  if(downloaded)
    install(DIRECTORY "${folder}/" DESTINATION ${private_folder}/include FILES_MATCHING PATTERN "*.[hi]pp")
    list(APPEND pc_cflags "-I\${privatedir}/include")
  elseif(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
    list(APPEND pc_cflags "-I\"${folder}\"")
  endif()
endforeach()

if("nlohmann_json::nlohmann_json" IN_LIST linked)
  list(APPEND pc_requires "nlohmann_json >= 3.11")
endif()

if("OpenSSL::SSL" IN_LIST linked)
  list(APPEND pc_requires "libssl >= 1.1.1" libcrypto)
  list(APPEND pc_cflags -DSPEEDMATRIX_WITH_OPENSSL)
endif()

if(TARGET speedmatrix_llhttp)
  set_target_properties(speedmatrix_llhttp PROPERTIES EXCLUDE_FROM_ALL OFF)
  get_target_property(llhttp_headers speedmatrix_llhttp INTERFACE_INCLUDE_DIRECTORIES)
  install(TARGETS speedmatrix_llhttp ARCHIVE DESTINATION ${private_folder} OPTIONAL) # The headers alone need no build.
  install(FILES "${llhttp_headers}/llhttp.h" DESTINATION ${private_folder}/include)
  list(APPEND pc_cflags "-I\${privatedir}/include")
  list(PREPEND pc_libs "-L\${privatedir}" -lspeedmatrix_llhttp)
else()
  list(APPEND pc_requires "libllhttp >= 8.1")
endif()

# Paths start from the file's own folder, so that the prefix can be moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
           OUTPUT_VARIABLE pc_to_prefix)
cmake_path(APPEND pc_includedir "\${prefix}" "${CMAKE_INSTALL_INCLUDEDIR}")
list(REMOVE_DUPLICATES pc_cflags)
list(JOIN pc_requires ", " pc_requires)
list(JOIN pc_cflags " " pc_cflags)
list(JOIN pc_libs " " pc_libs)
configure_file(cmake/speedmatrix.pc.in speedmatrix.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/speedmatrix.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
