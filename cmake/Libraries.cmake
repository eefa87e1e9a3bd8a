# The libraries: libferrule, and its modules such as libferrule_io. Each is compiled once, into a
# static library, and its shared one is linked from that.
include(CheckCSourceCompiles)

# ferrule_add_library(TARGET DESCRIPTION SOURCE...)
#
# Adds the static library TARGET, which is `ferrule` or `ferrule_NAME`. Give it its dependencies in
# the same folder. It gets a shared twin, the name ferrule::NAME, and a place in the packages.
function(ferrule_add_library target description)
  add_library(${target} STATIC ${ARGN})
  string(REGEX REPLACE "^ferrule_" "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} FERRULE_DESCRIPTION "${description}")
  if(NOT target STREQUAL ferrule)
    target_link_libraries(${target} PUBLIC ferrule)
  endif()
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:ferrule_internal>)
  set_property(GLOBAL APPEND PROPERTY FERRULE_LIBRARIES ${target})

  # What a folder has found is known only there, so the rest is done as that folder ends.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL ferrule_complete_library ${target})")
endfunction()

function(ferrule_complete_library target)
  ferrule_note_dependencies(${target})
  get_target_property(name ${target} EXPORT_NAME)
  if(FERRULE_SHARED OR BUILD_SHARED_LIBS)
    ferrule_add_shared_twin(${target} ${name})
  endif()
  if(BUILD_SHARED_LIBS AND TARGET ${target}_shared)
    add_library(ferrule::${name} ALIAS ${target}_shared)
  else()
    add_library(ferrule::${name} ALIAS ${target})
  endif()
endfunction()

# Records what a program that links the installed static library must find and link.
function(ferrule_note_dependencies target)
  get_target_property(libraries ${target} LINK_LIBRARIES)
  foreach(library IN LISTS libraries)
    set(flags "")
    if(library MATCHES "^PkgConfig::(.*)")
      get_property(modules TARGET ${library} PROPERTY FERRULE_MODULES)
      get_property(flags TARGET ${library} PROPERTY FERRULE_FLAGS)
      get_property(package TARGET ${library} PROPERTY FERRULE_DEBIAN)
      list(JOIN modules " " modules)
      set_property(TARGET ${target} APPEND PROPERTY FERRULE_DEBIAN ${package})
      set_property(TARGET ${target} APPEND_STRING PROPERTY FERRULE_FIND
                   "  pkg_search_module(${CMAKE_MATCH_1} QUIET IMPORTED_TARGET ${modules})\n")
    elseif(library STREQUAL Threads::Threads)
      set(flags -lpthread)
    elseif(library MATCHES "^(m|dl|rt|stdc\\+\\+)$")
      set(flags -l${library})
    endif()
    set_property(TARGET ${target} APPEND PROPERTY FERRULE_FLAGS ${flags})
  endforeach()
endfunction()

function(ferrule_add_shared_twin target name)
  set(shared ${target}_shared)
  if(target STREQUAL ferrule)
    set(bridge ${PROJECT_BINARY_DIR}/bridge/core.c)
  else()
    set(bridge ${PROJECT_BINARY_DIR}/bridge/module.c)
    check_c_source_compiles("#include <stdlib.h>\nint main(void) { return __GLIBC__; }" FERRULE_ON_GLIBC)
    if(NOT FERRULE_ON_GLIBC)
      message(STATUS "Ferrule: lib${target} is only static, since a shared one needs glibc")
      return()
    endif()
  endif()

  add_library(${shared} SHARED ${bridge})
  # The loader runs the bridge before any sanitizer starts, and it declares every symbol alike.
  set_source_files_properties(${bridge} PROPERTIES GENERATED ON
                              COMPILE_OPTIONS "-g0;-fno-sanitize=all;-fno-lto")
  add_dependencies(${shared} ferrule_bridge)
  # In a folder of their own, or `-L build/release -lferrule` would make a program that cannot start.
  set_target_properties(${shared} PROPERTIES OUTPUT_NAME ${target} EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/shared EXPORT_COMPILE_COMMANDS OFF
    LINK_DEPENDS "$<TARGET_FILE:${target}>;${PROJECT_SOURCE_DIR}/cmake/exports.map")
  target_include_directories(${shared} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_options(${shared} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                                        LINKER:--no-undefined)
  target_link_libraries(${shared} PRIVATE -Wl,--whole-archive $<TARGET_FILE:${target}> -Wl,--no-whole-archive)

  get_target_property(libraries ${target} LINK_LIBRARIES)
  list(REMOVE_ITEM libraries ferrule)
  target_link_libraries(${shared} PRIVATE ${libraries})
  if(NOT target STREQUAL ferrule)
    get_target_property(public ${target} INTERFACE_LINK_LIBRARIES)
    list(FILTER public EXCLUDE REGEX "^ferrule$|LINK_ONLY")
    target_link_libraries(${shared} PUBLIC ferrule_shared ${public})
    target_link_options(${shared} PRIVATE -fuse-ld=bfd) # See cmake/Bridge.cmake.
  endif()
endfunction()

# Call this once every library has been added.
function(ferrule_finish_libraries)
  if(NOT TARGET ferrule_shared)
    return()
  endif()
  get_property(libraries GLOBAL PROPERTY FERRULE_LIBRARIES)
  list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  set(folder ${PROJECT_BINARY_DIR}/bridge)
  add_custom_command(OUTPUT ${folder}/core.c ${folder}/module.c VERBATIM
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DARCHIVES=${archives}" -DVERSION=${PROJECT_VERSION}
            -DFOLDER=${folder} -P ${PROJECT_SOURCE_DIR}/cmake/Bridge.cmake
    DEPENDS ${libraries} ${PROJECT_SOURCE_DIR}/cmake/Bridge.cmake)
  add_custom_target(ferrule_bridge DEPENDS ${folder}/core.c ${folder}/module.c)
endfunction()
