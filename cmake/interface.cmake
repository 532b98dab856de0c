# cmake -Dversion=TEXT -Dheaders=LIST -Doutput=FILE -P cmake/interface.cmake
set(digest "")
foreach(header ${headers})
  file(SHA256 ${header} own)
  string(SHA256 digest "${digest}${header}${own}")
endforeach()
string(SUBSTRING ${digest} 0 16 digest)
configure_file(src/plugins/interface.h.in ${output} @ONLY)
