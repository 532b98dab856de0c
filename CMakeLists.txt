cmake_minimum_required(VERSION 3.22)
project(thalweg VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(THALWEG_TESTS "Build the C++ tests" OFF)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isl REQUIRED IMPORTED_TARGET isl)

# The evaluator must round as generated code does, so nothing here may fuse.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp runtime/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli|bindings)/")
add_library(thalweg_core STATIC ${core_sources})
target_include_directories(thalweg_core PUBLIC src .)
target_link_libraries(thalweg_core PUBLIC fmt::fmt
                      PRIVATE nlohmann_json::nlohmann_json PkgConfig::isl OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

if(THALWEG_TESTS)
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(thalweg_tests ${test_sources})
  target_include_directories(thalweg_tests PRIVATE tests/cpp)
  target_compile_definitions(thalweg_tests PRIVATE THALWEG_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(thalweg_tests PRIVATE thalweg_core GTest::gtest_main)
endif()
