# Stands in for the libraries of CUDA or ROCm when THALWEG_DRIVER_PATH names cuda/ or rocm/ in its build
# folder. It also builds on its own.
cmake_minimum_required(VERSION 3.22)
project(thalweg_simulator LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(thalweg_simulator SHARED ${sources})
set_target_properties(thalweg_simulator PROPERTIES CXX_VISIBILITY_PRESET default)
target_include_directories(thalweg_simulator PRIVATE ../..)
target_compile_definitions(thalweg_simulator PRIVATE SIMULATOR_COMPILER="${CMAKE_CXX_COMPILER}"
                           SIMULATOR_PRELUDE="${CMAKE_CURRENT_SOURCE_DIR}/prelude.h")
target_link_options(thalweg_simulator PRIVATE LINKER:-Bsymbolic)
target_link_libraries(thalweg_simulator PRIVATE ${CMAKE_DL_LIBS})
# The sanitizers cannot follow it from stack to stack.
set_source_files_properties(fibres.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

foreach(name cuda/libcuda.so.1 cuda/libnvrtc.so.13 cuda/libcublas.so.13
             rocm/libamdhip64.so.7 rocm/libhiprtc.so.7 rocm/librocblas.so.5)
  get_filename_component(vendor ${name} DIRECTORY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${vendor})
  file(CREATE_LINK ../libthalweg_simulator.so ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
