# cmake -Dreadelf=PROGRAM -Dpass=FILE -Dcore=FILE -Doutput=FILE -P digest.cmake
foreach(library ${pass} ${core})
  execute_process(COMMAND ${readelf} --notes ${library} OUTPUT_VARIABLE notes COMMAND_ERROR_IS_FATAL ANY)
  if(NOT notes MATCHES "Build ID: ([0-9a-f]+)")
    message(FATAL_ERROR "${library} has no build id")
  endif()
  string(APPEND digest ${CMAKE_MATCH_1})
endforeach()
file(WRITE ${output} "const char thalweg_plugin_digest[] = \"${digest}\";\n")
