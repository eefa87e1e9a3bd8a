# Writes the two sources by which a shared module reaches the inside of libferrule.so.
#
#     cmake -DNM=nm "-DARCHIVES=CORE;MODULE..." -DVERSION=V -DFOLDER=F -P Bridge.cmake
#
# Modules use some hundreds of the core's `frl_` functions and constants. To export those would let
# programs depend on them. To give each module a copy would make two last errors, and two of every
# op, which is known by its address. So the core exports one table of their addresses, and a module
# defines each name as a hidden indirect symbol, which the loader resolves from the table. That takes
# glibc, and GNU ld: others give an indirect symbol the address of a stub, which will not do for data.
#
# The table is named after the version and its contents, so the loader refuses a module of another build.
cmake_minimum_required(VERSION 3.21)

function(inner_symbols out kind)
  set(listing "")
  if(ARGN)
    execute_process(COMMAND ${NM} --extern-only ${kind} ${ARGN} OUTPUT_VARIABLE listing
                    ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  endif()
  string(REGEX MATCHALL " frl_[a-z0-9_]+" names "${listing}")
  list(TRANSFORM names STRIP)
  list(REMOVE_DUPLICATES names)
  list(SORT names)
  set(${out} ${names} PARENT_SCOPE)
endfunction()

list(POP_FRONT ARCHIVES core_archive)
inner_symbols(offered --defined-only ${core_archive})
inner_symbols(wanted --undefined-only ${ARCHIVES})

set(count 0)
foreach(name IN LISTS wanted)
  if(name IN_LIST offered)
    string(APPEND declarations "extern const char ${name}[];\n")
    string(APPEND addresses "    ${name},\n")
    string(APPEND imports "IMPORT(${name}, ${count})\n")
    math(EXPR count "${count} + 1")
  endif()
endforeach()

string(SHA1 digest "${VERSION}${addresses}")
string(SUBSTRING ${digest} 0 8 digest)
set(table ferrule_bridge_${digest})

set(core "")
if(count GREATER 0)
  set(core "${declarations}
__attribute__((visibility(\"default\"))) const void *const ${table}[] = {\n${addresses}};\n")
endif()
file(WRITE ${FOLDER}/core.c "${core}")
file(WRITE ${FOLDER}/module.c "extern const void *const ${table}[];
typedef void symbol(void);
#define IMPORT(name, place) \\
    __attribute__((used)) static symbol *find_##name(void) { return (symbol *)${table}[place]; } \\
    __attribute__((visibility(\"hidden\"), ifunc(\"find_\" #name))) symbol name;
${imports}")
