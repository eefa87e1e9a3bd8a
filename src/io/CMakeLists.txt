# libferrule-io: data files in, and predictions out. A new source file needs no listing.
find_package(ZLIB REQUIRED)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip>=1.6)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ferrule_io STATIC ${sources})
add_library(ferrule::io ALIAS ferrule_io)
target_link_libraries(ferrule_io PUBLIC ferrule PRIVATE ferrule_internal ZLIB::ZLIB
                                                        PkgConfig::LIBZIP m)
