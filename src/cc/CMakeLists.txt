# The drivers. They link no library but the standard ones, so that they start quickly.
add_custom_command(OUTPUT digest.c DEPENDS thalweg_llvm thalweg_core digest.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -Dpass=$<TARGET_FILE:thalweg_llvm> -Dcore=$<TARGET_FILE:thalweg_core>
                           -Doutput=digest.c -Dreadelf=${LLVM_TOOLS_BINARY_DIR}/llvm-readelf
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/digest.cmake)
add_library(thalweg_driver STATIC arguments.cpp arity.cpp commands.cpp plugins.cpp digest.c
                                  ../frontends/llvm/options.cpp ../frontends/llvm/words.cpp)
target_include_directories(thalweg_driver PUBLIC ..)
target_compile_definitions(thalweg_driver PRIVATE THALWEG_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}"
                                                  THALWEG_LLVM_MAJOR="${LLVM_VERSION_MAJOR}")
add_custom_target(thalweg_commands)

function(add_command name tool)
  add_executable(${name} main.cpp)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_compile_definitions(${name} PRIVATE THALWEG_TOOL="${tool}")
  target_link_libraries(${name} PRIVATE thalweg_driver)
  install(TARGETS ${name} DESTINATION ${commands_folder})
  add_dependencies(thalweg_commands ${name})
endfunction()

add_command(thalweg-cc clang)
add_command(thalweg-c++ clang++)
add_command(thalweg-ld ld.lld)
# CMake takes "thalweg-" for a toolchain's prefix, and looks for these by it.
foreach(tool llvm-ar llvm-ranlib clang-scan-deps)
  add_command(thalweg-${tool} ${tool})
endforeach()

set_target_properties(thalweg_llvm PROPERTIES INSTALL_RPATH "${pass_run_path}")
install(TARGETS thalweg_llvm DESTINATION ${pass_folder})
