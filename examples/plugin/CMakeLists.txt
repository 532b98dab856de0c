# cmake -S . -B build -DThalweg_DIR="$(thalweg info --cmake-dir)" && cmake --build build
cmake_minimum_required(VERSION 3.22)
project(abacus LANGUAGES C CXX)

find_package(Thalweg 0.1 REQUIRED)

# What the accelerator's vendor would ship. Generated code links against it.
add_library(abacus SHARED abacus.c)

add_library(abacus_plugin MODULE plugin.cpp formula.cpp offload.cpp transfers.cpp)
set_target_properties(abacus_plugin PROPERTIES PREFIX "" OUTPUT_NAME abacus-plugin CXX_VISIBILITY_PRESET hidden)
target_compile_definitions(abacus_plugin PRIVATE ABACUS_FOLDER="$<TARGET_FILE_DIR:abacus>")
target_link_libraries(abacus_plugin PRIVATE Thalweg::Thalweg)
