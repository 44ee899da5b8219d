file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(taskflow ${sources})
target_link_libraries(taskflow PRIVATE eddy::eddy)

# The assembler copies these files into the program.
file(GLOB embedded CONFIGURE_DEPENDS migrations/*.sql openapi.json)
set_source_files_properties(embedded.c PROPERTIES OBJECT_DEPENDS "${embedded}"
                            COMPILE_OPTIONS "-Wa,-I${CMAKE_CURRENT_SOURCE_DIR};-fno-lto")
