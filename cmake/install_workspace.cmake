# What colcon installs beside the messages. rosidl has already claimed the Python package,
# so a second ament_python_install_package() would clash with it.

# File by file, because --symlink-install understands few of install(DIRECTORY)'s filters.
function(install_tree folder pattern destination)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${folder}/${pattern}")
  # so_bench/msg is what `make env` generated, perhaps against another ROS.
  list(FILTER files EXCLUDE REGEX "__pycache__|^so_bench/msg/|^so_bench/__init__\\.py$")
  foreach(file IN LISTS files)
    get_filename_component(parent "${file}" DIRECTORY)
    install(FILES "${file}" DESTINATION "${destination}/${parent}")
  endforeach()
endfunction()

# rosidl installs this file, empty unless ours takes its place.
configure_file(so_bench/__init__.py rosidl_generator_py/so_bench/__init__.py COPYONLY)

ament_get_python_install_dir(site_packages)
install_tree(so_bench *.py "${site_packages}")
install_tree(so_bench py.typed "${site_packages}")
foreach(folder config msg resource)
  install_tree(${folder} * "${site_packages}/so_bench/share")
endforeach()
foreach(folder config launch)
  install_tree(${folder} * share/so_bench)
endforeach()

# bin/ is put on PATH; `ros2 run` looks in lib/so_bench/.
configure_file(cmake/so-bench.in so-bench @ONLY)
foreach(destination bin lib/so_bench)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/so-bench" DESTINATION ${destination})
endforeach()
file(GLOB nodes CONFIGURE_DEPENDS so_bench/ros/nodes/[a-z]*.py)
list(FILTER nodes EXCLUDE REGEX "/virtual\\.py$")  # which is no ROS node
foreach(file IN LISTS nodes)
  get_filename_component(node "${file}" NAME_WE)
  configure_file(cmake/node.in nodes/${node} @ONLY)
  install(PROGRAMS "${PROJECT_BINARY_DIR}/nodes/${node}" DESTINATION lib/so_bench)
endforeach()

# `ros2` always runs the system's Python, so the setup files must name the libraries from pip.
# Without an active venv, take the workspace's: colcon builds in <workspace>/build/so_bench.
set(venv "$ENV{VIRTUAL_ENV}")
if(NOT venv)
  get_filename_component(venv "${PROJECT_BINARY_DIR}/../../.venv" ABSOLUTE)
endif()
set(venv_packages "${venv}/lib/python${Python3_VERSION_MAJOR}.${Python3_VERSION_MINOR}/site-packages")
# The workspace's setup files read this description, and `colcon test` runs the script.
set(AMENT_CMAKE_ENVIRONMENT_HOOKS_DESC_venv "prepend-non-duplicate;PYTHONPATH;${venv_packages}")
ament_environment_hooks("${PROJECT_SOURCE_DIR}/cmake/venv.sh.in")
