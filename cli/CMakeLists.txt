# The ferrule command. It sees the public headers only, and reads reports with Jansson.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ferrule_commands OBJECT ${sources})
target_link_libraries(ferrule_commands PUBLIC ferrule_io ferrule PkgConfig::JANSSON m)

function(add_tool target name transport)
  add_executable(${target} transport/${transport}.c)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${target} PRIVATE ferrule_commands ${ARGN})
  if(TARGET ferrule_cuda) # So that it finds the module, which it loads only when asked.
    file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(${target} PROPERTIES BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN/${libraries})
  endif()
endfunction()

# Only the second links MPI, so the first starts quickly, and where there is none.
add_tool(ferrule_cli ferrule relay)
if(TARGET ferrule_mpi)
  add_tool(ferrule_cli_mpi ferrule-mpi mpi ferrule_mpi MPI::MPI_C)
endif()
