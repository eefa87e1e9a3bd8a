# Each tests/FOLDER/test_NAME.c is one cmocka program, named FOLDER_NAME. None needs listing here.
ferrule_find(CMOCKA cmocka DEBIAN libcmocka-dev OPTION FERRULE_TESTS)

# There are over a hundred programs to link, and gold takes half as long.
include(CheckLinkerFlag)
check_linker_flag(C -fuse-ld=gold FERRULE_HAS_GOLD)
if(FERRULE_HAS_GOLD AND CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT CMAKE_CROSSCOMPILING)
  add_link_options(-fuse-ld=gold)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
                                               BUILD_FOLDER="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC ferrule ferrule_internal PkgConfig::CMOCKA
                                          Threads::Threads m)
if(TARGET ferrule_io)
  target_link_libraries(test_support PUBLIC ferrule_io)
endif()
if(FERRULE_JPEG AND FERRULE_PNG AND FERRULE_KERAS AND FERRULE_ONNX)
  set_source_files_properties(support/support.c PROPERTIES COMPILE_DEFINITIONS HAS_EVERY_PART)
endif()

add_subdirectory(device)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
if(NOT FERRULE_IO)
  list(FILTER test_sources EXCLUDE REGEX "^(io|cli|docs|fuzz)/")
elseif(NOT (FERRULE_JPEG AND FERRULE_PNG))
  list(FILTER test_sources EXCLUDE REGEX "^(docs/|io/test_image|cli/test_image)")
endif()
if(NOT FERRULE_KERAS)
  list(FILTER test_sources EXCLUDE REGEX "^(docs/|fuzz/|io/test_(keras|allocations))")
endif()
if(NOT FERRULE_ONNX)
  list(FILTER test_sources EXCLUDE REGEX "^(docs|fuzz)/|/test_(onnx|convert|allocations|writes)")
endif()
if(NOT TARGET ferrule_cli_mpi OR NOT FERRULE_EXAMPLES)
  list(FILTER test_sources EXCLUDE REGEX "^mpi/")
endif()
if(NOT TARGET ferrule_cuda)
  list(FILTER test_sources EXCLUDE REGEX "^cuda/")
endif()
set(backend_kernels_arguments --device)
# The kernels run in guarded memory in every build, so under a sanitizer a sample will do.
if(CMAKE_C_FLAGS_RELEASE MATCHES sanitize)
  list(APPEND backend_kernels_arguments --every 2)
  add_compile_options(-O0) # The tests' own code takes longer to optimise than to run.
elseif(CMAKE_CROSSCOMPILING)
  list(APPEND backend_kernels_arguments --every 10) # `make test-isas` has them all.
endif()
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "^(.*)/test_(.*)\\.c$" "\\1_\\2" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name} ${${name}_arguments})
  if(name MATCHES "device|contract")
    add_dependencies(${name} test_device)
  endif()
  if(TARGET ferrule_cuda AND name MATCHES "cuda")
    set_target_properties(${name} PROPERTIES BUILD_RPATH ${PROJECT_BINARY_DIR})
  endif()
endforeach()
if(TARGET fuzz_replay)
  add_subdirectory(fuzz)
endif()

if(TARGET cuda_calls)
  target_sources(cuda_calls PRIVATE cuda/stand_ins.c)
  target_link_libraries(cuda_calls PRIVATE ferrule_cuda_calls)
  add_dependencies(cuda_calls ferrule_cuda)
endif()

# These two stand between the library and the functions that they make fail.
if(TARGET io_allocations)
  target_link_options(io_allocations PRIVATE LINKER:--wrap=json_loadb)
endif()
if(TARGET io_writes)
  target_link_options(io_writes PRIVATE LINKER:--wrap=write,--wrap=fsync,--wrap=rename,--wrap=close)
endif()

# The kernels once more, with AVX-512's 16 lanes in plain C. scripts/test_isas.sh runs this.
get_target_property(kernel_sources ferrule_kernels_baseline SOURCES)
add_executable(portable_kernels EXCLUDE_FROM_ALL backend/test_kernels.c ${kernel_sources})
target_compile_definitions(portable_kernels PRIVATE FRL_ISA=portable FRL_ISA_PORTABLE
                                                    FRL_FLOAT64_ISA=baseline_float64)
target_compile_options(portable_kernels PRIVATE -O1 -g0 -Wno-psabi)
target_link_libraries(portable_kernels PRIVATE test_support)
set_target_properties(portable_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# The manual's C programs are built as this preset builds the library.
if(TARGET docs_pages)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
  target_compile_definitions(docs_pages PRIVATE
    C_COMMAND="command ${CMAKE_C_COMPILER} ${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}"
    C_LIBRARIES="-Lbuild/release -lferrule_io -lferrule -ljpeg -lspng -lhdf5_serial -lprotobuf-c -lzip -lz -ljansson -lpthread -lm")
endif()

add_library(ferrule_for_peers MODULE peers/module.c support/catalogue.c)
add_dependencies(device_traffic ferrule_for_peers) # As a library that is not a device's.
target_include_directories(ferrule_for_peers PRIVATE .)
target_link_libraries(ferrule_for_peers PRIVATE ferrule_internal)
target_link_libraries(ferrule_for_peers PRIVATE -Wl,--whole-archive ferrule -Wl,--no-whole-archive)
if(TARGET ferrule_io)
  target_link_libraries(ferrule_for_peers PRIVATE -Wl,--whole-archive ferrule_io
                                                  -Wl,--no-whole-archive)
endif()
