cmake_minimum_required(VERSION 3.22)
project(thalweg VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(THALWEG_TESTS "Build the C++ tests" OFF)
option(THALWEG_PYTHON "Build the Python module" OFF)
option(THALWEG_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(THALWEG_LLVM AUTO CACHE STRING "Build the C and C++ compiler: ON, OFF, or AUTO for if LLVM is found")

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isl REQUIRED IMPORTED_TARGET isl)
pkg_check_modules(xxhash REQUIRED libxxhash) # only its header is used
find_library(highway_sort hwy_contrib REQUIRED)

find_program(ccache_program ccache)
if(ccache_program AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${ccache_program})
endif()

# The evaluator must round as generated code does, so nothing here may fuse.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# Linear algebra may, as LAPACK does.
set_source_files_properties(runtime/triangles.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
# The cache of compiled code tells builds of Thalweg apart by this id.
add_link_options(LINKER:--build-id)

if(THALWEG_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/install.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp runtime/*.cpp)
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/runtime/(device|store)/[^/]*$")
list(REMOVE_ITEM core_sources ${command_sources} ${binding_sources})
list(FILTER core_sources EXCLUDE REGEX "/(src/frontends/llvm|src/cc|runtime/guest|runtime/openmp)/[^/]*$")

# Generated code includes nothing, so it carries the text of these headers.
foreach(header abi arithmetic device/offload standalone weights)
  get_filename_component(name ${header} NAME)
  file(READ runtime/${header}.h ${name}_header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS runtime/${header}.h)
endforeach()
configure_file(src/codegen/embedded.cpp.in embedded.cpp @ONLY)

add_subdirectory(runtime/device)

# Shared, so that a plugin and the program that loads it have one table of expressions and of targets.
add_library(thalweg_core SHARED ${core_sources} ${PROJECT_BINARY_DIR}/embedded.cpp)
set_target_properties(thalweg_core PROPERTIES OUTPUT_NAME thalweg CXX_VISIBILITY_PRESET default
                                              VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(thalweg_core PRIVATE -fno-semantic-interposition)
target_link_options(thalweg_core PRIVATE LINKER:-Bsymbolic-functions,--as-needed)
target_include_directories(thalweg_core PUBLIC src . PRIVATE ${xxhash_INCLUDE_DIRS})
target_link_libraries(thalweg_core PUBLIC fmt::fmt thalweg_device
                      PRIVATE nlohmann_json::nlohmann_json PkgConfig::isl ${highway_sort} ${CMAKE_DL_LIBS})
install_library(thalweg_core)
include(cmake/package.cmake)

# For whatever runs generated code; see runtime/supplied_team.h.
add_library(thalweg_team OBJECT runtime/openmp/team.cpp)
target_include_directories(thalweg_team PRIVATE .)
target_link_libraries(thalweg_team PRIVATE OpenMP::OpenMP_CXX)

if(command_sources)
  add_executable(thalweg ${command_sources})
  target_compile_definitions(thalweg PRIVATE THALWEG_VERSION="${PROJECT_VERSION}")
  target_link_libraries(thalweg PRIVATE thalweg_core thalweg_team CLI11::CLI11)
  set_target_properties(thalweg PROPERTIES INSTALL_RPATH $ORIGIN/../${libraries_folder})
  install(TARGETS thalweg DESTINATION ${prefix}bin)
endif()

if(THALWEG_LLVM)
  find_package(LLVM 22.1 CONFIG QUIET HINTS /usr/lib/llvm-22)
  if(LLVM_FOUND AND EXISTS ${LLVM_TOOLS_BINARY_DIR}/clang AND EXISTS ${LLVM_TOOLS_BINARY_DIR}/ld.lld)
    add_subdirectory(runtime/guest)
    add_subdirectory(src/frontends/llvm)
    add_subdirectory(src/cc)
    set_source_files_properties(src/cli/info.cpp PROPERTIES COMPILE_DEFINITIONS
                                THALWEG_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang")
  else()
    set(lack "thalweg-cc needs LLVM, Clang and lld 22: install llvm-22-dev, clang-22 and lld-22, or set LLVM_DIR")
    if(NOT THALWEG_LLVM STREQUAL AUTO)
      message(FATAL_ERROR "${lack}. THALWEG_LLVM=OFF builds the rest alone.")
    endif()
    message(WARNING "${lack}. Building the rest.")
  endif()
endif()

if(THALWEG_PYTHON AND binding_sources)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  find_package(nanobind CONFIG REQUIRED)
  # The call dispatcher is here, so speed matters more than size.
  nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
  # Python's and nanobind's assertions, and the PLT, would take a fifth of a short call.
  target_compile_definitions(_core PRIVATE THALWEG_VERSION="${PROJECT_VERSION}" NDEBUG)
  target_compile_options(_core PRIVATE -fno-plt)
  target_link_libraries(_core PRIVATE thalweg_core thalweg_team Python::NumPy)
  if(SKBUILD)
    set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN/${libraries_folder})
    install(TARGETS _core DESTINATION thalweg)
  else()
    # PYTHONPATH=python then finds a whole package.
    set(package ${PROJECT_SOURCE_DIR}/python/thalweg)
    file(RELATIVE_PATH build_tree ${package} ${PROJECT_BINARY_DIR})
    set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_RPATH $ORIGIN/${build_tree})
  endif()
endif()

if(THALWEG_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(thalweg_tests ${test_sources})
  target_include_directories(thalweg_tests PRIVATE tests/cpp)
  target_compile_definitions(thalweg_tests PRIVATE THALWEG_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(thalweg_tests PRIVATE thalweg_core thalweg_team GTest::gtest_main OpenMP::OpenMP_CXX)

  add_subdirectory(tests/simulator simulator)
  add_dependencies(thalweg_tests thalweg_simulator)
  set_source_files_properties(tests/cpp/runtime/simulator.cpp PROPERTIES COMPILE_DEFINITIONS
                              THALWEG_SIMULATOR_DIR="${PROJECT_BINARY_DIR}/simulator")
  # Where there is a CUDA toolkit, a test compares the runtime's declarations with its headers.
  find_path(cuda_headers nvrtc.h HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include)
  if(cuda_headers)
    set_source_files_properties(tests/cpp/runtime/cuda_headers_test.cpp PROPERTIES COMPILE_OPTIONS
                                -idirafter${cuda_headers})
  endif()
endif()
