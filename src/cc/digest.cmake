# cmake -Dplugin=FILE -Doutput=FILE -P digest.cmake
file(SHA256 ${plugin} digest)
file(WRITE ${output} "const char thalweg_plugin_digest[] = \"${digest}\";\n")
