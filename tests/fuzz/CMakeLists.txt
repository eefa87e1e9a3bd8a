# The harnesses, which fuzz_replay runs in every build and libFuzzer drives in the `fuzz` preset.
ferrule_find(HDF5 hdf5-serial hdf5 DEBIAN libhdf5-dev OPTION FERRULE_KERAS)

file(GLOB harness_sources CONFIGURE_DEPENDS *.c)
list(FILTER harness_sources EXCLUDE REGEX "/test_[^/]*$")
add_library(harnesses STATIC ${harness_sources})
target_link_libraries(harnesses PUBLIC test_support PRIVATE PkgConfig::HDF5)
target_link_libraries(fuzz_replay PRIVATE harnesses)

file(GLOB engine_sources CONFIGURE_DEPENDS engine/*.c)
add_executable(fuzzer EXCLUDE_FROM_ALL ${engine_sources})
target_link_libraries(fuzzer PRIVATE harnesses)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

# Coverage of these would only slow the search, and lead it astray.
if(CMAKE_C_FLAGS_RELEASE MATCHES "fuzzer-no-link")
  get_directory_property(unguided DIRECTORY ${PROJECT_SOURCE_DIR}/src BUILDSYSTEM_TARGETS)
  list(FILTER unguided INCLUDE REGEX "^ferrule_kernels_")
  foreach(target IN LISTS unguided ITEMS fuzzer harnesses test_support)
    target_compile_options(${target} PRIVATE -fno-sanitize=fuzzer-no-link)
  endforeach()
endif()
