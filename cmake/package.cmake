# What plugins are built against: the headers, their digest, and the package for find_package(Thalweg).
file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/*.h runtime/*.h)
list(FILTER public_headers EXCLUDE REGEX "^(src/(bindings|cc|cli|frontends)|runtime/guest)/")
foreach(header ${public_headers})
  string(REGEX REPLACE "^src/" "" installed ${header})
  get_filename_component(folder ${installed} DIRECTORY)
  install(FILES ${header} DESTINATION ${prefix}include/thalweg/${folder})
endforeach()

# One small file of the core includes the digest, so changing a header rebuilds little more than it would.
set(generated_headers ${PROJECT_BINARY_DIR}/include)
set(interface_header ${generated_headers}/plugins/interface.h)
add_custom_command(OUTPUT ${interface_header} DEPENDS ${public_headers} cmake/interface.cmake src/plugins/interface.h.in
                   COMMAND ${CMAKE_COMMAND} -Dversion=${PROJECT_VERSION} "-Dheaders=${public_headers}"
                           -Doutput=${interface_header} -P cmake/interface.cmake
                   WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)
add_custom_target(thalweg_interface DEPENDS ${interface_header})
add_dependencies(thalweg_core thalweg_interface)
set_source_files_properties(src/plugins/interface.cpp PROPERTIES INCLUDE_DIRECTORIES ${generated_headers})
install(FILES ${interface_header} DESTINATION ${prefix}include/thalweg/plugins)

# The package is in cmake/ beside the core, in the build tree too.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(cmake/ThalwegConfigVersion.cmake COMPATIBILITY SameMinorVersion)
set(package_headers ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR} ${generated_headers})
configure_file(cmake/ThalwegConfig.cmake.in cmake/ThalwegConfig.cmake @ONLY)
set(package_headers "\${CMAKE_CURRENT_LIST_DIR}/../../../include/thalweg")
configure_file(cmake/ThalwegConfig.cmake.in installed/ThalwegConfig.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/installed/ThalwegConfig.cmake ${PROJECT_BINARY_DIR}/cmake/ThalwegConfigVersion.cmake
        DESTINATION ${prefix}${libraries_folder}/cmake)
