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

# The library goes into devices, so what only describes, plans or steers the work is made small
# rather than fast. None of these has an inner loop of a step or of a prediction.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
string(REGEX MATCH "-O[23]" optimisation "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${build_type}}")
if(CMAKE_C_FLAGS_${build_type} MATCHES -fsanitize=)
  set(cold_flag -O0) # Only quick to compile.
elseif(optimisation)
  set(cold_flag -Os)
endif()
if(cold_flag)
  set(cold_patterns "layer/.*" "op/.*" "backend/device/.*"
    "base/(context|device|fields|file|group|json|options|report|suggest|variant)"
    "plan/(cost|evict|fuse|placement|recompute|reverse|schedule)"
    "data/(classes|clues|companion|data|encoder_json|inspect|route|split)"
    "model/(adapt.*|assemble|builder|description.*|legacy|load|model|network|profile|renew)"
    "model/(safetensors|save|slots|surgery)"
    "train/(balance|budget|checkpoint|choose|dials|epoch|figures|footprint|gradcheck.*)"
    "train/(limit|optimizer|program|progress|recipe|rule|schedule|settings|summary|team)"
    "train/(trainer|updates|views|watch)")
  list(JOIN cold_patterns "|" cold_pattern)
  file(GLOB_RECURSE cold_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
  list(FILTER cold_sources INCLUDE REGEX "^(${cold_pattern})\\.c$")
  list(REMOVE_ITEM cold_sources layer/initializer.c)
  set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS ${cold_flag})
endif()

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
  if(optimisation STREQUAL -O3) # They are vectorised by hand, so that only makes them larger.
    target_compile_options(${objects} PRIVATE -O2)
  endif()
  target_link_libraries(${objects} PRIVATE ferrule_internal)
  # To parse this header takes longer than to compile most kernels, but ccache cannot cache its use.
  if(name MATCHES ^avx AND NOT CMAKE_C_COMPILER_LAUNCHER)
    target_precompile_headers(${objects} PRIVATE <immintrin.h>)
  endif()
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
