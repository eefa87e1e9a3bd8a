# A toolchain file for Debian's cross compilers. FERRULE_TRIPLET is such as aarch64-linux-gnu.
#
# Libraries come from build/other-libraries, where scripts/install.sh unpacks them, if it has.
# Otherwise they are the machine's own multiarch packages, such as libjansson-dev:arm64.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES FERRULE_TRIPLET)
set(CMAKE_SYSTEM_NAME Linux)
string(REGEX REPLACE "-.*" "" CMAKE_SYSTEM_PROCESSOR "${FERRULE_TRIPLET}")
set(CMAKE_C_COMPILER ${FERRULE_TRIPLET}-gcc)

cmake_path(SET unpacked NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/other-libraries)
if(EXISTS ${unpacked}/usr/lib/${FERRULE_TRIPLET})
  set(ENV{PKG_CONFIG_SYSROOT_DIR} ${unpacked})
  set(XXHASH_INCLUDE_DIR ${unpacked}/usr/include CACHE PATH "")
else()
  set(unpacked "")
endif()
set(ENV{PKG_CONFIG_LIBDIR} ${unpacked}/usr/lib/${FERRULE_TRIPLET}/pkgconfig)

find_program(FERRULE_QEMU qemu-${CMAKE_SYSTEM_PROCESSOR})
if(FERRULE_QEMU)
  set(CMAKE_CROSSCOMPILING_EMULATOR ${FERRULE_QEMU} -L /usr/${FERRULE_TRIPLET})
endif()
