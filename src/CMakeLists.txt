# libferrule: all that a product embeds. A new source file in one of these folders needs no listing.
file(GLOB sources CONFIGURE_DEPENDS
     base/*.c tensor/*.c op/*.c backend/*.c backend/reference/*.c backend/cpu/*.c
     plan/*.c layer/*.c data/*.c model/*.c train/*.c)
add_library(ferrule STATIC ${sources})
add_library(ferrule::ferrule ALIAS ferrule)
target_include_directories(ferrule PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ferrule SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(ferrule PRIVATE FRL_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferrule PRIVATE ferrule_internal Threads::Threads m)

# The CPU kernels are compiled once for each instruction set, and only they get its flags.
file(GLOB kernel_sources CONFIGURE_DEPENDS backend/cpu/kernels/*.c)
function(add_kernels isa)
  string(TOUPPER ${isa} flag)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(kernels_${isa} PRIVATE FRL_ISA=${isa} FRL_ISA_${flag})
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  target_link_libraries(kernels_${isa} PRIVATE ferrule_internal)
  target_sources(ferrule PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" FERRULE_ON_X86_64)
check_symbol_exists(__aarch64__ "" FERRULE_ON_AARCH64)
add_kernels(baseline)
if(FERRULE_ON_X86_64)
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx2 -mfma -mavx512f -mavx512dq)
elseif(FERRULE_ON_AARCH64)
  add_kernels(neon)
endif()
