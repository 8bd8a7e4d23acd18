# What `colcon test` runs: the tests that show whether so_bench works with this ROS.
find_package(ament_cmake_pytest REQUIRED)

foreach(name bag_writers dds_profiles launch_files launch_includes messages node_parameters)
  # Not from the source folder, whose so_bench would hide the installed one and its messages.
  ament_add_pytest_test(${name} test/ros/test_${name}.py
    TIMEOUT 900 WORKING_DIRECTORY "${PROJECT_BINARY_DIR}")
endforeach()
