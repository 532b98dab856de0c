# The runtime of C programs, as one file of bitcode whose external functions are those of guest.h.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(APPEND sources ../clear.cpp ../cores.cpp ../pace.cpp ../pages.cpp ../race.cpp ../threads.cpp)
set(tools ${LLVM_TOOLS_BINARY_DIR})
# Binding a function lazily would take kilobytes of a stack that may be small.
set(flags -std=gnu++20 -O2 -fPIC -fno-plt -fno-exceptions -fno-rtti -fno-vectorize -fno-unroll-loops -Wall -Wextra
          -Wno-missing-field-initializers -Werror=global-constructors)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_custom_command(OUTPUT ${name}.bc DEPENDS ${source} DEPFILE ${name}.d
                     COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${tools}/clang++ ${flags} -I${PROJECT_SOURCE_DIR} -emit-llvm
                             -MD -MF ${CMAKE_CURRENT_BINARY_DIR}/${name}.d -c ${source}
                             -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.bc
                     WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
  list(APPEND pieces ${name}.bc)
endforeach()
add_custom_command(OUTPUT runtime.bc DEPENDS ${pieces}
                   COMMAND ${tools}/llvm-link ${pieces} -o linked.bc
                   COMMAND ${tools}/opt -passes=internalize,globaldce,default<O2> -vectorize-loops=false
                           -disable-loop-unrolling -internalize-public-api-list=thalweg_guest_* linked.bc -o runtime.bc
                   VERBATIM)
add_custom_command(OUTPUT bitcode.cpp DEPENDS runtime.bc embed.cmake
                   COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake VERBATIM)
add_library(thalweg_guest OBJECT bitcode.cpp)
target_include_directories(thalweg_guest PRIVATE ${PROJECT_SOURCE_DIR})
