# libferrule-io: data files in, and predictions out. A new source file needs no listing.
find_package(ZLIB REQUIRED)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip>=1.6)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/image/(jpeg|png)\\.c$")
add_library(ferrule_io STATIC ${sources})
add_library(ferrule::io ALIAS ferrule_io)
target_link_libraries(ferrule_io PUBLIC ferrule PRIVATE ferrule_internal ZLIB::ZLIB
                                                        PkgConfig::LIBZIP m)

if(FERRULE_JPEG)
  pkg_check_modules(LIBJPEG REQUIRED IMPORTED_TARGET libjpeg)
  target_sources(ferrule_io PRIVATE image/jpeg.c)
  target_compile_definitions(ferrule_io PRIVATE FRL_WITH_JPEG)
  target_link_libraries(ferrule_io PRIVATE PkgConfig::LIBJPEG)
endif()
if(FERRULE_PNG)
  pkg_check_modules(SPNG REQUIRED IMPORTED_TARGET spng>=0.7)
  target_sources(ferrule_io PRIVATE image/png.c)
  target_compile_definitions(ferrule_io PRIVATE FRL_WITH_PNG)
  target_link_libraries(ferrule_io PRIVATE PkgConfig::SPNG)
endif()
