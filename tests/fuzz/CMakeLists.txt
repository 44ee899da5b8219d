# tests/fuzz/NAME_fuzz.c is a libFuzzer program, bin/NAME_fuzz. Only the parsers are compiled, so a
# target can reach no socket, and the build is quick.
set(root ${PROJECT_SOURCE_DIR})
set(pooler ${root}/apps/eddypool)
file(GLOB parsers CONFIGURE_DEPENDS
     ${root}/src/base/*.c ${root}/src/json/*.c ${root}/src/pgwire/*.c ${root}/src/pgpool/sql/*.c
     ${pooler}/config/*.c)
foreach(file http/framing http/head http/jwt http/syntax net/address pg/conninfo pg/literal redis/url)
    list(APPEND parsers ${root}/src/${file}.c)
endforeach()
foreach(file console/command login/directory login/hba login/ident login/pam login/rules
             login/userlist login/words)
    list(APPEND parsers ${pooler}/${file}.c)
endforeach()

# The depth of the stack varies with its random start, and a quick run must repeat exactly.
add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth -ffunction-sections)
add_library(parsers STATIC ${parsers} surroundings.c)
target_include_directories(parsers PUBLIC ${root}/include ${root}/src ${pooler})
target_compile_definitions(parsers PRIVATE EDDYPOOL_LDAP)
target_link_libraries(parsers PUBLIC m)
eddy_link_packages(parsers jansson lber ldap libcrypto libidn libxxhash)

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(source ${targets})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE parsers)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer
                        LINKER:--gc-sections,--wrap=open,--wrap=eddy__random)
endforeach()
