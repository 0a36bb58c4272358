cmake_minimum_required(VERSION 3.18)
project(cupola LANGUAGES C)

option(CUPOLA_WERROR "Treat compiler warnings as errors" OFF)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB_RECURSE MODEL CONFIGURE_DEPENDS model/*.toml model/*.jsonl generator/*.py)
file(GLOB SOURCES CONFIGURE_DEPENDS native/*.c)
set(GENERATED ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${GENERATED}/shapes.c
  COMMAND Python::Interpreter -B -m generator build ${GENERATED}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${MODEL}
  VERBATIM)

Python_add_library(_engine MODULE WITH_SOABI ${SOURCES} ${GENERATED}/shapes.c)
set_target_properties(_engine PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_include_directories(_engine PRIVATE native)
target_compile_options(_engine PRIVATE -Wall -Wextra -fno-plt $<$<BOOL:${CUPOLA_WERROR}>:-Werror>)

include(CheckIPOSupported)
check_ipo_supported(RESULT HAVE_LTO)
set_target_properties(_engine PROPERTIES INTERPROCEDURAL_OPTIMIZATION ${HAVE_LTO})

install(TARGETS _engine DESTINATION cupola)
install(DIRECTORY ${GENERATED}/tables/ DESTINATION cupola/bindings/_tables)
if(SKBUILD)
  install(DIRECTORY ${GENERATED}/stubs/ DESTINATION cupola/bindings)
endif()
