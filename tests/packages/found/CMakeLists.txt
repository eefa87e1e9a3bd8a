cmake_minimum_required(VERSION 3.21)
project(parcels C)

find_package(ferrule 0.1 REQUIRED COMPONENTS io)

add_executable(table table.c)
target_link_libraries(table PRIVATE ferrule::io)
add_executable(device device.c)
target_link_libraries(device PRIVATE ferrule::ferrule)
