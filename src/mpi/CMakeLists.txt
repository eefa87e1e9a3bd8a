# libferrule_mpi. Those who call it use MPI themselves, so the installed files name no MPI for them.
ferrule_add_library(ferrule_mpi "Ferrule's data-parallel training over MPI" join.c link.c)
target_link_libraries(ferrule_mpi PRIVATE $<BUILD_INTERFACE:MPI::MPI_C>)
