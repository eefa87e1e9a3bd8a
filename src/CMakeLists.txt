# libferrule: all that a product embeds. A new source file in one of these folders needs no listing.
set(patterns base/*.c tensor/*.c op/*.c backend/*.c backend/reference/*.c backend/cpu/*.c
             backend/device/*.c plan/*.c)
if(NOT FERRULE_KERNELS_ONLY)
  list(APPEND patterns layer/*.c layer/expression/*.c data/*.c model/*.c train/*.c train/metrics/*.c)
endif()
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
ferrule_add_library(ferrule "${PROJECT_DESCRIPTION}" ${sources})
target_include_directories(ferrule PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(ferrule SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(ferrule PRIVATE FRL_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferrule PRIVATE PkgConfig::JANSSON Threads::Threads m ${CMAKE_DL_LIBS})

# The CPU kernels are compiled once for each instruction set, and only they get its flags. Those
# that are written over `real` are compiled again for float64, where AVX-512 shares AVX2's.
file(GLOB kernel_sources CONFIGURE_DEPENDS backend/cpu/kernels/*.c)
set(real_sources band convolution convolution_weights depthwise matmul matrices one_row panels
                 partials table tile update)
list(TRANSFORM real_sources REPLACE ".+" "backend/cpu/kernels/\\0.c")

function(add_kernel_objects name sources definitions)
  set(objects ferrule_kernels_${name})
  add_library(${objects} OBJECT ${sources})
  target_compile_definitions(${objects} PRIVATE FRL_ISA=${name} ${definitions})
  target_compile_options(${objects} PRIVATE ${ARGN})
  target_link_libraries(${objects} PRIVATE ferrule_internal)
  target_sources(ferrule PRIVATE $<TARGET_OBJECTS:${objects}>)
endfunction()

function(add_kernels isa float64_isa)
  string(TOUPPER FRL_ISA_${isa} flag)
  if(isa STREQUAL float64_isa)
    add_kernel_objects(${isa}_float64 "${real_sources}" "${flag};FRL_FLOAT64" ${ARGN})
  endif()
  add_kernel_objects(${isa} "${kernel_sources}" "${flag};FRL_FLOAT64_ISA=${float64_isa}_float64" ${ARGN})
endfunction()

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" FERRULE_ON_X86_64)
check_symbol_exists(__aarch64__ "" FERRULE_ON_AARCH64)
add_kernels(baseline baseline)
if(FERRULE_ON_X86_64)
  add_kernels(avx2 avx2 -mavx2 -mfma)
  add_kernels(avx512 avx2 -mavx2 -mfma -mavx512f -mavx512dq)
elseif(FERRULE_ON_AARCH64)
  add_kernels(neon neon)
endif()
