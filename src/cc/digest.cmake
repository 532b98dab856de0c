# cmake -Dreadelf=PROGRAM -Dplugin=FILE -Doutput=FILE -P digest.cmake
execute_process(COMMAND ${readelf} --notes ${plugin} OUTPUT_VARIABLE notes COMMAND_ERROR_IS_FATAL ANY)
if(NOT notes MATCHES "Build ID: ([0-9a-f]+)")
  message(FATAL_ERROR "${plugin} has no build id")
endif()
file(WRITE ${output} "const char thalweg_plugin_digest[] = \"${CMAKE_MATCH_1}\";\n")
