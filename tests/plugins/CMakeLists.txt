cmake_minimum_required(VERSION 3.22)
project(trials CXX)

find_package(Thalweg REQUIRED)
set(CMAKE_SHARED_MODULE_PREFIX "")
link_libraries(Thalweg::Thalweg)

foreach(name trial old_abi lacks_symbol)
  add_library(${name} MODULE trial.cpp)
endforeach()
target_compile_definitions(old_abi PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
target_compile_definitions(lacks_symbol PRIVATE LACKS_SYMBOL)
