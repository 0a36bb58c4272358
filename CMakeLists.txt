cmake_minimum_required(VERSION 3.18)
project(cupola LANGUAGES C)

option(CUPOLA_WERROR "Treat compiler warnings as errors" OFF)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB_RECURSE MODEL CONFIGURE_DEPENDS model/*.toml model/*.jsonl generator/*.py)
file(GLOB SOURCES CONFIGURE_DEPENDS native/*.c)
set(GENERATED ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${GENERATED}/shapes.c ${GENERATED}/cython_entries.c
  COMMAND Python::Interpreter -B -m generator build ${GENERATED}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${MODEL}
  VERBATIM)
add_custom_target(generate DEPENDS ${GENERATED}/shapes.c) # so that the two modules do not both run it

Python_add_library(_engine MODULE WITH_SOABI ${SOURCES} ${GENERATED}/shapes.c)
target_include_directories(_engine PRIVATE native)

Python_add_library(_cython MODULE WITH_SOABI native/cython/module.c ${GENERATED}/cython_entries.c)
target_include_directories(_cython PRIVATE native/cython)
# Each entry point is four instructions, and more optimisation only takes longer.
set_source_files_properties(${GENERATED}/cython_entries.c PROPERTIES COMPILE_OPTIONS "-O1;-foptimize-sibling-calls")

foreach(module _engine _cython)
  add_dependencies(${module} generate)
  set_target_properties(${module} PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
  target_compile_options(${module} PRIVATE -Wall -Wextra -fno-plt $<$<BOOL:${CUPOLA_WERROR}>:-Werror>)
endforeach()

include(CheckIPOSupported)
check_ipo_supported(RESULT HAVE_LTO)
set_target_properties(_engine PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${HAVE_LTO})

install(TARGETS _engine _cython DESTINATION cupola)
install(DIRECTORY ${GENERATED}/tables/ DESTINATION cupola/bindings/_tables)
install(DIRECTORY ${GENERATED}/pxd/ DESTINATION cupola/bindings/_pxd)
if(SKBUILD)
  install(DIRECTORY ${GENERATED}/stubs/ DESTINATION cupola/bindings)
endif()
