# Writes runtime.bc as the C++ source bitcode.cpp.
file(READ runtime.bc bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE bitcode.cpp "#include \"runtime/guest/bitcode.h\"
alignas(8) static const char bytes[] = \"${bytes}\";
constinit const std::string_view thalweg::runtime::guest_bitcode(bytes, sizeof bytes - 1);
")
