# programs/NAME.c is bin/bench_NAME.
file(GLOB sources CONFIGURE_DEPENDS programs/*.c)
foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(bench_${name} ${source})
    target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(bench_${name} PRIVATE eddy::eddy)
endforeach()

pkg_check_modules(libh2o-evloop QUIET libh2o-evloop)
if(libh2o-evloop_FOUND)
    add_executable(bench_h2o_hello http/h2o_hello.c)
    eddy_link_packages(bench_h2o_hello libh2o-evloop libssl libcrypto)
endif()
