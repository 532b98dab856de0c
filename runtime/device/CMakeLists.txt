# A library of its own, since C programs load it without the compiler. The cache on disk is here for both.
file(GLOB sources CONFIGURE_DEPENDS *.cpp ../store/*.cpp)
add_library(thalweg_device SHARED ${sources})
set_target_properties(thalweg_device PROPERTIES OUTPUT_NAME thalweg-device CXX_VISIBILITY_PRESET default
                      VISIBILITY_INLINES_HIDDEN ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(thalweg_device PRIVATE -fno-semantic-interposition)
# Drivers keep threads, and it keeps their devices open, so it is never unloaded.
target_link_options(thalweg_device PRIVATE LINKER:-Bsymbolic-functions,-z,nodelete)
target_include_directories(thalweg_device PRIVATE ${PROJECT_SOURCE_DIR} ${xxhash_INCLUDE_DIRS})
target_link_libraries(thalweg_device PRIVATE ${CMAKE_DL_LIBS})
install_library(thalweg_device)
