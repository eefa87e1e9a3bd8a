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
