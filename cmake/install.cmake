# Where things are installed, and how they find the one copy of the core by relative paths.
#
#   bin/thalweg   lib/thalweg/libthalweg.so   lib/thalweg/cmake/   include/thalweg/
#
# In a wheel, the Python package's own folder is the prefix of those, since nothing else is at a known distance
# from the module. thalweg-cc and its pass lie in the environment's bin/ and lib/thalweg/.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(libraries_folder lib/thalweg)
set(commands_folder bin)
set(pass_folder ${libraries_folder})
set(pass_run_path $ORIGIN)
set(prefix "")

if(SKBUILD)
  set(prefix thalweg/)
  set(commands_folder ${SKBUILD_SCRIPTS_DIR})
  set(pass_folder ${SKBUILD_DATA_DIR}/${libraries_folder})
  set(pass_run_path "")
  # The environment's own layout, and that of pip install --user.
  foreach(scheme "" "'posix_user'")
    execute_process(COMMAND ${Python_EXECUTABLE} -c "from os.path import relpath; from sysconfig import get_paths; \
p = get_paths(${scheme}); print(relpath(p['platlib'], p['data'] + '/${libraries_folder}'), end='')"
                    OUTPUT_VARIABLE packages COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND pass_run_path $ORIGIN/${packages}/${prefix}${libraries_folder})
  endforeach()
  install(PROGRAMS cmake/launcher.py DESTINATION ${commands_folder} RENAME thalweg)
endif()

function(install_library target)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS ${target} DESTINATION ${prefix}${libraries_folder})
endfunction()
