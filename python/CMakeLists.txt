# The Python package: the modules in ferrule/, two more that are generated, and one shared library.
# The build folder gets a whole copy, so PYTHONPATH=build/dev/python is enough to import it.
if(NOT TARGET ferrule_cli)
  message(FATAL_ERROR "FERRULE_PYTHON needs FERRULE_IO and FERRULE_TOOL; turn them on.")
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(package ${CMAKE_CURRENT_BINARY_DIR}/ferrule)

file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ferrule
     ferrule/*.py ferrule/py.typed)
foreach(module IN LISTS modules)
  if(NOT EXISTS ${package}/${module}) # To make it anew would take it from under a running test.
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ferrule/${module} ${package}/${module} SYMBOLIC)
  endif()
endforeach()

set(generated ${package}/layers.py ${package}/options.py)
add_custom_command(OUTPUT ${generated} VERBATIM
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/generate.py $<TARGET_FILE:ferrule_cli> ${package}
  DEPENDS ferrule_cli generate.py)

# It has all of both libraries, and binds to no other copy of them that the process may have.
add_library(ferrule_python MODULE log.c rows.c steps.c ${generated})
set_target_properties(ferrule_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(ferrule_python PRIVATE -Wl,--whole-archive ferrule_io ferrule -Wl,--no-whole-archive)
target_link_options(ferrule_python PRIVATE LINKER:-Bsymbolic LINKER:--no-undefined)

if(SKBUILD)
  install(TARGETS ferrule_python ferrule_cli DESTINATION ferrule)
  install(FILES ${generated} DESTINATION ferrule)
  install(PROGRAMS command.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME ferrule)
endif()

if(FERRULE_TESTS)
  add_executable(python_predict ${PROJECT_SOURCE_DIR}/tests/python/predict.c)
  set_target_properties(python_predict PROPERTIES OUTPUT_NAME predict)
  target_link_libraries(python_predict PRIVATE ferrule)
endif()
