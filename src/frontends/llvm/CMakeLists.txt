# The pass plugin. The process that loads it supplies LLVM.
file(GLOB plugin_sources CONFIGURE_DEPENDS *.cpp)
add_library(thalweg_llvm MODULE ${plugin_sources})
set_target_properties(thalweg_llvm PROPERTIES PREFIX "" OUTPUT_NAME thalweg-llvm
                                              LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(thalweg_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_link_libraries(thalweg_llvm PRIVATE thalweg_core thalweg_guest)
target_compile_definitions(thalweg_llvm PRIVATE THALWEG_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang")
