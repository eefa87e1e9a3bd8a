# The ferrule command. It sees the public headers only, and reads reports with Jansson.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(ferrule_cli ${sources})
set_target_properties(ferrule_cli PROPERTIES OUTPUT_NAME ferrule
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(ferrule_cli PRIVATE ferrule_io ferrule PkgConfig::JANSSON m)
