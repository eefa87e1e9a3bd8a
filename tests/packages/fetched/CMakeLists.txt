cmake_minimum_required(VERSION 3.21)
project(parcels C)

include(FetchContent)
FetchContent_Declare(ferrule GIT_REPOSITORY ${FERRULE_URL} GIT_TAG main)
FetchContent_MakeAvailable(ferrule)

add_executable(table table.c)
target_link_libraries(table PRIVATE ferrule::io)
add_executable(device device.c)
target_link_libraries(device PRIVATE ferrule::ferrule)
