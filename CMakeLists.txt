cmake_minimum_required(VERSION 3.21)
project(ferrule VERSION 0.1.0 DESCRIPTION "Neural networks inside your own C program" LANGUAGES C)

option(FERRULE_IO "Build libferrule-io and the command-line tool" ON)
option(FERRULE_JPEG "Read JPEG images, with libjpeg-turbo" ON)
option(FERRULE_PNG "Read PNG images, with libspng" ON)
option(FERRULE_KERAS "Read Keras models, with HDF5" ON)
option(FERRULE_EXAMPLES "Build the example programs and the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(FERRULE_TESTS "Build the tests" OFF)
option(FERRULE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# No contraction: a result must not depend on where the compiler chose to fuse a multiply and an add.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
if(FERRULE_WERROR)
  add_compile_options(-Werror)
endif()
add_compile_definitions(_DEFAULT_SOURCE _XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# What code needs in order to include the library's inner headers.
add_library(ferrule_internal INTERFACE)
target_include_directories(ferrule_internal INTERFACE include src)
target_link_libraries(ferrule_internal INTERFACE PkgConfig::JANSSON)

add_subdirectory(src)
if(FERRULE_IO)
  add_subdirectory(src/io)
  add_subdirectory(cli)
endif()
if(FERRULE_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
if(FERRULE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
