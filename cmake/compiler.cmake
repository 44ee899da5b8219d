set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${PROJECT_IS_TOP_LEVEL})
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE EDDY_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wno-format-nonliteral)
# No -fcf-protection or -mbranch-protection: the switch between fibers would break their rules.
add_compile_options(-fstack-protector-strong -fno-semantic-interposition)
add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-pie>)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed)

if(EDDY_SANITIZE)
    add_compile_options(-fsanitize=${EDDY_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${EDDY_SANITIZE})
elseif(CMAKE_BUILD_TYPE MATCHES "^Rel")
    # Some distributions set a lower level of their own.
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
endif()
