# Finding other libraries, and saying what to install when one is missing.
find_package(PkgConfig REQUIRED)

function(ferrule_report_missing what package option)
  set(message "Ferrule needs ${what}, which was not found. On Debian or Ubuntu, install ${package}.")
  if(option)
    string(APPEND message " Or do without it: -D${option}=OFF.")
  endif()
  message(FATAL_ERROR "${message}")
endfunction()

# ferrule_optional(OPTION HELP MODULE...)
#
# An option that needs those pkg-config modules. Ferrule's own build has it on, so that nothing goes
# missing unseen. Inside another project it is on if they are there.
function(ferrule_optional option help)
  set(default ON)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT DEFINED ${option})
    pkg_check_modules(${option}_MODULES QUIET ${ARGN})
    if(NOT ${option}_MODULES_FOUND)
      set(default OFF)
      list(JOIN ARGN " and " modules)
      message(STATUS "Ferrule: ${option} is off, since it needs ${modules}")
    endif()
  endif()
  option(${option} "${help}" ${default})
endfunction()

# ferrule_find(NAME MODULE... DEBIAN PACKAGE [OPTION OPTION])
#
# Makes the target PkgConfig::NAME from the first of the pkg-config modules that there is.
function(ferrule_find name)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "DEBIAN;OPTION" "")
  pkg_search_module(${name} QUIET IMPORTED_TARGET ${given_UNPARSED_ARGUMENTS})
  if(NOT ${name}_FOUND)
    list(GET given_UNPARSED_ARGUMENTS -1 module)
    ferrule_report_missing(${module} ${given_DEBIAN} "${given_OPTION}")
  endif()
  # The installed files say the same to those who link the static libraries.
  set_target_properties(PkgConfig::${name} PROPERTIES FERRULE_MODULES "${given_UNPARSED_ARGUMENTS}"
    FERRULE_FLAGS "${${name}_LDFLAGS}" FERRULE_DEBIAN ${given_DEBIAN})
endfunction()
