# libferrule_cuda.so, which libferrule loads when a context asks for it. Neither links the other.

# Code for the oldest GPU that CUDA 13 has, and PTX that the driver compiles for any later one.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "The GPUs to compile for")
endif()
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND)
  ferrule_report_missing("the CUDA toolkit, 12 or later" "NVIDIA's cuda-toolkit" FERRULE_CUDA)
endif()
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  ferrule_report_missing("cuDNN 9" "NVIDIA's cudnn9-cuda-${CUDAToolkit_VERSION_MAJOR}" FERRULE_CUDA)
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE}) # Even if it is not on the PATH.
endif()
enable_language(CUDA)

add_library(ferrule_cuda_calls OBJECT driver.c products.c convolution.c)
target_compile_definitions(ferrule_cuda_calls PRIVATE FRL_VERSION="${PROJECT_VERSION}")
target_include_directories(ferrule_cuda_calls SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})
target_link_libraries(ferrule_cuda_calls PUBLIC ferrule_internal ${CUDNN_LIBRARY})

add_library(ferrule_cuda MODULE)
target_link_libraries(ferrule_cuda PRIVATE ferrule_cuda_calls CUDA::cublas)
target_link_options(ferrule_cuda PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(ferrule_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                              INSTALL_RPATH_USE_LINK_PATH ON)
if(FERRULE_INSTALL)
  install(TARGETS ferrule_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT cuda)
endif()

# The project's own options are a C compiler's.
set(warnings -Xcompiler=-Wall,-Wextra,-Wshadow)
if(FERRULE_WERROR)
  list(APPEND warnings --Werror=all-warnings -Xcompiler=-Werror)
endif()
foreach(real IN ITEMS float double)
  set(objects ferrule_cuda_${real})
  add_library(${objects} OBJECT kernels.cu)
  set_target_properties(${objects} PROPERTIES COMPILE_OPTIONS "${warnings}" CUDA_STANDARD 17
                                              EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(${objects} PRIVATE FRL_BODY_REAL=${real}
                                                FRL_CUDA_KERNELS=frl_cuda_${real}_kernels)
  target_link_libraries(${objects} PRIVATE ferrule_internal)
  target_link_libraries(ferrule_cuda PRIVATE ${objects})
endforeach()
