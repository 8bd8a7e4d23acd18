cmake_minimum_required(VERSION 3.20)
project(so_bench C CXX)

option(SO_BENCH_MESSAGES_ONLY "Leave everything but the messages to setup.py" OFF)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

include(cmake/drop_missing_includes.cmake)
drop_missing_includes(builtin_interfaces std_msgs)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES builtin_interfaces std_msgs)

# CMake refuses to export a path under the source tree, where .venv keeps NumPy's headers.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
get_property(includes TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
set_property(TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "$<BUILD_INTERFACE:${includes}>")

if(NOT SO_BENCH_MESSAGES_ONLY)
  include(cmake/install_workspace.cmake)
  if(BUILD_TESTING)
    include(cmake/tests.cmake)
  endif()
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
