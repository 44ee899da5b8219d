# programs/NAME.c is bin/bench_NAME.
file(GLOB sources CONFIGURE_DEPENDS programs/*.c)
foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(bench_${name} ${source})
    target_include_directories(bench_${name} PRIVATE . ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(bench_${name} PRIVATE eddy::eddy)
endforeach()

# So is peers/NAME.c, which uses another library instead of Eddy, if that is installed.
function(bench_peer name library)
    pkg_check_modules(${library} QUIET ${library})
    if(${library}_FOUND)
        add_executable(bench_${name} peers/${name}.c)
        target_include_directories(bench_${name} PRIVATE .)
        eddy_link_packages(bench_${name} ${library} ${ARGN})
    endif()
endfunction()

bench_peer(h2o_server libh2o-evloop libssl libcrypto)
bench_peer(libpq_queries libpq)
bench_peer(pg_clients libpq)
